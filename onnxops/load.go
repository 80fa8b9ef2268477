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

// Load accepts this range of opsets, which the schemas follow. gonnx itself knows only firstOpset.
const firstOpset, lastOpset = 13, 26

// mlDomain is ONNX's domain for classical machine learning, which has LinearRegressor and Scaler.
const mlDomain = "ai.onnx.ml"

// Load parses the bytes of an ONNX file of opset 13 to 26, checks the model, and calls [Install].
// The weights must be in the file, and not in external data.
//
// If Load accepts a model, every Run gives the answer that ONNX specifies, or an error that names
// the node or the input at fault. If the file alone shows that a node cannot run, for example
// because its operator does not take its input's dtype, Load returns the error. One error lists all
// the operators that cannot run.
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

// load parses and checks a file, and returns a model that still has gonnx's operators. The later
// checks rely on the earlier ones, so their order matters.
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
	copyPassThroughOutputs(graph)
	// Tell gonnx that the model has firstOpset, because it refuses any later one. None of gonnx's own
	// operators will run, so the number has no other effect.
	model.OpsetImport = []*onnx.OperatorSetIdProto{{Version: firstOpset}}
	return gonnx.NewModel(model)
}

// isStandard reports whether a domain is ONNX's default one, which has two spellings.
func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// checkOpset checks the version of the standard domain. If no node is in that domain, any version
// will do, but the model must still import some opset.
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

// checkOperators returns one error that lists every unknown operator and every invalid node.
func checkOperators(graph *onnx.GraphProto) error {
	var unknown, problems []string
	weights := weightsOf(graph)
	for _, node := range graph.GetNode() {
		name, domain := node.GetOpType(), node.GetDomain()
		switch isML := (name == "LinearRegressor" || name == "Scaler") && domain == mlDomain; {
		case !isStandard(domain) && !isML:
			unknown = append(unknown, domain+"."+name)
		case schemaOf(name) == nil:
			unknown = append(unknown, name)
		default:
			if err := checkNode(node, weights); err != nil {
				problems = append(problems, fmt.Sprintf("%s: %v", describe(name, node), err))
			}
		}
	}
	slices.Sort(unknown)
	if len(unknown) > 0 {
		problems = slices.Insert(problems, 0, "cannot run "+strings.Join(slices.Compact(unknown), ", "))
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}

// checkNode checks a node's attributes, as a run would, and the numbers of its inputs and outputs.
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

// copyPassThroughOutputs adds an Identity node for each output of the graph that is itself an input
// or a weight. Without that copy, gonnx would hand the caller the weight's own memory, and would
// return nil and no error for an input that is missing.
func copyPassThroughOutputs(graph *onnx.GraphProto) {
	for _, name := range graph.OutputNames() {
		if slices.Contains(graph.InputNames(), name) || slices.Contains(graph.ParamNames(), name) {
			graph.Node = append(graph.Node, &onnx.NodeProto{OpType: "Identity", Input: []string{name}, Output: []string{name}})
		}
	}
}

// checkWiring checks that every value is produced before a node reads it, and that every output of
// the graph is produced. gonnx would report the first mistake only in a run, and for the second
// would return a nil output.
func checkWiring(graph *onnx.GraphProto) error {
	made := map[string]bool{"": true} // The empty name stands for an omitted input.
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
