package config_test

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// eagerControls is what testdata/eager_controls.py recorded from Python.
type eagerControls struct {
	Memory   []config.MemoryStats
	Policies map[string]string
}

var recordEagerControls = flag.Bool("record-eager-controls", false, "rewrite testdata/eager_controls.json from Python")

func TestRecordEagerControls(t *testing.T) {
	if !*recordEagerControls {
		t.Skip("only -record-eager-controls starts Python")
	}
	out, err := tftest.Python(t, "testdata/eager_controls.py", tftest.GPUPlugin(t)).Output()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("testdata/eager_controls.json", out, 0o600))
}

func pythonEagerControls(t *testing.T) (recorded eagerControls) {
	text, err := os.ReadFile("testdata/eager_controls.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &recorded))
	return recorded
}

// eagerTest is a context whose handles are closed when the test ends.
type eagerTest struct {
	*tf.Context
	t *testing.T
}

func newEagerTest(t *testing.T, options *tf.ContextOptions) eagerTest {
	c, err := tf.NewContext(options)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return eagerTest{c, t}
}

func (e eagerTest) handle(value any) *tf.TensorHandle {
	tensor, err := tf.NewTensor(value)
	require.NoError(e.t, err)
	defer tensor.Close()
	h, err := tf.NewTensorHandle(tensor)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { h.Close() })
	return h
}

func (e eagerTest) try(spec tf.EagerOp, inputs ...tf.EagerInput) (tf.TensorHandles, error) {
	spec.Input = inputs
	results, err := e.Execute(e.t.Context(), spec)
	e.t.Cleanup(func() { results.Close() })
	return results, err
}

func (e eagerTest) run(spec tf.EagerOp, inputs ...tf.EagerInput) tf.TensorHandles {
	results, err := e.try(spec, inputs...)
	require.NoError(e.t, err)
	return results
}

func (e eagerTest) value(h *tf.TensorHandle) any {
	tensor, err := h.ToTensor()
	require.NoError(e.t, err)
	defer tensor.Close()
	return tensor.Value()
}

var negOnGPU = tf.EagerOp{Type: "Neg", Device: "/device:GPU:0"}

// placement words the outcome of an op on the GPU as the Python script does.
func (e eagerTest) placement(input *tf.TensorHandle) string {
	results, err := e.try(negOnGPU, input)
	if tf.CodeOf(err) == tf.InvalidArgument {
		return "InvalidArgumentError"
	}
	var device string
	if assert.NoError(e.t, err) {
		device, err = results[0].BackingDeviceName()
		assert.NoError(e.t, err)
	}
	return device
}

func TestDevicePoliciesActAsInPythonInEveryGoroutine(t *testing.T) {
	t.Parallel()
	const goroutines, repeats = 8, 5
	if isChild, output := tftest.InGPUChild(t, "TF_CPP_MIN_LOG_LEVEL=1"); !isChild {
		assert.Equal(t, 2*goroutines*repeats, strings.Count(output, "This triggers a copy"), "one warning for each op under PlacementWarn")
		return
	}
	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	e, want := newEagerTest(t, nil), pythonEagerControls(t).Policies
	inputs := map[string]*tf.TensorHandle{"float32": e.handle([]float32{1, 1}), "int32": e.handle([]int32{1, 1})}
	assert.Equal(t, config.PlacementSilent, config.DevicePolicy())
	assert.Equal(t, want["silent float32"], e.placement(inputs["float32"]))

	names := []string{"silent", "warn", "silent_for_int32", "explicit"}
	for policy := config.PlacementExplicit; policy >= config.PlacementSilent; policy-- {
		require.NoError(t, config.SetDevicePolicy(policy))
		require.ErrorIs(t, config.SetDevicePolicy(-1), tf.InvalidArgument)
		require.ErrorIs(t, config.SetDevicePolicy(config.PlacementExplicit+1), tf.InvalidArgument)
		assert.Equal(t, policy, config.DevicePolicy())
		var group sync.WaitGroup
		for range goroutines {
			group.Add(1)
			go func() {
				defer group.Done()
				for range repeats {
					time.Sleep(time.Millisecond) // The goroutine may wake on another thread.
					for dtype, input := range inputs {
						key := names[policy] + " " + dtype
						assert.Equal(t, want[key], e.placement(input), key)
					}
				}
			}()
		}
		group.Wait()
		require.NoError(t, e.call(floatFunction(t, "negate", func(s *op.Scope, x tf.Output) tf.Output {
			return op.Neg(s.WithDevice(negOnGPU.Device), x)
		})), "a function copies under every policy")
	}
}

func setSynchronous(t *testing.T, enabled bool) {
	config.SetSynchronousExecution(enabled)
	t.Cleanup(func() { config.SetSynchronousExecution(true) })
	assert.Equal(t, enabled, config.SynchronousExecution())
}

func TestSynchronousExecutionDecidesWhenAFailureShows(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InChild(t); !isChild {
		return
	}
	e, alwaysAsync := newEagerTest(t, nil), newEagerTest(t, &tf.ContextOptions{Async: true})
	one, zero := e.handle(int32(1)), e.handle(int32(0))
	divide := func(e eagerTest, by *tf.TensorHandle) error {
		result := make(chan error)
		go func() {
			_, err := e.try(tf.EagerOp{Type: "Div"}, one, by)
			result <- err
		}()
		return <-result
	}
	require.ErrorContains(t, divide(e, zero), "division by zero")

	setSynchronous(t, false)
	require.NoError(t, divide(e, zero))

	setSynchronous(t, true)
	require.ErrorContains(t, divide(e, one), "division by zero", "the queued failure is not lost")
	require.ErrorContains(t, e.Wait(), "division by zero")
	require.NoError(t, divide(e, one))
	require.ErrorContains(t, divide(e, zero), "division by zero")
	require.NoError(t, e.Wait())

	require.NoError(t, divide(alwaysAsync, zero))
	require.Error(t, alwaysAsync.Wait())
}

func TestOpsKeepTheirOrderAcrossAChangeOfMode(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InChild(t); !isChild {
		return
	}
	e := newEagerTest(t, nil)
	dtype := map[string]any{"dtype": tf.Int64}
	variable := e.run(tf.EagerOp{Type: "VarHandleOp", Attrs: map[string]any{"dtype": tf.Int64, "shape": tf.ScalarShape()}})[0]
	e.run(tf.EagerOp{Type: "AssignVariableOp"}, variable, e.handle(int64(1)))
	components := map[string]any{"component_types": []tf.DataType{tf.Int64}}
	queue := e.run(tf.EagerOp{Type: "FIFOQueueV2", Attrs: components})[0]

	// The dequeue holds up the read until one of their contexts ends.
	setSynchronous(t, false)
	blocked, unblock := context.WithCancel(t.Context())
	results, err := e.Execute(blocked, tf.EagerOp{Type: "QueueDequeueV2", Input: []tf.EagerInput{queue}, Attrs: components})
	require.NoError(t, err)
	defer results.Close()
	setSynchronous(t, true)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = e.Execute(brief, tf.EagerOp{Type: "ReadVariableOp", Input: []tf.EagerInput{variable}, Attrs: dtype})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	unblock()
	require.ErrorIs(t, e.Wait(), context.Canceled)

	one := e.handle(int64(1))
	for round := range int64(20) {
		setSynchronous(t, false)
		for range 50 {
			e.run(tf.EagerOp{Type: "AssignAddVariableOp"}, variable, one)
		}
		setSynchronous(t, true)
		require.Equal(t, 1+50*(round+1), e.value(e.run(tf.EagerOp{Type: "ReadVariableOp", Attrs: dtype}, variable)[0]))
	}
}

func ExampleSetDevicePolicy() {
	// Find the copies between devices that slow a program down.
	if err := config.SetDevicePolicy(config.PlacementWarn); err != nil {
		log.Fatal(err)
	}
}
