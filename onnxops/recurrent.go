package onnxops

import (
	"slices"
	"strings"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// A recurrent is one of gonnx's RNN, GRU and LSTM.
type recurrent struct {
	gates, activations int
}

// The places of the inputs. Only an LSTM has the last two.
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

func (r recurrent) mend() mend { return mend{adapt: r.adapt, around: r.around} }

// adapt gives gonnx the names that it knows for the outputs and the activations.
func (r recurrent) adapt(node *onnx.NodeProto) (*onnx.NodeProto, error) {
	adapted := &onnx.NodeProto{Output: []string{"Y", "Y_h", "Y_c"}}
	hidden := attribute(node, "hidden_size").GetI()
	switch {
	case len(node.GetInput()) > inputLengths && node.GetInput()[inputLengths] != "":
		return nil, errors.New("gonnx has no sequence_lens")
	case hidden < 1 || hidden > maxElements:
		return nil, errors.Errorf("hidden_size is %d, want it to be given and positive", hidden)
	}
	for _, a := range node.GetAttribute() {
		switch name := a.GetName(); {
		case name == "clip", (name == "input_forget" || name == "layout") && a.GetI() != 0:
			return nil, errors.Errorf("gonnx has no %s", name)
		case name == "direction" && string(a.GetS()) != "forward":
			return nil, errors.Errorf("gonnx has no direction %q, only forward", a.GetS())
		case name == "layout":
			continue
		case name == "hidden_size":
			a = &onnx.AttributeProto{Name: name, I: max(hidden, 2)} // as around pads it
		case name == "activations":
			lower, err := r.activationsOf(a)
			if err != nil {
				return nil, err
			}
			a = &onnx.AttributeProto{Name: name, Strings: lower}
		}
		adapted.Attribute = append(adapted.Attribute, a)
	}
	return adapted, nil
}

func (r recurrent) activationsOf(a *onnx.AttributeProto) (lower [][]byte, err error) {
	// The specification's default for an RNN has two names, of which the second is for the other direction.
	if count := len(a.GetStrings()); count != r.activations && (r.gates > 1 || count != 2) {
		return nil, errors.Errorf("got %d activations, want %d", count, r.activations)
	}
	for _, given := range a.GetStrings() {
		name := strings.ToLower(string(given))
		if !slices.Contains([]string{"sigmoid", "tanh", "relu"}, name) {
			return nil, errors.Errorf("gonnx has no activation %q, only Sigmoid, Tanh and Relu", given)
		}
		lower = append(lower, []byte(name))
	}
	return lower, nil
}

// around pads the batch, the features and the hidden units to a length of 2 with zeros,
// which change no other result. gonnx's slices drop an axis of length 1.
func (r recurrent) around(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	x := inputs[inputX].Shape()
	if len(x) != 3 {
		return nil, errors.Errorf("X has shape %v, want three axes", x)
	}
	time, batch, features, hidden := x[0], x[1], x[2], int(attribute(node, "hidden_size").GetI())
	padded := make([]tensor.Tensor, len(inputs))
	for i, in := range map[int]struct {
		name   string
		blocks int   // that lie one after another
		block  []int // the shape of each
		shape  []int
	}{
		inputX: {name: "X", blocks: time, block: []int{batch, features}, shape: x},
		inputW: {name: "W", blocks: r.gates, block: []int{hidden, features}, shape: []int{1, r.gates * hidden, features}},
		inputR: {name: "R", blocks: r.gates, block: []int{hidden, hidden}, shape: []int{1, r.gates * hidden, hidden}},
		inputB: {name: "B", blocks: 2 * r.gates, block: []int{hidden}, shape: []int{1, 2 * r.gates * hidden}},
		inputH: {name: "initial_h", blocks: 1, block: []int{batch, hidden}, shape: []int{1, batch, hidden}},
		inputC: {name: "initial_c", blocks: 1, block: []int{batch, hidden}, shape: []int{1, batch, hidden}},
		inputP: {name: "P", blocks: 3, block: []int{hidden}, shape: []int{1, 3 * hidden}},
	} {
		switch {
		case i >= len(inputs) || inputs[i] == nil:
			continue
		case inputs[i].Dtype() != tensor.Float32:
			return nil, errors.Errorf("%s has dtype %v, want float32", in.name, inputs[i].Dtype())
		case !slices.Equal(inputs[i].Shape(), in.shape):
			return nil, errors.Errorf("%s has shape %v, want %v", in.name, inputs[i].Shape(), tensor.Shape(in.shape))
		}
		wide := padBlocks(inputs[i], in.blocks, in.block)
		shape := wide.Shape()
		if i == inputX {
			padded[i] = wide
		} else {
			padded[i] = stridedOf(wide).reshaped(append([]int{1, shape[0] * shape[1]}, shape[2:]...)...)
		}
	}

	outputs, err := gonnx(padded...)
	if err != nil {
		return nil, err
	}
	if len(node.GetOutput()) > len(outputs) {
		return nil, errors.Errorf("got %d outputs, want at most %d", len(node.GetOutput()), len(outputs))
	}
	for i, y := range outputs {
		last := len(y.Shape()) - 1
		outputs[i] = stridedOf(y).part(last-1, 0, batch, 1).part(last, 0, hidden, 1).dense()
	}
	return outputs[:len(node.GetOutput())], nil
}

// padBlocks returns t as some blocks, in each of which every axis is at least 2 long.
func padBlocks(t tensor.Tensor, blocks int, block []int) *tensor.Dense {
	shape := []int{blocks}
	for _, n := range block {
		shape = append(shape, max(n, 2))
	}
	result := tensor.NewDense(t.Dtype(), shape)
	inside := stridedOf(result)
	for axis, n := range block {
		inside = inside.part(1+axis, 0, n, 1)
	}
	inside.fill(plain(t))
	return result
}
