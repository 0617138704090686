package tracing_test

import (
	"testing"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

func TestMain(m *testing.M) { tftest.Main(m) }
