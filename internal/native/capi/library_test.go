package capi_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// extractExperimental returns a folder with the experimental eager header's opaque types, and its functions that we call.
func extractExperimental(t *testing.T) string {
	header, err := os.ReadFile(filepath.Join(tftest.IncludeDir(t), "tensorflow/c/eager/c_api_experimental.h"))
	require.NoError(t, err)
	ours, err := os.ReadFile("functions.h")
	require.NoError(t, err)
	var extract strings.Builder
	declaration := regexp.MustCompile(`(?m)^typedef struct \w+ \w+;|^(?:TF_CAPI_EXPORT|void)[^;(]*?(\w+)\([^;]*;`)
	for _, match := range declaration.FindAllStringSubmatch(string(header), -1) {
		if match[1] == "" || strings.Contains(string(ours), " "+match[1]+",") {
			extract.WriteString(match[0] + "\n")
		}
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "eager_experimental.h"), []byte(extract.String()), 0o600))
	return dir
}

func TestDeclarationsMatchTheInstalledHeaders(t *testing.T) {
	include := "-I" + tftest.IncludeDir(t)
	tftest.CompileC(t, "conforms.o", "-c", "-I.", include, "-I"+extractExperimental(t), "testdata/conforms.c")

	layout := func(header string) string {
		program := tftest.CompileC(t, "layout", "-I.", include, "-DTYPES="+strconv.Quote(header), "testdata/layout.c")
		out, err := exec.CommandContext(t.Context(), program).Output()
		require.NoError(t, err)
		return string(out)
	}
	assert.Equal(t, layout("tensorflow/c/c_api.h"), layout("types.h"))
}

func TestEnumsMatchTheInstalledHeaders(t *testing.T) {
	source := "#include \"tensorflow/c/c_api.h\"\n"
	for code := status.OK; code <= status.Unauthenticated; code++ {
		source += fmt.Sprintf("_Static_assert(TF_%s == %d, \"\");\n", code.String(), int(code))
	}
	spelling := strings.NewReplacer("float16", "half", "bfloat16", "bfloat16", "float32", "float", "float64", "double")
	for dt := tf.Float; dt <= tf.Uint4; dt++ {
		if dt <= tf.Float8e4m3fn || dt >= tf.Int4 {
			source += fmt.Sprintf("_Static_assert(TF_%s == %d, \"\");\n", strings.ToUpper(spelling.Replace(dt.String())), dt)
		}
	}
	file := filepath.Join(t.TempDir(), "enums.c")
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	tftest.CompileC(t, "enums.o", "-c", "-I"+tftest.IncludeDir(t), file)
}

func TestAMissingSymbolFailsOnlyItsFeature(t *testing.T) {
	library := os.Getenv("TFLOW_TEST_CORE_ONLY")
	if library == "" {
		library = tftest.CompileC(t, "core.so", "-shared", "-fPIC", "-I.", "-DREAL="+strconv.Quote(tftest.LibraryPath(t)), "testdata/core_only.c", "-ldl")
	}
	if isChild, _ := tftest.InChild(t, "TFLOW_TEST_CORE_ONLY="+library, "TFLOW_LIBRARY="+library); !isChild {
		return
	}
	_, err := tf.NewContext(nil)
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorContains(t, err, "lacks TFE_NewContextOptions")

	model, err := tf.LoadSavedModel(tftest.Fixture("counter"), nil, nil)
	require.NoError(t, err)
	defer model.Close()
	increment, err := model.Func("increment")
	require.NoError(t, err)
	out, err := increment.Call(t.Context(), nil)
	require.NoError(t, err)
	defer out.Close()
	assert.Equal(t, int64(1), out["count"].Value())
}

func TestFailedSearchListsEveryPlace(t *testing.T) {
	if isChild, _ := tftest.InChild(t); !isChild {
		return
	}
	cache, venv := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{"TFLOW_LIBRARY": "", "XDG_CACHE_HOME": cache, "CONDA_PREFIX": "/no/conda", "VIRTUAL_ENV": venv} {
		t.Setenv(name, value)
	}
	require.NoError(t, os.WriteFile(venv+"/libtensorflow.so.2", []byte("cut short"), 0o600))
	library, err := capi.Load()
	if err == nil {
		t.Skipf("this machine's loader finds %s", library.Path)
	}
	assert.Regexp(t, `(?s)`+cache+`.*/no/conda.*`+venv+`.*too short.*system loader.*tflow install`, err.Error())

	t.Setenv("TFLOW_LIBRARY", tftest.CompileC(t, "other.so", "-shared", "-x", "c", os.DevNull))
	_, err = capi.Load()
	require.ErrorContains(t, err, "not a TensorFlow 2 library: it lacks TF_Version")
}
