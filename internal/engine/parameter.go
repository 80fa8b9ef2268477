package engine

import (
	"math"

	"github.com/pkg/errors"
)

// A Parameter is a number that is fixed when an op is made, such as LeakyReLU's alpha. A learnable
// parameter is not a Parameter: it is an input of the op, and is broadcast over x.
type Parameter struct {
	Name  string
	Value float64

	err32, err64 error // why the value is invalid once it is rounded to each dtype
}

// A Domain is the set of values that a parameter may have.
type Domain struct {
	description string
	contains    func(v float64) bool
}

// The domains that ops use. Moderate is 1% wider than it says, so that its bounds are still inside it
// when they are rounded to float32.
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

// Of returns a parameter with the given name and value, and checks that the value is in the domain. An
// op's constructor returns no error, so the parameter keeps any error until the op is used.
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

// Err returns an error if the value is invalid in both dtypes.
func (p Parameter) Err() error { return p.err64 }

// Fault returns a Parameter that carries err for both dtypes. It makes any op that requires it invalid.
func Fault(err error) Parameter { return Parameter{err32: err, err64: err} }
