package onnxops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/advancedclimatesystems/gonnx/ops"
	"github.com/advancedclimatesystems/gonnx/ops/opset13"
	"github.com/pkg/errors"
)

// gonnx knows only the first of these opsets. The last is the newest whose changes
// opset.go has been checked against.
const firstOpset, lastOpset = 13, 26

// Load parses an ONNX file of opset 13 to 26, checks it, and calls [Install].
//
// A model that it accepts gives ONNX Runtime's answer on every Run, or an error that names
// the node. Where the file alone shows that a node cannot run, the error comes from Load.
//
// gonnx's own operators follow opset 13, so a node that uses a later change to one of
// them is an error. One error lists every operator that cannot run. Weights must be
// in the file, and not in external data.
func Load(model []byte) (*gonnx.Model, error) {
	m, err := load(model)
	if err != nil {
		return nil, errors.WithMessage(err, "onnxops: Load")
	}
	Install(m)
	return m, nil
}

func load(file []byte) (*gonnx.Model, error) {
	if len(file) == 0 {
		return nil, errors.New("the file is empty")
	}
	model, err := gonnx.ModelProtoFromBytes(file)
	if err != nil {
		return nil, errors.WithMessage(err, "the file is truncated, or is not an ONNX model")
	}
	graph := model.GetGraph()
	if len(graph.GetOutput()) == 0 {
		return nil, errors.New("the model has no graph, or one without outputs; the file may be truncated")
	}
	if err := checkOpset(model.GetOpsetImport()); err != nil {
		return nil, err
	}
	if err := checkTensors(graph); err != nil {
		return nil, err
	}
	if err := checkInputs(model); err != nil {
		return nil, err
	}
	dropIdleCasts(graph)
	if err := checkOperators(graph); err != nil {
		return nil, err
	}
	if err := checkWiring(graph); err != nil {
		return nil, err
	}
	copyBareOutputs(graph)
	model.OpsetImport = []*onnx.OperatorSetIdProto{{Version: firstOpset}}
	return gonnx.NewModel(model)
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func checkOpset(imports []*onnx.OperatorSetIdProto) error {
	found := false
	for _, set := range imports {
		if version := set.GetVersion(); isStandard(set.GetDomain()) && (version < firstOpset || version > lastOpset) {
			return errors.Errorf("the model has opset %d, want %d to %d", version, firstOpset, lastOpset)
		}
		found = found || isStandard(set.GetDomain())
	}
	if !found {
		return errors.New("the model names no opset; the file may be truncated")
	}
	return nil
}

// checkOperators also takes out the attributes that opset 13 lacks, where they change nothing.
func checkOperators(graph *onnx.GraphProto) error {
	var unknown, faults []string
	constants := constantsOf(graph)
	for _, node := range graph.GetNode() {
		name, domain := node.GetOpType(), node.GetDomain()
		_, ours := schemas[name]
		_, missing := opset13.GetOperator(name)
		classical := (name == "LinearRegressor" || name == "Scaler") && domain == "ai.onnx.ml"
		var err error
		switch {
		case !isStandard(domain) && !classical:
			unknown = append(unknown, domain+"."+name)
		case !ours && missing != nil:
			unknown = append(unknown, name)
		default:
			err = checkNode(node, constants)
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", describe(name, node), err))
		}
	}
	slices.Sort(unknown)
	if len(unknown) > 0 {
		faults = slices.Insert(faults, 0, "gonnx cannot run "+strings.Join(slices.Compact(unknown), ", "))
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}

// checkNode reads the node as a run would, and counts its inputs and outputs.
func checkNode(node *onnx.NodeProto, c constants) error {
	if err := lower(node, c); err != nil {
		return err
	}
	var op interface {
		ops.Operator
		read(*onnx.NodeProto) error
	}
	name := node.GetOpType()
	if s, ours := schemas[name]; ours {
		op = newOperator(name, s, opset13.GetOperator)
	} else {
		theirs, err := opset13.GetOperator(name)
		if err != nil {
			return err
		}
		op = &guard{Operator: theirs, mend: mends[name], name: name}
	}
	if err := op.read(node); err != nil {
		return err
	}

	inputs, outputs := node.GetInput(), len(node.GetOutput())
	least, most := op.GetMinInputs(), op.GetMaxInputs()
	if name == "Concat" {
		least, most = max(len(inputs), 1), len(inputs)
	}
	mostOutputs := max(map[string]int{"Split": outputs, "RNN": 2, "GRU": 2, "LSTM": 3}[name], 1)
	switch {
	case len(inputs) < least || len(inputs) > most || slices.Contains(inputs[:least], ""):
		return errors.Errorf("its inputs are %q, want from %d to %d", inputs, least, most)
	case outputs < 1 || outputs > mostOutputs:
		return errors.Errorf("got %d outputs, want from 1 to %d", outputs, mostOutputs)
	case name == "Conv" && len(c[inputs[1]].GetDims()) > 4:
		return errors.Errorf("W has shape %v, want a convolution in one or two dimensions", c[inputs[1]].GetDims())
	default:
		return nil
	}
}

// copyBareOutputs gives a node to each output that is an input or a weight. gonnx would
// return nil for a missing input, and let the caller write over a weight.
func copyBareOutputs(graph *onnx.GraphProto) {
	for _, name := range graph.OutputNames() {
		if slices.Contains(graph.InputNames(), name) || slices.Contains(graph.ParamNames(), name) {
			graph.Node = append(graph.Node, &onnx.NodeProto{OpType: "Identity", Input: []string{name}, Output: []string{name}})
		}
	}
}

// checkWiring finds what gonnx would only find in a run, or return as a nil output.
func checkWiring(graph *onnx.GraphProto) error {
	made := map[string]bool{"": true}
	for _, name := range append(graph.InputNames(), graph.ParamNames()...) {
		made[name] = true
	}
	for _, node := range graph.GetNode() {
		for _, name := range node.GetInput() {
			if !made[name] {
				return errors.Errorf("%s reads %q, which nothing before it makes", describe(node.GetOpType(), node), name)
			}
		}
		for _, name := range node.GetOutput() {
			made[name] = true
		}
	}
	for _, name := range graph.OutputNames() {
		if name == "" || !made[name] {
			return errors.Errorf("nothing makes the output %q", name)
		}
	}
	return nil
}
