package graphdef_test

import (
	"fmt"
	"log"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
)

func Example() {
	saved, err := savedmodel.Read(tftest.Fixture("file_ops"))
	if err != nil {
		log.Fatal(err)
	}
	model := graphdef.Open(saved.MetaGraphs[0], nil)
	entries, err := model.EntryPoints()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Effects(entries["serving_default"]).Outside)
	fmt.Println(model.Effects(entries["harmless"]).Outside)
	// Output:
	// [PrintV2 WriteFile]
	// []
}
