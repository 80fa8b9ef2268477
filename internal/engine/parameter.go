package engine

import (
	"math"

	"github.com/pkg/errors"
)

// A Parameter is a number that an op carries.
type Parameter struct {
	Name  string
	Value float64

	err32, err64 error // what is wrong with it once it is rounded to each dtype
}

// A Domain is what a parameter must be.
type Domain struct {
	description string
	contains    func(v float64) bool
}

// The domains.
var (
	Number      = Domain{description: "a number", contains: func(v float64) bool { return !math.IsNaN(v) }}
	Finite      = finiteWhere("finite", func(float64) bool { return true })
	Probability = finiteWhere("from 0 to 1", func(v float64) bool { return 0 <= v && v <= 1 })
	Nonzero     = finiteWhere("finite and not 0", func(v float64) bool { return v != 0 })
	Positive    = finiteWhere("positive and finite", func(v float64) bool { return v > 0 })
	Nonnegative = finiteWhere("finite and at least 0", func(v float64) bool { return v >= 0 })
	Moderate    = finiteWhere("between 1e-12 and 1e12", func(v float64) bool { return 0.99e-12 <= v && v <= 1.01e12 })
	AxisNumber  = finiteWhere("a whole number between -1e6 and 1e6", func(v float64) bool {
		return v == math.Trunc(v) && math.Abs(v) <= 1e6
	})
)

func finiteWhere(description string, holds func(v float64) bool) Domain {
	return Domain{description: description, contains: func(v float64) bool { return math.Abs(v) <= math.MaxFloat64 && holds(v) }}
}

// Of checks a value. A constructor cannot fail, so the op reports the outcome when it is used.
func (d Domain) Of(name string, v float64) Parameter {
	p := Parameter{Name: name, Value: v}
	switch {
	case !d.contains(v):
		p.err64 = errors.Errorf("%s is %v, want it to be %s", name, v, d.description)
		p.err32 = p.err64
	case !d.contains(float64(float32(v))):
		p.err32 = errors.Errorf("%s is %v, which is %v in float32; want it to be %s", name, v, float32(v), d.description)
	}
	return p
}

// Err reports a value that suits neither dtype.
func (p Parameter) Err() error { return p.err64 }

// Fault returns a Parameter that is wrong for any dtype.
func Fault(err error) Parameter { return Parameter{err32: err, err64: err} }
