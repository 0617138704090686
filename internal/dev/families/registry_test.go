package families_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A backend is one of the two sets of kernels.
type backend struct {
	devices  []string
	compiles bool
	outcome  func(*opCase) *outcome
}

var (
	native = backend{[]string{"CPU", "DEFAULT"}, false, func(c *opCase) *outcome { return c.Native }}
	xla    = backend{[]string{"XLA_CPU_JIT"}, true, func(c *opCase) *outcome { return c.XLA }}
)

var registeredOps = map[string]*tfpb.OpDef{}

func allOps(t *testing.T) map[string]*tfpb.OpDef {
	if len(registeredOps) == 0 {
		require.NoError(t, tf.Init())
		var list tfpb.OpList
		require.NoError(t, proto.Unmarshal(capi.RegisteredOps(), &list))
		for _, def := range list.GetOp() {
			registeredOps[def.GetName()] = def
		}
	}
	return registeredOps
}

func opDef(t *testing.T, opType string) *tfpb.OpDef {
	def := allOps(t)[opType]
	require.NotNil(t, def, opType)
	return def
}

// A kernel holds the names of the dtypes that each type attribute may have.
type kernel map[string][]string

func (k kernel) accepts(c *opCase) bool {
	for attr, dtype := range c.Types {
		if !slices.Contains(k[attr], dtype) {
			return false
		}
	}
	return true
}

// kernels reads the registry of the runtime under test.
func (b backend) kernels(t *testing.T, opType string) (kernels []kernel) {
	def := opDef(t, opType)
	data, err := capi.RegisteredKernels(opType)
	require.NoError(t, err)
	var list tfpb.KernelList
	require.NoError(t, proto.Unmarshal(data, &list))
	for _, registered := range list.GetKernel() {
		if registered.GetLabel() != "" || !slices.Contains(b.devices, registered.GetDeviceType()) {
			continue
		}
		k := kernel{}
		for _, attr := range def.GetAttr() {
			if strings.Contains(attr.GetType(), "type") {
				k[attr.GetName()] = allowedTypes(attr, registered)
			}
		}
		kernels = append(kernels, k)
	}
	return kernels
}

func allowedTypes(attr *tfpb.OpDef_AttrDef, registered *tfpb.KernelDef) (names []string) {
	var limits []*tfpb.AttrValue
	if attr.GetAllowedValues() != nil {
		limits = append(limits, attr.GetAllowedValues())
	}
	for _, constraint := range registered.GetConstraint() {
		if constraint.GetName() == attr.GetName() {
			limits = append(limits, constraint.GetAllowedValues())
		}
	}
	for name, dt := range dtypes {
		excludes := func(limit *tfpb.AttrValue) bool {
			return !slices.Contains(limit.GetList().GetType(), tfpb.DataType(dt))
		}
		if !slices.ContainsFunc(limits, excludes) {
			names = append(names, name)
		}
	}
	return names
}

// A slot is a dtype in one of an op's attributes.
type slot struct{ op, attr, dtype string }

// choose returns the cases for which the runtime has a kernel, and the slots
// that have a kernel but no case.
func (b backend) choose(t *testing.T, cases []*opCase) (chosen []*opCase, missing []slot) {
	kernelsOf := map[string][]kernel{}
	covered := map[slot]bool{}
	for _, c := range cases {
		if _, known := kernelsOf[c.Op]; !known {
			kernelsOf[c.Op] = b.kernels(t, c.Op)
		}
		if b.outcome(c) != nil && slices.ContainsFunc(kernelsOf[c.Op], func(k kernel) bool { return k.accepts(c) }) {
			chosen = append(chosen, c)
			for attr, dtype := range c.Types {
				covered[slot{c.Op, attr, dtype}] = true
			}
		}
	}
	for opType, kernels := range kernelsOf {
		for _, k := range kernels {
			for attr, names := range k {
				for _, name := range names {
					if s := (slot{opType, attr, name}); !covered[s] {
						missing, covered[s] = append(missing, s), true
					}
				}
			}
		}
	}
	return chosen, missing
}

func TestMissingCaseIsNoticed(t *testing.T) {
	startSweep(t)
	cases := slices.DeleteFunc(loadFamily(t, "ternary"), func(c *opCase) bool {
		return c.Op == "SelectV2" && c.Types["T"] == "bfloat16"
	})
	for _, b := range []backend{native, xla} {
		_, missing := b.choose(t, cases)
		assert.Equal(t, []slot{{"SelectV2", "T", "bfloat16"}}, missing)
	}
}

// unswept says why an Xla* op with a kernel has no cases.
var unswept = map[string]string{
	"XlaAllReduce":            "needs replicas",
	"XlaReduceScatter":        "needs replicas",
	"XlaSend":                 "needs a peer",
	"XlaRecv":                 "needs a peer",
	"XlaSpmdFullToShardShape": "needs the partitioner",
	"XlaSpmdShardToFullShape": "needs the partitioner",
	"XlaCustomCall":           "needs native code",
	"XlaCustomCallV2":         "needs native code",
	"XlaIf":                   "fails in Python too, for want of an attribute that it does not declare",
	"XlaReplicaId":            "aborts Python too",
	"XlaCallModule":           "needs a StableHLO module",
}

func TestEveryXlaAndSegmentOpIsSwept(t *testing.T) {
	startSweep(t)
	swept := map[string]bool{}
	for _, family := range families {
		for _, c := range loadFamily(t, family) {
			swept[c.Op] = swept[c.Op] || c.Native != nil && c.Native.Refused == "" || c.XLA != nil && c.XLA.Refused == ""
		}
	}
	for name, works := range swept {
		assert.True(t, works, "Python refuses every case of %s", name)
	}
	for name := range allOps(t) {
		if strings.HasPrefix(name, "Xla") && len(xla.kernels(t, name)) > 0 || strings.Contains(name, "Segment") {
			assert.NotEqual(t, swept[name], unswept[name] != "", "%s needs either cases or a reason", name)
		}
	}
}
