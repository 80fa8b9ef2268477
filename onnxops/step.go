package onnxops

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A step is a node, with all the work on it that no run need repeat.
type step struct {
	*schema
	attributes
	err     error // in the attributes
	op      activation.Op
	outputs int
	sources []source // of the inputs, where the graph is known

	lastClip atomic.Pointer[clipOp]

	// folds says that the inputs are fixed, so the first run's results serve all.
	folds   bool
	fold    sync.Once
	results []tensor.Tensor
	failure error
}

// A source is what the graph tells of a value.
type source struct {
	name  string
	dtype tensor.Dtype // for an input of the model that declares one
	fixed *fixedValue  // for a weight, or what is made of weights alone
}

// A fixedValue remembers whether its elements are finite.
type fixedValue struct {
	once   sync.Once
	finite bool
}

// plan returns a step for each node that this package runs.
func plan(graph *onnx.GraphProto, previous getter) map[*onnx.NodeProto]*step {
	steps, sources, handedOut := map[*onnx.NodeProto]*step{}, map[string]source{}, handedOutBy(graph, previous)
	for _, in := range graph.GetInput() {
		sources[in.GetName()] = source{name: in.GetName(), dtype: dtypeOf(in.GetType().GetTensorType().GetElemType())}
	}
	for _, weight := range graph.GetInitializer() {
		sources[weight.GetName()] = source{fixed: new(fixedValue)}
	}
	for _, node := range graph.GetNode() {
		var s *step
		if previous.yields(node.GetOpType()) {
			s = newStep(schemaOf(node.GetOpType()), node)
			s.folds = !slices.ContainsFunc(node.GetOutput(), func(name string) bool { return handedOut[name] })
			for _, name := range node.GetInput() {
				s.sources, s.folds = append(s.sources, sources[name]), s.folds && (name == "" || sources[name].fixed != nil)
			}
			steps[node] = s
		}
		for _, name := range node.GetOutput() {
			if delete(sources, name); s != nil && s.folds {
				sources[name] = source{fixed: new(fixedValue)}
			}
		}
	}
	return steps
}

// handedOutBy returns the values that the user may change, which must be new in each run.
func handedOutBy(graph *onnx.GraphProto, previous getter) map[string]bool {
	names := map[string]bool{}
	for _, out := range graph.GetOutput() {
		names[out.GetName()] = true
	}
	for _, node := range graph.GetNode() {
		for _, name := range node.GetInput() {
			names[name] = names[name] || !previous.yields(node.GetOpType())
		}
	}
	return names
}

func newStep(of *schema, node *onnx.NodeProto) *step {
	s := &step{schema: of, outputs: len(node.GetOutput())}
	s.attributes, s.err = of.defaults.with(node.GetAttribute())
	switch {
	case s.err != nil:
	case s.outputs > of.mostOutputs(s.outputs):
		s.err = errors.Errorf("got %d outputs, want at most %d", s.outputs, of.mostOutputs(s.outputs))
	case of.check != nil:
		s.err = of.check(s.attributes, node)
	}
	if s.err == nil && of.activation != nil {
		s.op = of.activation(s.attributes)
		if of.defaults["axis"] == nil { // only the input can tell a bad axis
			s.err = activation.Map(s.op, []float32{0}, []float32{0}) // an op reports a bad parameter on its first use
		}
	}
	return s
}

// A call is one run of a step.
type call struct {
	*step
	inputs []*tensor.Dense // nil for one that is left out
}

func (s *step) callOn(inputs []tensor.Tensor) (call, error) {
	c := call{step: s, inputs: make([]*tensor.Dense, s.mostInputs(len(inputs)))}
	if len(inputs) > len(c.inputs) {
		return c, errors.Errorf("got %d inputs, want at most %d", len(inputs), len(c.inputs))
	}
	for i := range c.inputs {
		var given tensor.Tensor
		if i < len(inputs) {
			given = inputs[i]
		}
		if given == nil && i >= s.leastInputs() && !s.variadic {
			continue
		}
		dense, isDense := given.(*tensor.Dense)
		switch c.inputs[i] = dense; {
		case given == nil || isDense && dense == nil:
			return c, errors.Errorf("input %s is missing", s.inputName(i))
		case !isDense:
			return c, errors.Errorf("input %s is a %T, want a *tensor.Dense", s.inputName(i), given)
		case dense.Dtype() == tensor.String || len(dense.Mask()) > 0:
			return c, errors.Errorf("input %s is masked or holds strings, want plain numbers", s.inputName(i))
		case i < len(s.sources) && s.sources[i].dtype.Type != nil && s.sources[i].dtype != dense.Dtype():
			return c, errors.Errorf("the model's input %q has dtype %v, want %v", s.sources[i].name, dense.Dtype(), s.sources[i].dtype)
		case checkSize(dense.Shape()) != nil:
			return c, errors.Errorf("input %s has shape %v, want at most %d elements", s.inputName(i), dense.Shape(), maxElements)
		}
	}
	return c, nil
}

// checkDtypes reports an input whose dtype the operator lacks.
func (c call) checkDtypes() error {
	var buffer [8]tensor.Dtype
	dtypes := buffer[:0]
	for _, in := range c.inputs {
		dtypes = append(dtypes, tensor.Dtype{})
		if in != nil {
			dtypes[len(dtypes)-1] = in.Dtype()
		}
	}
	return c.schema.checkDtypes(dtypes)
}

func (c call) run() ([]tensor.Tensor, error) {
	if !c.folds {
		return c.computeAll()
	}
	c.fold.Do(func() { c.results, c.failure = c.computeAll() })
	return c.results, c.failure
}

func (c call) computeAll() ([]tensor.Tensor, error) {
	if c.several != nil {
		return c.several(c)
	}
	y, err := c.compute(c)
	if err != nil {
		return nil, err
	}
	return []tensor.Tensor{y}, nil
}

func (c call) isFixed(i int) bool { return i < len(c.sources) && c.sources[i].fixed != nil }

// finite reports whether an input of floats has neither an infinity nor a NaN.
func (c call) finite(i int) bool {
	if !c.isFixed(i) {
		return allFinite(c.inputs[i])
	}
	v := c.sources[i].fixed
	v.once.Do(func() { v.finite = allFinite(c.inputs[i]) })
	return v.finite
}
