package onnxops

import (
	"maps"
	"slices"
	"strings"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// A recurrent describes one kind of recurrent layer: RNN, GRU or LSTM. Only the forward direction
// is supported.
type recurrent struct {
	gates       int
	activations []string // the default activations, in lower case
	states      int      // 1 for the hidden state alone, and 2 with a cell state
}

var (
	rnn  = recurrent{gates: 1, activations: []string{"tanh"}, states: 1}
	gru  = recurrent{gates: 3, activations: []string{"sigmoid", "tanh"}, states: 1}
	lstm = recurrent{gates: 4, activations: []string{"sigmoid", "tanh", "tanh"}, states: 2}

	cellActivations = map[string]activation.Op{"sigmoid": activation.NewSigmoidOp(), "tanh": activation.NewTanhOp(), "relu": activation.NewReLUOp()}
)

// The indexes of a recurrent layer's inputs. Only an LSTM has the last two.
const (
	inputX = iota
	inputW
	inputR
	inputB
	inputLengths
	inputH
	inputC
	inputP
)

// schema returns the layer's schema. own has the attributes that only this kind of layer has.
func (r recurrent) schema(own attributes) *schema {
	defaults := attributes{
		"hidden_size": intAttr(0), "direction": stringAttr("forward"), "layout": intAttr(0), "clip": floatAttr(0),
		"activations": noTexts, "activation_alpha": noNumbers, "activation_beta": noNumbers, // No supported activation reads alpha or beta.
	}
	maps.Copy(defaults, own)
	names := []string{"X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"}
	if r.states == 1 {
		names = names[:inputH+1]
	}
	return &schema{
		names: names, optional: len(names) - inputB, typing: onFloats, maxOutputs: 1 + r.states, defaults: defaults, check: r.check,
		computeMany: byDtype(
			func(c call) ([]tensor.Tensor, error) { return runRecurrent[float32](r, c) },
			func(c call) ([]tensor.Tensor, error) { return runRecurrent[float64](r, c) }),
	}
}

// check refuses the options that are not supported.
func (r recurrent) check(a attributes, node *onnx.NodeProto) error {
	for _, name := range []string{"clip", "input_forget", "layout"} {
		if a.given(name) && (name == "clip" || a.integer(name) != 0) {
			return errors.Errorf("cannot run with %s", name)
		}
	}
	// An RNN may list two activations, as the specification's default does. The second is for the
	// reverse direction, and is ignored.
	switch hidden, names := a.integer("hidden_size"), r.activationsOf(a); {
	case len(node.GetInput()) > inputLengths && node.GetInput()[inputLengths] != "":
		return errors.New("cannot run with sequence_lens")
	case a.text("direction") != "forward":
		return errors.Errorf("direction is %q, want forward", a.text("direction"))
	case hidden < 1 || hidden > maxElements/8:
		return errors.Errorf("hidden_size is %d, want it to be given and from 1 to %d", hidden, maxElements/8)
	case len(names) != len(r.activations) && (r.gates > 1 || len(names) != 2):
		return errors.Errorf("got %d activations, want %d", len(names), len(r.activations))
	case slices.ContainsFunc(names, func(name string) bool { return cellActivations[name].IsZero() }):
		return errors.Errorf("the activations are %q, want Sigmoid, Tanh or Relu", a["activations"].GetStrings())
	default:
		return nil
	}
}

// activationsOf returns the names of a node's activations, in lower case.
func (r recurrent) activationsOf(a attributes) (names []string) {
	if !a.given("activations") {
		return r.activations
	}
	for _, name := range a["activations"].GetStrings() {
		names = append(names, strings.ToLower(string(name)))
	}
	return names
}

// checkShapes checks every input against the shape of X, which is (time, batch, features). The
// leading 1 in the other shapes is the number of directions.
func (r recurrent) checkShapes(c call) error {
	x, hidden := c.inputs[inputX].Shape(), c.integer("hidden_size")
	if len(x) != 3 {
		return errors.Errorf("X has shape %v, want three axes", x)
	}
	rows, state := r.gates*hidden, tensor.Shape{1, x[1], hidden}
	wanted := []tensor.Shape{inputX: x, inputW: {1, rows, x[2]}, inputR: {1, rows, hidden}, inputB: {1, 2 * rows}, inputH: state, inputC: state, inputP: {1, 3 * hidden}}
	for i, t := range c.inputs {
		if t != nil && !slices.Equal(t.Shape(), wanted[i]) {
			return errors.Errorf("%s has shape %v, want %v", c.inputName(i), t.Shape(), wanted[i])
		}
	}
	return checkSize([]int{x[0], x[1], rows})
}

// runRecurrent runs the layer over every time step. Its outputs are the hidden states of all the
// steps, the last hidden state and, for an LSTM, the last cell state.
func runRecurrent[T kernel.Float](r recurrent, c call) ([]tensor.Tensor, error) {
	if err := r.checkShapes(c); err != nil {
		return nil, err
	}
	x, hidden := c.inputs[inputX], c.integer("hidden_size")
	times, batch, features := x.Shape()[0], x.Shape()[1], x.Shape()[2]
	y := tensor.NewDense(x.Dtype(), tensor.Shape{times, 1, batch, hidden})
	outputs := []tensor.Tensor{y}
	s := cell[T]{features: features, hidden: hidden, w: elements[T](c.inputs[inputW]), r: elements[T](c.inputs[inputR]), bias: elements[T](c.inputs[inputB])}
	// A state starts as a copy of its initial value, or as zeros. It is updated in place, so its
	// tensor is also the output for the last state.
	newState := func(input int) []T {
		last := tensorOf(x.Dtype(), elements[T](c.inputs[input]), 1, batch, hidden)
		outputs = append(outputs, last)
		return operand.Memory[T](last)
	}
	if s.h = newState(inputH); r.states == 2 {
		s.c = newState(inputH + 1)
	}
	for _, name := range r.activationsOf(c.attributes) {
		s.activations = append(s.activations, cellActivations[name])
	}
	s.gates = make([]T, r.gates*len(s.h))

	xs := elements[T](x)
	for t := 0; t < times && batch > 0; t++ {
		s.x = xs[t*batch*features:][:batch*features]
		switch r.gates {
		case rnn.gates:
			s.rnn()
		case gru.gates:
			s.gru(c.integer("linear_before_reset") != 0)
		default:
			s.lstm(elements[T](c.inputs[inputP]))
		}
		copy(operand.Memory[T](y)[t*len(s.h):], s.h)
	}
	return outputs[:c.outputs], s.err
}
