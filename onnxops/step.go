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

// A step is one node of the graph, prepared so that no run has to parse it again. All runs of a
// model use the same steps, possibly at the same time.
type step struct {
	*schema
	attributes
	err     error         // what is wrong with the node's attributes or outputs, if anything
	op      activation.Op // the op that the schema's activation function made, if it has one
	outputs int           // how many outputs the node has
	sources []source      // one for each input, or nil if the node is not in a known graph

	// lastClip caches the op of a Clip node between runs.
	lastClip atomic.Pointer[clipOp]

	// folds says that the node is constant-folded: its inputs are the same in every run, so it is
	// computed in the first run, and later runs reuse the fields results and failure.
	folds   bool
	fold    sync.Once
	results []tensor.Tensor
	failure error
}

// A source is what the graph tells about a value that a node reads.
type source struct {
	name  string       // set for an input of the model
	dtype tensor.Dtype // set for an input of the model that declares its dtype
	fixed *fixedValue  // set for a weight, and for the output of a constant-folded node
}

// A fixedValue stands for a value that is the same in every run. It caches whether all the elements
// are finite, so that a large weight is scanned only once.
type fixedValue struct {
	once   sync.Once
	finite bool
}

// plan returns a step for each node that runs on this package's operators. It decides which of them
// are constant-folded: those that read only fixed values, and none of whose outputs escapes.
func plan(graph *onnx.GraphProto, previous getter) map[*onnx.NodeProto]*step {
	steps, sources, escapes := map[*onnx.NodeProto]*step{}, map[string]source{}, escapingValues(graph, previous)
	for _, in := range graph.GetInput() {
		sources[in.GetName()] = source{name: in.GetName(), dtype: dtypeOf(in.GetType().GetTensorType().GetElemType())}
	}
	for _, weight := range graph.GetInitializer() {
		sources[weight.GetName()] = source{fixed: new(fixedValue)}
	}
	for _, node := range graph.GetNode() {
		var s *step
		if previous.usesOurs(node.GetOpType()) {
			s = newStep(schemaOf(node.GetOpType()), node)
			s.folds = !slices.ContainsFunc(node.GetOutput(), func(name string) bool { return escapes[name] })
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

// escapingValues returns the names of the values that code outside this package gets to see: the
// graph's outputs, and the inputs of the user's operators. That code may overwrite them, so each
// run must compute them anew.
func escapingValues(graph *onnx.GraphProto, previous getter) map[string]bool {
	names := map[string]bool{}
	for _, out := range graph.GetOutput() {
		names[out.GetName()] = true
	}
	for _, node := range graph.GetNode() {
		for _, name := range node.GetInput() {
			names[name] = names[name] || !previous.usesOurs(node.GetOpType())
		}
	}
	return names
}

// newStep parses a node's attributes by its schema. Any error is kept in the step's err.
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
		// An op reports a bad parameter on its first use, so try it on one number. An op with an
		// axis is left out, because whether the axis is valid depends on the real input.
		if of.defaults["axis"] == nil {
			s.err = activation.Map(s.op, []float32{0}, []float32{0})
		}
	}
	return s
}

// A call is a step together with the input tensors of one run.
type call struct {
	*step
	inputs []*tensor.Dense // one for each input of the schema, with nil for an omitted one
}

// callOn returns the call of s on some inputs. It checks that each required input is there, is a
// dense tensor of an acceptable size, and has the dtype that the model declares for it.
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

// checkDtypes returns an error if the operator does not take the dtypes of the inputs.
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

// run returns the node's outputs. A constant-folded node computes them only once.
func (c call) run() ([]tensor.Tensor, error) {
	if !c.folds {
		return c.computeAll()
	}
	c.fold.Do(func() { c.results, c.failure = c.computeAll() })
	return c.results, c.failure
}

func (c call) computeAll() ([]tensor.Tensor, error) {
	if c.computeMany != nil {
		return c.computeMany(c)
	}
	y, err := c.compute(c)
	if err != nil {
		return nil, err
	}
	return []tensor.Tensor{y}, nil
}

// isFixed reports whether input i is the same in every run.
func (c call) isFixed(i int) bool { return i < len(c.sources) && c.sources[i].fixed != nil }

// finite reports whether input i, which holds floats, has neither an infinity nor a NaN.
func (c call) finite(i int) bool {
	if !c.isFixed(i) {
		return allFinite(c.inputs[i])
	}
	v := c.sources[i].fixed
	v.once.Do(func() { v.finite = allFinite(c.inputs[i]) })
	return v.finite
}
