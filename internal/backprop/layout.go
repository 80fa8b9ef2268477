package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file keeps views away from the code that would misread them. Most stock ops ignore strides, some permute
// their input's data, and some panic. Gorgonia's solvers go by flags that are wrong for some views. So ops of
// other packages, and solvers, get only the layouts that a test has checked them on.

// An input is an input node or a constant, with what a subgraph asks of its layout.
type input struct {
	node     *G.Node
	isWeight bool // the subgraph computes its gradient, for a solver

	// These name an op that reads the input, for errors. They are "" if there is no such op.
	knownReader  string // a stock op or one of ours, which all need a dense tensor
	layoutReader string // a stock or a third-party op, which may ignore strides

	onlyMul bool // every such layoutReader is a Mul that takes a transposed matrix

	// Only an ordinary run uses these.
	original G.Value // the user's value, while a copy is bound in its place
	copied   []byte  // the memory of that copy, until the run ends
}

// inputsOf returns the input nodes of f. It checks the constants at once, since their values cannot change.
func inputsOf(f *forwardGraph) (variables []*input, err error) {
	var all []*input
	byNode := map[*G.Node]*input{}
	for _, n := range f.nodes {
		if isGiven(n) {
			byNode[n] = &input{node: n, onlyMul: true}
			all = append(all, byNode[n])
		}
		for _, child := range f.children[n] {
			if in := byNode[child]; in != nil {
				in.addReader(n.Op())
			}
		}
		for _, weight := range weightsOf(n) {
			if in := byNode[weight]; in != nil {
				in.isWeight = true
			}
		}
	}
	for _, in := range all {
		if in.node.Op() == nil {
			variables = append(variables, in)
		} else if err := in.check(in.node.Value()); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

func (in *input) addReader(op G.Op) {
	if stockName(op) == "sizeOp" { // it reads only the shape
		return
	}
	name := op.String()
	known, isStock := lookup(op)
	if isStock {
		name = known.name
	}
	if isStock || isOurs(op) {
		in.knownReader = name
	}
	if isOurs(op) {
		return
	}
	isMul := stockName(op) == "linAlgBinOp" && decode[productFields](op).Kind <= matrixByVector
	if in.layoutReader == "" || !isMul {
		in.layoutReader = name
	}
	in.onlyMul = in.onlyMul && isMul
}

// copyAdvice is the remedy for a view.
const copyAdvice = "give it a copy, such as activation.NewIdentityOp().Do makes"

// check refuses a value that an op or a solver might misread.
func (in *input) check(v G.Value) error {
	if _, isTensor := v.(tensor.Tensor); !isTensor {
		return nil
	}
	switch t, isDense := v.(*tensor.Dense); {
	case isDense && isPlain(t):
		return nil
	case !isDense || !isReadable(t):
		if in.knownReader == "" { // a third-party op may be made for such tensors
			return nil
		}
		return errors.Errorf("the value of %s is sparse, masked or not in the CPU's memory, or its strides do not fit its data, "+
			"and %s cannot read it; give it a dense tensor without a mask", nameOf(in.node), in.knownReader)
	case in.isWeight && !solversTake(t):
		return weightLayoutError(in.node)
	case in.needsCopy(t):
		return errors.Errorf("the value of %s is not a plain row-major tensor, and %s would misread it; %s", nameOf(in.node), in.layoutReader, copyAdvice)
	default:
		return nil
	}
}

// checkWeightLayout refuses a weight whose present value the solvers would misread.
func checkWeightLayout(weight *G.Node) error {
	if t, isDense := weight.Value().(*tensor.Dense); isDense && !solversTake(t) {
		return weightLayoutError(weight)
	}
	return nil
}

func weightLayoutError(weight *G.Node) error {
	return errors.Errorf("the value of %s is a view that Gorgonia's solvers may update wrongly; %s, or use InputGrad if no solver updates it",
		nameOf(weight), copyAdvice)
}

// isPlain reports whether t is contiguous and row-major, and its flags agree. A range of rows is plain.
func isPlain(t *tensor.Dense) bool {
	shape, strides, size := t.Shape(), t.Strides(), 1
	if len(strides) != len(shape) {
		return slices.Contains(shape, 0)
	}
	for axis := len(shape) - 1; axis >= 0; axis-- {
		if strides[axis] != size { // some ops also read the strides of axes of length 1
			return slices.Contains(shape, 0)
		}
		size *= shape[axis]
	}
	return size == 0 || fillsItsMemory(t) && t.DataOrder() == 0 && !t.RequiresIterator()
}

func fillsItsMemory(t *tensor.Dense) bool {
	return len(t.Raw) == kernel.Size(t.Shape())*int(t.Dtype().Size()) && !t.IsMasked()
}

// isTransposed reports whether t is what T, and perhaps then Transpose, has left of a whole tensor.
func isTransposed(t *tensor.Dense) bool {
	return fillsItsMemory(t) && t.DataOrder() == tensor.Transposed && !t.IsView() && (t.IsMaterializable() || operand.IsRowMajor(t))
}

// isReadable reports whether t's strides alone say where its elements are.
func isReadable(t *tensor.Dense) bool {
	return !t.IsMasked() && t.IsNativelyAccessible() && operand.ViewOf(t).Fits()
}

// solversTake reports whether a test has seen each of Gorgonia's solvers update a weight of t's layout correctly.
func solversTake(t *tensor.Dense) bool { return isPlain(t) || isTransposed(t) }

// needsCopy reports whether one of the input's readers may misread t, which is not plain.
func (in *input) needsCopy(t *tensor.Dense) bool {
	mulTakesIt := t.Dims() == 2 && isTransposed(t) && !operand.IsRowMajor(t)
	return in.layoutReader != "" && (!in.onlyMul || !mulTakesIt)
}

// bindCopies binds a row-major copy to each input that needs one, for the machine to load.
func bindCopies(inputs []*input) {
	// An input without a value stops the machine before the originals could be bound again.
	allBound := !slices.ContainsFunc(inputs, func(in *input) bool { return in.node.Value() == nil })
	for _, in := range inputs {
		in.copied = nil // a run that failed may have left one
		if allBound {
			in.bindCopy()
		}
	}
}

// bindCopy leaves alone a value that cannot be copied, and a weight that must be refused.
func (in *input) bindCopy() {
	t, isDense := in.node.Value().(*tensor.Dense)
	if !isDense || isPlain(t) || !in.needsCopy(t) || !isReadable(t) || t.Dtype() == tensor.String || in.isWeight && !solversTake(t) {
		return
	}
	if rowMajor := operand.ViewOf(t).Copy(); G.Let(in.node, rowMajor) == nil {
		in.original, in.copied = t, rowMajor.Raw
	}
}

func (in *input) bindOriginal() {
	if in.original != nil {
		_ = G.Let(in.node, in.original) // it cannot fail, since the copy has the same shape and dtype
		in.original = nil
	}
}
