package autodiff

import "math"

// byOutput, like byInput, uses one of TensorFlow's fused gradient kernels.
func byOutput(kernel string) rule {
	return func(b *builder) *Tensor { return b.op(kernel, b.y, b.g) }
}

// byConjugate is byOutput for the kernels that leave conjugation to their caller.
func byConjugate(kernel string) rule {
	return func(b *builder) *Tensor { return b.op(kernel, b.conj(b.y), b.g) }
}

func byInput(kernel string) rule {
	return func(b *builder) *Tensor { return b.op(kernel, b.g, b.x) }
}

// over is the rule of a function whose derivative is 1/denominator.
func over(denominator rule) rule {
	return func(b *builder) *Tensor { return b.div(b.g, b.conj(denominator(b))) }
}

func gaussian(scale float64) rule {
	return func(b *builder) *Tensor { return b.chain(b.mul(scale, b.op("Exp", b.neg(b.square(b.x))))) }
}

var unaryRules = map[string]rule{
	"Ceil": zeros, "Floor": zeros, "Rint": zeros, "Round": zeros,
	"Sign": func(b *builder) *Tensor {
		if b.x.isComplex() {
			return b.refuse("complex numbers")
		}
		return zeros(b)
	},
	"Neg":        func(b *builder) *Tensor { return b.neg(b.g) },
	"Abs":        func(b *builder) *Tensor { return b.mul(b.g, b.op("Sign", b.x)) },
	"Square":     func(b *builder) *Tensor { return b.chain(b.mul(2.0, b.x)) },
	"Sqrt":       byOutput("SqrtGrad"),
	"Rsqrt":      byOutput("RsqrtGrad"),
	"Reciprocal": byOutput("ReciprocalGrad"),
	"Inv":        byOutput("ReciprocalGrad"),
	"Tanh":       byConjugate("TanhGrad"),
	"Sigmoid":    byConjugate("SigmoidGrad"),
	"Exp":        func(b *builder) *Tensor { return b.chain(b.y) },
	"Expm1":      func(b *builder) *Tensor { return b.chain(b.op("Exp", b.x)) },
	"Log":        over(func(b *builder) *Tensor { return b.x }),
	"Log1p":      over(func(b *builder) *Tensor { return b.add(1.0, b.x) }),
	"Sin":        func(b *builder) *Tensor { return b.chain(b.op("Cos", b.x)) },
	"Cos":        func(b *builder) *Tensor { return b.chain(b.neg(b.op("Sin", b.x))) },
	"Tan":        over(func(b *builder) *Tensor { return b.square(b.op("Cos", b.x)) }),
	"Sinh":       func(b *builder) *Tensor { return b.chain(b.op("Cosh", b.x)) },
	"Cosh":       func(b *builder) *Tensor { return b.chain(b.op("Sinh", b.x)) },
	"Asin":       over(func(b *builder) *Tensor { return b.op("Sqrt", b.sub(1.0, b.square(b.x))) }),
	"Acos":       over(func(b *builder) *Tensor { return b.neg(b.op("Sqrt", b.sub(1.0, b.square(b.x)))) }),
	"Atan":       over(func(b *builder) *Tensor { return b.add(1.0, b.square(b.x)) }),
	"Asinh":      over(func(b *builder) *Tensor { return b.op("Cosh", b.y) }),
	"Acosh":      over(func(b *builder) *Tensor { return b.op("Sinh", b.y) }),
	"Atanh":      over(func(b *builder) *Tensor { return b.sub(1.0, b.square(b.x)) }),
	"Erf":        gaussian(2 / math.SqrtPi),
	"Erfc":       gaussian(-2 / math.SqrtPi),
	"Erfinv":     func(b *builder) *Tensor { return b.chain(b.mul(math.SqrtPi/2, b.op("Exp", b.square(b.y)))) },
	"Ndtri": func(b *builder) *Tensor {
		return b.chain(b.mul(math.Sqrt2*math.SqrtPi, b.op("Exp", b.mul(0.5, b.square(b.y)))))
	},
	"Lgamma":  func(b *builder) *Tensor { return b.chain(b.op("Digamma", b.x)) },
	"Digamma": func(b *builder) *Tensor { return b.chain(b.op("Polygamma", 1.0, b.x)) },

	"Relu":      func(b *builder) *Tensor { return b.op("ReluGrad", b.g, b.y) },
	"Elu":       func(b *builder) *Tensor { return b.op("EluGrad", b.g, b.y) },
	"Selu":      func(b *builder) *Tensor { return b.op("SeluGrad", b.g, b.y) },
	"Relu6":     byInput("Relu6Grad"),
	"Softsign":  byInput("SoftsignGrad"),
	"Softplus":  func(b *builder) *Tensor { return b.chain(b.op("Sigmoid", b.x)) },
	"LeakyRelu": func(b *builder) *Tensor { return b.op("LeakyReluGrad", b.g, b.x, b.attrs("alpha")) },

	// These pass the gradient straight through their rounding, so that a model can train.
	"QuantizeAndDequantize": passOn, "QuantizeAndDequantizeV2": each(passOn), "QuantizeAndDequantizeV3": each(passOn),
	"QuantizeAndDequantizeV4": each(quantizeInRange, zeros, zeros),

	"Cast":       func(b *builder) *Tensor { return b.like(b.g, b.x) },
	"Conj":       func(b *builder) *Tensor { return b.op("Conj", b.g) },
	"Real":       func(b *builder) *Tensor { return b.like(b.g, b.x) },
	"Imag":       func(b *builder) *Tensor { return b.imaginary(b.g) },
	"ComplexAbs": func(b *builder) *Tensor { return b.op("DivNoNan", b.mul(b.like(b.g, b.x), b.x), b.like(b.y, b.x)) },
	"Angle":      func(b *builder) *Tensor { return b.div(b.imaginary(b.g), b.conj(b.x)) },
}

func quantizeInRange(b *builder) *Tensor {
	if !attr[bool](b, "range_given") {
		return b.g // The op ignores its range inputs, and clips nothing.
	}
	return b.op("QuantizeAndDequantizeV4Grad", b.g, b.x, b.in(1), b.in(2), b.attrs("axis"))
}

// imaginary returns i*t in the type of b.x.
func (b *builder) imaginary(t *Tensor) *Tensor {
	return b.op("Complex", b.op("ZerosLike", t), t, Attrs{"Tout": typeAttr(b.x.DType)})
}

// broadcasting is each for an op that broadcasts its inputs to its output's shape.
func broadcasting(inputs ...rule) rule {
	return func(b *builder) *Tensor {
		if g := each(inputs...)(b); g != nil {
			return b.unbroadcast(g)
		}
		return nil
	}
}

func (b *builder) other() *Tensor { return b.in(1 - b.i) }

func negated(r rule) rule { return func(b *builder) *Tensor { return b.neg(r(b)) } }

func timesOther(b *builder) *Tensor { return b.chain(b.other()) }

func quotient(divide string) rule {
	return broadcasting(
		func(b *builder) *Tensor { return b.op(divide, b.g, b.conj(b.in(1))) },
		func(b *builder) *Tensor { return b.chain(b.neg(b.op(divide, b.y, b.x))) })
}

// choice sends the gradient to the first input where the comparison holds, and else to the second.
func choice(comparison string) rule {
	return broadcasting(
		func(b *builder) *Tensor { return b.where(b.op(comparison, b.in(0), b.in(1)), b.g, 0.0) },
		func(b *builder) *Tensor { return b.where(b.op(comparison, b.in(0), b.in(1)), 0.0, b.g) })
}

// squaredDifference is the rule of |x-y|², so only the gradient's real part counts.
func squaredDifference(b *builder) *Tensor {
	return b.mul(b.add(b.g, b.conj(b.g)), b.sub(b.x, b.other()))
}

func arctangent(b *builder) *Tensor {
	return b.chain(b.div(b.other(), b.add(b.square(b.in(0)), b.square(b.in(1)))))
}

// timesLog is the rule of x*log(y+shift), which is zero wherever x is.
func timesLog(opType string, shift float64) rule {
	return broadcasting(
		func(b *builder) *Tensor {
			return b.chain(b.op(opType, b.like(b.op("NotEqual", b.x, 0.0), b.x), b.in(1)))
		},
		func(b *builder) *Tensor { return b.chain(b.op("Xdivy", b.in(0), b.add(b.x, shift))) })
}

func powerByBase(b *builder) *Tensor {
	// x^0 is constant even at zero, where x^-1 is not finite.
	exponent := b.where(b.op("Equal", b.in(1), 0.0), 0.0, b.sub(b.in(1), 1.0))
	return b.chain(b.mul(b.in(1), b.op("Pow", b.x, exponent)))
}

func powerByExponent(b *builder) *Tensor {
	hasLog := "Greater"
	if b.x.isComplex() {
		hasLog = "NotEqual"
	}
	return b.chain(b.mul(b.y, b.op("Log", b.where(b.op(hasLog, b.in(0), 0.0), b.in(0), 1.0))))
}

func part(opType string) rule {
	return func(b *builder) *Tensor { return b.op(opType, b.g, Attrs{"Tout": typeAttr(b.x.DType)}) }
}

// gate is the rule of a gradient kernel that masks its first input by its second.
func gate(kernel string, attrs ...string) rule {
	return each(func(b *builder) *Tensor { return b.op(kernel, b.g, b.in(1), b.attrs(attrs...)) }, zeros)
}

// secondOrder is the rule of a kernel that returns dy*conj(f(y)), given the derivative of f.
func secondOrder(kernel string, derivative rule) rule {
	return each(
		func(b *builder) *Tensor { return b.mul(b.mul(b.conj(b.g), b.in(1)), b.conj(derivative(b))) },
		func(b *builder) *Tensor { return b.op(kernel, b.conj(b.in(0)), b.g) })
}

// plainSecondOrder is secondOrder for a kernel that returns dy*f(y).
func plainSecondOrder(kernel string, derivative rule) rule {
	return each(func(b *builder) *Tensor { return b.chain(b.mul(b.in(1), derivative(b))) }, secondOrder(kernel, derivative))
}

func minusTwice(b *builder) *Tensor { return b.mul(-2.0, b.x) }

// exponentialUnit is the rule of EluGrad and SeluGrad, which are linear in negative outputs.
func exponentialUnit(kernel string) rule {
	return each(
		func(b *builder) *Tensor { return b.op(kernel, b.g, b.in(1)) },
		func(b *builder) *Tensor { return b.where(b.op("Less", b.x, 0.0), b.mul(b.g, b.in(0)), 0.0) })
}

func clip(b *builder) *Tensor {
	below, above := b.op("Less", b.in(0), b.in(1)), b.op("Greater", b.in(0), b.in(2))
	chosen := []*Tensor{b.op("LogicalNot", b.op("LogicalOr", below, above)), below, above}
	return b.unbroadcast(b.where(b.at(chosen, b.i), b.g, 0.0))
}

func selection(opType string) rule {
	return broadcasting(nil,
		func(b *builder) *Tensor { return b.op(opType, b.in(0), b.g, b.op("ZerosLike", b.g)) },
		func(b *builder) *Tensor { return b.op(opType, b.in(0), b.op("ZerosLike", b.g), b.g) })
}

var binaryRules = map[string]rule{
	"AddN":     passOn,
	"Add":      broadcasting(passOn, passOn),
	"AddV2":    broadcasting(passOn, passOn),
	"Sub":      broadcasting(passOn, negated(passOn)),
	"Mul":      broadcasting(timesOther, timesOther),
	"Div":      quotient("RealDiv"),
	"RealDiv":  quotient("RealDiv"),
	"DivNoNan": quotient("DivNoNan"),
	"MulNoNan": broadcasting(
		func(b *builder) *Tensor { return b.op("MulNoNan", b.g, b.conj(b.in(1))) },
		func(b *builder) *Tensor { return b.op("MulNoNan", b.conj(b.in(0)), b.g) }),
	"FloorDiv": zeros,
	"FloorMod": broadcasting(passOn, func(b *builder) *Tensor { return b.chain(b.neg(b.op("FloorDiv", b.in(0), b.x))) }),
	"Xlogy":    timesLog("Xlogy", 0),
	"Xlog1py":  timesLog("Xlog1py", 1),
	"Xdivy": broadcasting(
		func(b *builder) *Tensor {
			return b.chain(b.op("Xdivy", b.like(b.op("NotEqual", b.x, 0.0), b.x), b.in(1)))
		},
		func(b *builder) *Tensor { return b.chain(b.op("Xdivy", b.neg(b.in(0)), b.square(b.x))) }),
	"Pow":               broadcasting(powerByBase, powerByExponent),
	"Maximum":           choice("GreaterEqual"),
	"Minimum":           choice("LessEqual"),
	"SquaredDifference": broadcasting(squaredDifference, squaredDifference),
	"Atan2":             broadcasting(arctangent, negated(arctangent)),
	"Complex":           broadcasting(part("Real"), part("Imag")),
	"NextAfter":         broadcasting(passOn, func(b *builder) *Tensor { return b.op("ZerosLike", b.g) }),
	"ClipByValue":       clip,
	"Select":            selection("Select"),
	"SelectV2":          selection("SelectV2"),

	"Cross": each(
		func(b *builder) *Tensor { return b.op("Cross", b.in(1), b.g) },
		func(b *builder) *Tensor { return b.op("Cross", b.g, b.in(0)) }),

	"ReluGrad":       gate("ReluGrad"),
	"Relu6Grad":      gate("Relu6Grad"),
	"LeakyReluGrad":  gate("LeakyReluGrad", "alpha"),
	"EluGrad":        exponentialUnit("EluGrad"),
	"SeluGrad":       exponentialUnit("SeluGrad"),
	"TanhGrad":       plainSecondOrder("TanhGrad", minusTwice),
	"ReciprocalGrad": secondOrder("ReciprocalGrad", minusTwice),
	"SigmoidGrad":    plainSecondOrder("SigmoidGrad", func(b *builder) *Tensor { return b.add(1.0, minusTwice(b)) }),
	"SqrtGrad":       secondOrder("SqrtGrad", func(b *builder) *Tensor { return b.div(-0.5, b.square(b.x)) }),
	"RsqrtGrad":      secondOrder("RsqrtGrad", func(b *builder) *Tensor { return b.mul(-1.5, b.square(b.x)) }),
}
