package engine

import (
	"crypto/sha256"
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the ops that select some indexes of one axis. A sequence of T steps makes T
// selections from one tensor. So their gradients are not padded to its size one by one, which
// would take quadratic time and memory: [Sum] scatters them into it all at once.

// A Selection is some indexes of one axis of a tensor.
type Selection struct {
	Name    string
	Indexes []*Value // further inputs, which say what is selected and have no gradient

	// Current may differ from run to run. It gets the tensors of the Indexes.
	Current func(indexes []G.Value) (kernel.Selection, error)
}

// Span returns the selection of count neighbours from start on.
func Span(axis kernel.Axis, start, count int) Selection {
	fixed := kernel.Selection{Axis: axis, Starts: []int{start}, Run: count}
	return Selection{Name: fmt.Sprint("Span", fixed), Current: func([]G.Value) (kernel.Selection, error) { return fixed, nil }}
}

// Take returns the selected elements of v.
func (v *Value) Take(s Selection, result Type) *Value {
	rule := func(at Site) []*Value {
		return []*Value{at.Upstream.Pad(s.reading(at.Inputs[1:]), at.Inputs[0].Type)}
	}
	op := Custom{Name: s.Name, Result: result, Kernel: byDtype(s, take[float32], take[float64]), Rule: rule}
	return op.Of(append([]*Value{v}, s.Indexes...)...)
}

// Pad is the adjoint of Take. Its result has v for the selected elements, and 0 for the others.
func (v *Value) Pad(s Selection, result Type) *Value {
	padded := scatter([]*Value{v}, []Selection{s}, result)
	if padded.Err == nil {
		padded.selection = &s
	}
	return padded
}

// Sum returns that of some values of one type, or nil if there are none.
func Sum(values []*Value) (sum *Value) {
	var whole, parts []*Value
	var selections []Selection
	for _, v := range values {
		if v.selection == nil {
			whole = append(whole, v)
		} else {
			parts, selections = append(parts, v.Inputs[0]), append(selections, *v.selection)
		}
	}
	if parts != nil {
		whole = append(whole, scatter(parts, selections, values[0].Type))
	}
	for _, v := range whole {
		if sum != nil {
			v = sum.Add(v)
		}
		sum = v
	}
	return sum
}

// reading returns the selection with the first of some values for its Indexes.
func (s Selection) reading(values []*Value) Selection {
	s.Indexes = values[:len(s.Indexes)]
	return s
}

// scatter returns the sum of the Pads of some parts. Its inputs are each part and then that part's Indexes.
func scatter(parts []*Value, selections []Selection, result Type) *Value {
	var inputs []*Value
	names, isPart := sha256.New(), map[int]bool{}
	for i, s := range selections {
		isPart[len(inputs)] = true
		inputs = append(append(inputs, parts[i]), s.Indexes...)
		fmt.Fprintln(names, s.Name)
	}
	rule := func(at Site) (grads []*Value) {
		for _, s := range selections {
			part, indexes := at.Inputs[len(grads)], at.Inputs[len(grads)+1:]
			grads = append(grads, at.Upstream.Take(s.reading(indexes), part.Type))
			grads = append(grads, make([]*Value, len(s.Indexes))...)
		}
		return grads
	}
	return Custom{
		Name: fmt.Sprintf("Scatter %.8x", names.Sum(nil)), Result: result, Rule: rule,
		Kernel:         byDtype(selections, addParts[float32], addParts[float64]),
		Differentiable: func(input int) bool { return isPart[input] },
	}.Of(inputs...)
}

func take[T kernel.Float](s Selection, c *Call) error {
	now, whole, err := selected[T](s, c, 0)
	if err == nil {
		dst := destination[T](&c.out, nil)
		kernel.Select(now, dst, whole, false)
		finish(&c.out, dst)
	}
	return err
}

func addParts[T kernel.Float](selections []Selection, c *Call) error {
	dst, input := destination[T](&c.out, nil), 0
	clear(dst)
	for _, s := range selections {
		now, part, err := selected[T](s, c, input)
		if err != nil {
			return err
		}
		kernel.Select(now, part, dst, true)
		input += 1 + len(s.Indexes)
	}
	finish(&c.out, dst)
	return nil
}

// selected returns an input's elements, and what s selects given the inputs that follow it.
func selected[T kernel.Float](s Selection, c *Call, input int) (kernel.Selection, []T, error) {
	now, err := s.Current(c.Values[input+1:][:len(s.Indexes)])
	if err != nil {
		return now, nil, err
	}
	elements, err := floatsOf[T](c, input)
	return now, elements, err
}
