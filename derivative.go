package activation

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A term gives the gradient of one input as one op. Both machines work from the
// same terms, so they cannot disagree.
type term struct {
	op   anyOp
	args []int // indexes of inputs, or seed, or previous
}

const (
	seed     = -1 // the gradient of the output
	previous = -2 // the result of the term before
)

func termOf(d *definition, args ...int) term { return term{op{d}, args} }

// derivative returns a derive function with fixed terms.
func derivative(terms func() []term) func() ([]term, error) {
	return func() ([]term, error) { return terms(), nil }
}

// evaluate computes each term of d's derivative with do, on nodes or on values.
func evaluate[V comparable](d *definition, inputs []V, grad V, do func(anyOp, ...V) (V, error)) ([]V, error) {
	terms, err := d.derive()
	if err != nil {
		return nil, err
	}
	results := make([]V, len(terms))
	for i, t := range terms {
		args := make([]V, len(t.args))
		for j, arg := range t.args {
			switch arg {
			case seed:
				args[j] = grad
			case previous:
				args[j] = results[i-1]
			default:
				args[j] = inputs[arg]
			}
		}
		if results[i], err = do(t.op, args...); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (d *definition) symDiff(inputs G.Nodes, grad *G.Node) (G.Nodes, error) {
	if err := d.checkNodes(inputs); err != nil {
		return nil, err
	}
	grads, err := evaluate(d, inputs, grad, apply)
	if err != nil {
		return nil, err
	}
	// A term is like x, from which an incoming gradient may differ in dtype and in
	// axes of length 1.
	for i, in := range inputs {
		if !grads[i].Type().Eq(in.Type()) || !slices.Equal(grads[i].Shape(), in.Shape()) {
			if grads[i], err = apply(op{conform()}, grads[i], in); err != nil {
				return nil, err
			}
		}
	}
	return grads, nil
}

func (d *definition) doDiff(inputs G.Nodes, output *G.Node) error {
	if err := d.checkNodes(inputs); err != nil {
		return err
	}
	if output == nil {
		return d.errorf("the output node is nil")
	}
	grad, err := output.Grad()
	if err != nil {
		return d.errorf("the output has no gradient: %v", err)
	}
	values := make([]G.Value, len(inputs))
	for i, in := range inputs {
		values[i] = in.Value()
	}
	grads, err := evaluate(d, values, grad, anyOp.Do)
	if err != nil {
		return err
	}

	totals, parts := make([]operand.Operand, len(inputs)), make([]operand.Operand, len(inputs))
	for i, in := range inputs {
		total, err := in.Grad()
		if err == nil {
			err = totals[i].Set(total)
		}
		if err == nil {
			err = parts[i].Set(grads[i])
		}
		if err != nil {
			return d.errorf("the gradient of %s: %v", d.roleName(d.inputs[i]), err)
		}
		if !sameShape(totals[i].Shape(), parts[i].Shape()) {
			return d.errorf("the gradient of %s has shape %v, want %v", d.roleName(d.inputs[i]), totals[i].Shape(), parts[i].Shape())
		}
	}
	for i := range totals {
		totals[i].Add(&parts[i])
	}
	return nil
}

// filled is the op x → v, shaped like x. Its gradient is a real zero, because
// G.Grad refuses a node that it can only reach through an input that is marked
// as not differentiable.
func filled(v float64) *definition {
	return &definition{
		name:   "Fill",
		params: formatParams([]parameter{{name: "value", value: v}}),
		inputs: []role{roleX},
		maps:   pair(kernel.Fill(float32(v)), kernel.Fill(v)),
		derive: derivative(func() []term { return []term{zero(0)} }),
	}
}

// zero is the term of an input that makes no difference.
func zero(input int) term { return termOf(filled(0), input) }

// conform is the op (grad, x) → grad, with the shape and dtype of x.
func conform() *definition {
	return &definition{
		name:   "Conform",
		inputs: []role{roleGrad, roleX},
		maps:   pair(kernel.Copy[float32](), kernel.Copy[float64]()),
		derive: derivative(func() []term { return []term{termOf(conform(), seed, 0), zero(1)} }),
	}
}
