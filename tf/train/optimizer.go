package train

import (
	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// Optimizer is the settings of [GradientDescent], [Adagrad], [AdagradDA],
// [FTRL] or [Adam]. Every field is used as it is, zero included, so start from
// [NewAdam] and its kin, which give Python's defaults.
//
// In each, LearningRate must be above 0, and a Decay that is not nil scales it
// from step to step.
type Optimizer interface{ rule() rule }

type rule struct {
	name   string
	rate   float64
	decay  Schedule
	dtypes []tf.DataType // those with kernels
	faults []error       // in the settings
	apply  func(step) *tf.Operation
}

// GradientDescent steps against the gradient. It serves floating-point and
// complex variables. A sparse gradient moves only its own rows.
type GradientDescent struct {
	LearningRate float64
	Decay        Schedule
	// Momentum, from 0 to 1, is the share of the last step that carries into the next.
	Momentum float64
	// Nesterov looks ahead along the momentum.
	Nesterov bool
}

func (o GradientDescent) rule() rule {
	return rule{"SGD", o.LearningRate, o.Decay, floatsOrComplex, []error{
		expect(o.Momentum >= 0 && o.Momentum <= 1, "Momentum is %v, and must be from 0 to 1", o.Momentum),
		expect(!o.Nesterov || o.Momentum > 0, "Nesterov needs a Momentum above 0"),
	}, o.apply}
}

func (o GradientDescent) apply(u step) *tf.Operation {
	s, v := u.scope, u.Variable.handle
	switch {
	case o.Momentum == 0 && u.sparse():
		return op.ResourceScatterSub(u.write, v, u.Indices, op.Mul(s, u.Values, u.rate))
	case o.Momentum == 0:
		return op.ResourceApplyGradientDescent(u.write, v, u.rate, u.Values)
	}
	velocity, momentum := u.slot("momentum", 0), u.scalar(o.Momentum)
	if u.sparse() {
		values, indices := u.rows()
		return op.ResourceSparseApplyKerasMomentum(u.write, v, velocity, u.rate, values, indices, momentum,
			op.ResourceSparseApplyKerasMomentumUseNesterov(o.Nesterov))
	}
	return op.ResourceApplyKerasMomentum(u.write, v, velocity, u.rate, u.Values, momentum, op.ResourceApplyKerasMomentumUseNesterov(o.Nesterov))
}

// Adagrad divides each element's step by the root of its squared gradients so
// far. It serves floating-point and complex variables. A sparse gradient moves
// only its own rows.
type Adagrad struct {
	LearningRate float64
	Decay        Schedule
	// InitialAccumulator starts the sum of squares, and Epsilon is added to its
	// root. One of them must be above 0.
	InitialAccumulator, Epsilon float64
}

// NewAdagrad returns Adagrad with InitialAccumulator 0.1 and Epsilon 1e-7.
func NewAdagrad(learningRate float64) Adagrad {
	return Adagrad{LearningRate: learningRate, InitialAccumulator: 0.1, Epsilon: 1e-7}
}

func (o Adagrad) rule() rule {
	return rule{"Adagrad", o.LearningRate, o.Decay, floatsOrComplex, []error{
		checkNotNegative("InitialAccumulator", o.InitialAccumulator), checkNotNegative("Epsilon", o.Epsilon),
		expect(o.InitialAccumulator+o.Epsilon > 0, "InitialAccumulator and Epsilon are both 0; NewAdagrad gives the usual values"),
	}, o.apply}
}

func (o Adagrad) apply(u step) *tf.Operation {
	squares, epsilon := u.slot("accumulator", o.InitialAccumulator), u.scalar(o.Epsilon)
	if u.sparse() {
		values, indices := u.rows()
		return op.ResourceSparseApplyAdagradV2(u.write, u.Variable.handle, squares, u.rate, epsilon, values, indices)
	}
	return op.ResourceApplyAdagradV2(u.write, u.Variable.handle, squares, u.rate, epsilon, u.Values)
}

// AdagradDA is Adagrad by dual averaging, for sparse linear models. It sets a
// variable from the gradients so far, whatever its initial value. It serves
// float32 and float64 variables. A sparse gradient moves only its own rows.
type AdagradDA struct {
	LearningRate float64
	Decay        Schedule
	// InitialAccumulator starts the sum of squared gradients, and must be above 0.
	InitialAccumulator float64
	// L1 and L2 are the strengths of regularization.
	L1, L2 float64
}

// NewAdagradDA returns AdagradDA with InitialAccumulator 0.1.
func NewAdagradDA(learningRate float64) AdagradDA {
	return AdagradDA{LearningRate: learningRate, InitialAccumulator: 0.1}
}

func (o AdagradDA) rule() rule {
	return rule{"AdagradDA", o.LearningRate, o.Decay, []tf.DataType{tf.Float, tf.Double}, []error{
		checkPositive("InitialAccumulator", o.InitialAccumulator), checkNotNegative("L1", o.L1), checkNotNegative("L2", o.L2),
	}, o.apply}
}

func (o AdagradDA) apply(u step) *tf.Operation {
	sums, squares := u.slot("gradient_accumulator", 0), u.slot("gradient_squared_accumulator", o.InitialAccumulator)
	l1, l2 := u.scalar(o.L1), u.scalar(o.L2)
	if u.sparse() {
		values, indices := u.rows()
		return op.ResourceSparseApplyAdagradDA(u.write, u.Variable.handle, sums, squares, values, indices, u.rate, l1, l2, u.number())
	}
	return op.ResourceApplyAdagradDA(u.write, u.Variable.handle, sums, squares, u.Values, u.rate, l1, l2, u.number())
}

// FTRL is "follow the regularized leader", for wide models with sparse
// features. It serves floating-point variables. A sparse gradient moves only
// its own rows.
type FTRL struct {
	LearningRate float64
	Decay        Schedule
	// LearningRatePower, 0 or below, is the power of the squared gradients' sum
	// that scales each element's rate.
	LearningRatePower float64
	// InitialAccumulator starts that sum.
	InitialAccumulator float64
	// L1 and L2 are the strengths of regularization.
	L1, L2 float64
	// L2Shrinkage is a penalty on the size of the weights that have a gradient.
	L2Shrinkage float64
	// Beta damps the first steps.
	Beta float64
}

// NewFTRL returns FTRL with LearningRatePower -0.5 and InitialAccumulator 0.1.
func NewFTRL(learningRate float64) FTRL {
	return FTRL{LearningRate: learningRate, LearningRatePower: -0.5, InitialAccumulator: 0.1}
}

func (o FTRL) rule() rule {
	return rule{"Ftrl", o.LearningRate, o.Decay, floats, []error{
		checkFinite("LearningRatePower", o.LearningRatePower),
		expect(o.LearningRatePower <= 0, "LearningRatePower is %v, and must be 0 or below", o.LearningRatePower),
		checkNotNegative("InitialAccumulator", o.InitialAccumulator), checkNotNegative("L1", o.L1), checkNotNegative("L2", o.L2),
		checkNotNegative("L2Shrinkage", o.L2Shrinkage), checkNotNegative("Beta", o.Beta),
	}, o.apply}
}

func (o FTRL) apply(u step) *tf.Operation {
	s, v := u.scope, u.Variable.handle
	squares, linear := u.slot("accumulator", o.InitialAccumulator), u.slot("linear", 0)
	l1, shrinkage, power := u.scalar(o.L1), u.scalar(o.L2Shrinkage), u.scalar(o.LearningRatePower)
	// The kernels take no beta, but it enters the update just as this much L2 does.
	l2 := op.AddV2(s, u.scalar(o.L2), op.RealDiv(s, u.scalar(o.Beta/2), u.rate))
	if u.sparse() {
		values, indices := u.rows()
		return op.ResourceSparseApplyFtrlV2(u.write, v, squares, linear, values, indices, u.rate, l1, l2, shrinkage, power)
	}
	return op.ResourceApplyFtrlV2(u.write, v, squares, linear, u.Values, u.rate, l1, l2, shrinkage, power)
}

// Adam scales a moving average of the gradient by the root of one of its
// square. It serves floating-point and complex variables. As in Python, the
// averages of all rows decay at each step, so a sparse gradient moves them all.
type Adam struct {
	LearningRate float64
	Decay        Schedule
	// Beta1 and Beta2, in [0, 1), are the shares of the two averages that each step keeps.
	Beta1, Beta2 float64
	// Epsilon is added to the root, and must be above 0.
	Epsilon float64
}

// NewAdam returns Adam with Beta1 0.9, Beta2 0.999 and Epsilon 1e-7.
func NewAdam(learningRate float64) Adam {
	return Adam{LearningRate: learningRate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7}
}

func (o Adam) rule() rule {
	return rule{"Adam", o.LearningRate, o.Decay, floatsOrComplex, []error{
		expect(min(o.Beta1, o.Beta2) >= 0 && max(o.Beta1, o.Beta2) < 1, "Beta1 and Beta2 are %v and %v, and must be in [0, 1)", o.Beta1, o.Beta2),
		checkFinite("Epsilon", o.Epsilon),
		expect(o.Epsilon > 0, "Epsilon is %v, and must be above 0; NewAdam gives the usual values", o.Epsilon),
	}, o.apply}
}

func (o Adam) apply(u step) *tf.Operation {
	s, dtype := u.scope, u.Variable.dtype
	// Either would leave the variable unmoved, or NaN, with no word from TensorFlow.
	beta := max(o.Beta1, o.Beta2)
	accept(s, "Adam",
		expect(rounded(beta, dtype) < 1, "%s is %v, in which the beta %v rounds to 1: use a smaller one", u.Variable.Name(), dtype, beta),
		expect(rounded(o.Epsilon, dtype) > 0, "%s is %v, in which Epsilon %v rounds to 0: use a larger one", u.Variable.Name(), dtype, o.Epsilon))
	number := op.Cast(s, u.number(), tf.Double)
	power := func(beta float64) tf.Output {
		return op.Cast(s, op.Pow(s, op.Const(s, rounded(beta, dtype)), number), dtype)
	}
	return op.ResourceApplyAdam(u.write, u.Variable.handle, u.slot("m", 0), u.slot("v", 0), power(o.Beta1), power(o.Beta2),
		u.rate, u.scalar(o.Beta1), u.scalar(o.Beta2), u.scalar(o.Epsilon), u.dense())
}

// rounded returns value as a floating-point or complex dtype holds it.
func rounded(value float64, dtype tf.DataType) float64 {
	t, _ := element.Of(dtype)
	if raw, fits := t.Part().AppendFloat(nil, value); fits {
		return t.Part().Float(raw)
	}
	return value
}
