package autodiff

// specialRules are those of the special functions.
var specialRules = map[string]rule{
	"BesselI0e": func(b *builder) *Tensor { return b.chain(b.sub(b.op("BesselI1e", b.x), b.mul(b.op("Sign", b.x), b.y))) },
	"BesselI1e": besselI1e,
	"Betainc":   broadcasting(byParameter, byParameter, betaDensity),
	"Igamma":    broadcasting(gammaByShape, gammaDensity),
	"Igammac":   broadcasting(negated(gammaByShape), negated(gammaDensity)),
	"Polygamma": broadcasting(byParameter, func(b *builder) *Tensor { return b.chain(b.op("Polygamma", b.add(b.in(0), 1.0), b.x)) }),
	"Zeta": broadcasting(byParameter, func(b *builder) *Tensor {
		return b.chain(b.mul(b.neg(b.in(0)), b.op("Zeta", b.add(b.in(0), 1.0), b.x)))
	}),
}

func byParameter(b *builder) *Tensor { return b.refuse("its parameters, only for its last input") }

func besselI1e(b *builder) *Tensor {
	isZero := b.op("Equal", b.x, 0.0)
	x := b.where(isZero, 1.0, b.x)
	slope := b.sub(b.op("BesselI0e", x), b.mul(b.y, b.add(b.op("Sign", x), b.op("Reciprocal", x))))
	return b.chain(b.where(isZero, 0.5, slope))
}

func betaDensity(b *builder) *Tensor {
	p, q := b.in(0), b.in(1)
	logBeta := b.sub(b.add(b.op("Lgamma", p), b.op("Lgamma", q)), b.op("Lgamma", b.add(p, q)))
	logPowers := b.add(b.op("Xlogy", b.sub(p, 1.0), b.x), b.op("Xlog1py", b.sub(q, 1.0), b.neg(b.x)))
	return b.chain(b.op("Exp", b.sub(logPowers, logBeta)))
}

func gammaByShape(b *builder) *Tensor { return b.chain(b.op("IgammaGradA", b.in(0), b.in(1))) }

func gammaDensity(b *builder) *Tensor {
	logPower := b.op("Xlogy", b.sub(b.in(0), 1.0), b.x)
	return b.chain(b.op("Exp", b.sub(b.sub(logPower, b.x), b.op("Lgamma", b.in(0)))))
}
