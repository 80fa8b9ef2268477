package onnxops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advancedclimatesystems/gonnx"
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// gonnx knows only the first of these opsets. The last is the newest that the schemas follow.
const firstOpset, lastOpset = 13, 26

// classicalDomain is that of LinearRegressor and Scaler.
const classicalDomain = "ai.onnx.ml"

// Load parses an ONNX file of opset 13 to 26, checks it, and calls [Install].
//
// A model that it accepts gives the answer of ONNX's specification on every Run, or an error that
// names the node. Where the file alone shows that a node cannot run, as for a dtype that its operator
// lacks, the error comes from Load. One error lists every operator that cannot run. Weights must be in
// the file, and not in external data.
func Load(model []byte) (*Model, error) {
	m, err := load(model)
	if err != nil {
		return nil, errors.WithMessage(err, "onnxops: Load")
	}
	Install(m)
	loaded := &Model{Model: m, inputs: m.InputNames(), shapes: m.InputShapes(), weights: map[string]bool{}}
	for _, name := range m.ParamNames() {
		loaded.weights[name] = true
	}
	return loaded, nil
}

// A Model is a gonnx model whose Run checks its inputs. Use [Load] to get one.
type Model struct {
	*gonnx.Model
	inputs  []string
	shapes  onnx.Shapes // of those inputs that declare one
	weights map[string]bool
}

// Run returns the model's outputs, by name. It does not change the inputs, and may be called from
// several goroutines at once.
//
// It returns an error that names the input for a nil tensor, for a shape or a dtype other than the
// model declares, and for a name that is not one of the model's inputs. A weight is not an input,
// so a run cannot replace it.
func (m *Model) Run(inputs gonnx.Tensors) (gonnx.Tensors, error) {
	for name, t := range inputs {
		dense, isDense := t.(*tensor.Dense)
		switch shape := m.shapes[name]; {
		case m.weights[name]:
			return nil, errors.Errorf("onnxops: Run: %q is a weight, and a run cannot replace it; export the model with it as an input that has no default value", name)
		case !slices.Contains(m.inputs, name):
			return nil, errors.Errorf("onnxops: Run: %q is not an input of the model, want one of %q", name, m.inputs)
		case t == nil || isDense && dense == nil:
			return nil, errors.Errorf("onnxops: Run: input %q is nil", name)
		case shape != nil && !slices.EqualFunc(shape, t.Shape(), lengthFits):
			return nil, errors.Errorf("onnxops: Run: input %q has shape %v, want %s", name, t.Shape(), formatShape(shape))
		}
	}
	return m.Model.Run(inputs)
}

// lengthFits reports whether an axis of length n matches what the model declares for that axis.
func lengthFits(declared onnx.Dim, n int) bool {
	return declared.IsDynamic || declared.Size == int64(n)
}

// formatShape prints a declared shape, such as "(any, 3)" for a batch of rows of 3.
func formatShape(shape onnx.Shape) string {
	lengths := make([]string, len(shape))
	for i, dim := range shape {
		lengths[i] = fmt.Sprint(dim.Size)
		if dim.IsDynamic {
			lengths[i] = "any"
		}
	}
	return "(" + strings.Join(lengths, ", ") + ")"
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
	if err := checkOpset(model); err != nil {
		return nil, err
	}
	if err := checkTensors(graph); err != nil {
		return nil, err
	}
	if err := checkInputs(model); err != nil {
		return nil, err
	}
	if err := checkOperators(graph); err != nil {
		return nil, err
	}
	if err := checkWiring(graph); err != nil {
		return nil, err
	}
	if err := checkGraphDtypes(graph); err != nil {
		return nil, err
	}
	copyBareOutputs(graph)
	model.OpsetImport = []*onnx.OperatorSetIdProto{{Version: firstOpset}}
	return gonnx.NewModel(model)
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// checkOpset ignores the version of a domain that no node is in.
func checkOpset(model *onnx.ModelProto) error {
	needed := slices.ContainsFunc(model.GetGraph().GetNode(), func(node *onnx.NodeProto) bool { return isStandard(node.GetDomain()) })
	found := !needed && len(model.GetOpsetImport()) > 0
	for _, set := range model.GetOpsetImport() {
		if !needed || !isStandard(set.GetDomain()) {
			continue
		}
		if version := set.GetVersion(); version < firstOpset || version > lastOpset {
			return errors.Errorf("the model has opset %d, want %d to %d; Python's onnx.version_converter can convert many models", version, firstOpset, lastOpset)
		}
		found = true
	}
	if !found {
		return errors.New("the model names no opset; the file may be truncated")
	}
	return nil
}

func checkOperators(graph *onnx.GraphProto) error {
	var unknown, faults []string
	weights := weightsOf(graph)
	for _, node := range graph.GetNode() {
		name, domain := node.GetOpType(), node.GetDomain()
		switch classical := (name == "LinearRegressor" || name == "Scaler") && domain == classicalDomain; {
		case !isStandard(domain) && !classical:
			unknown = append(unknown, domain+"."+name)
		case schemaOf(name) == nil:
			unknown = append(unknown, name)
		default:
			if err := checkNode(node, weights); err != nil {
				faults = append(faults, fmt.Sprintf("%s: %v", describe(name, node), err))
			}
		}
	}
	slices.Sort(unknown)
	if len(unknown) > 0 {
		faults = slices.Insert(faults, 0, "cannot run "+strings.Join(slices.Compact(unknown), ", "))
	}
	if len(faults) > 0 {
		return errors.New(strings.Join(faults, "; "))
	}
	return nil
}

// checkNode reads the node as a run would, and counts its inputs and outputs.
func checkNode(node *onnx.NodeProto, weights map[string]*onnx.TensorProto) error {
	s, inputs := newStep(schemaOf(node.GetOpType()), node), node.GetInput()
	switch least, most := s.leastInputs(), s.mostInputs(len(inputs)); {
	case s.err != nil:
		return s.err
	case len(inputs) < least || len(inputs) > most || slices.Contains(inputs[:least], ""):
		return errors.Errorf("its inputs are %q, want from %d to %d", inputs, least, most)
	case s.outputs == 0:
		return errors.New("it has no output")
	case node.GetOpType() == "Conv" && len(weights[inputs[1]].GetDims()) > 4:
		return errors.Errorf("W has shape %v, want a convolution in one or two dimensions", weights[inputs[1]].GetDims())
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
