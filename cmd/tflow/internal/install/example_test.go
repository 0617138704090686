package install_test

import (
	"fmt"

	"github.com/tflow-go/tflow/cmd/tflow/internal/install"
)

func ExampleOptions_Validate() {
	fmt.Println(install.Options{GPU: true}.Validate())
	fmt.Println(install.Options{Source: "apt"}.Validate())
	// Output:
	// <nil>
	// unknown source "apt": use auto, pip or conda
}
