package engine

import (
	"crypto/sha256"
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// This file has the ops that select some indexes of one axis, as slicing does, and their gradients.
//
// The gradient of a selection is padded with zeros to the size of the whole tensor. A recurrent network
// of T steps makes T selections from one tensor, so padding each gradient on its own would take time
// and memory in proportion to T². [Sum] avoids that by scattering all of them into one tensor.

// A Selection is some indexes of one axis of a tensor.
type Selection struct {
	Name    string   // identifies the selection, in hashes
	Indexes []*Value // inputs that say what is selected, if any; they have no gradient

	// Current returns what is selected in this run, given the tensors of the Indexes.
	Current func(indexes []G.Value) (kernel.Selection, error)
}

// Span returns the selection of count consecutive indexes, beginning at start.
func Span(axis kernel.Axis, start, count int) Selection {
	fixed := kernel.Selection{Axis: axis, Starts: []int{start}, Run: count}
	return Selection{Name: fmt.Sprint("Span", fixed), Current: func([]G.Value) (kernel.Selection, error) { return fixed, nil }}
}

// Take returns the selected elements of v.
func (v *Value) Take(s Selection, result Type) *Value {
	rule := func(at Site) []*Value {
		return []*Value{at.Upstream.Pad(s.withIndexes(at.Inputs[1:]), at.Inputs[0].Type)}
	}
	op := Custom{Name: s.Name, Result: result, Kernel: byDtype(s, take[float32], take[float64]), Rule: rule}
	return op.Of(append([]*Value{v}, s.Indexes...)...)
}

// Pad is the adjoint of Take. Its result holds v in the selected elements, and 0 in the others.
func (v *Value) Pad(s Selection, result Type) *Value {
	padded := scatter([]*Value{v}, []Selection{s}, result)
	if padded.Err == nil {
		padded.selection = &s
	}
	return padded
}

// Sum returns the sum of some values of one type, or nil if there are none. It merges the values that
// come from [Value.Pad] into a single op.
func Sum(values []*Value) (sum *Value) {
	var addends, parts []*Value
	var selections []Selection
	for _, v := range values {
		if v.selection == nil {
			addends = append(addends, v)
		} else {
			parts, selections = append(parts, v.Inputs[0]), append(selections, *v.selection)
		}
	}
	if parts != nil {
		addends = append(addends, scatter(parts, selections, values[0].Type))
	}
	for _, v := range addends {
		if sum != nil {
			v = sum.Add(v)
		}
		sum = v
	}
	return sum
}

// withIndexes returns a copy of s that takes its Indexes from the start of values.
func (s Selection) withIndexes(values []*Value) Selection {
	s.Indexes = values[:len(s.Indexes)]
	return s
}

// scatter returns what padding each part by its selection and adding up the results would give. The
// op's inputs are the first part, that part's Indexes, the second part, and so on.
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
			grads = append(grads, at.Upstream.Take(s.withIndexes(indexes), part.Type))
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
	now, from, err := selected[T](s, c, 0)
	if err == nil {
		dst := destination[T](&c.out, nil)
		kernel.Select(now, dst, from, false)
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

// selected returns what s selects in this run, and the elements of the given input. The Indexes of s
// are the inputs that follow that one.
func selected[T kernel.Float](s Selection, c *Call, input int) (kernel.Selection, []T, error) {
	now, err := s.Current(c.Values[input+1:][:len(s.Indexes)])
	if err != nil {
		return now, nil, err
	}
	elements, err := floatsOf[T](c, input)
	return now, elements, err
}
