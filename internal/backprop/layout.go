package backprop

import (
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file keeps views, such as a transposed matrix or some of its columns, away from code that would misread
// them. Most stock ops ignore strides, some permute their input's data, and some panic. Gorgonia's solvers
// trust a tensor's layout flags, which are wrong for some views. So stock ops, third-party ops and solvers
// get only the layouts that a test has checked them on.
//
// A plain tensor (see [isPlain]) suits them all. If an op would misread an input, an ordinary run gives the ops a
// row-major copy of it, and any other kind of run returns an error. A weight that a solver would misread is
// always an error, because the solver must update the original.

// An input records what the readers of an input node, or of a constant, require of its value's layout.
type input struct {
	node     *G.Node
	isWeight bool // the subgraph computes its gradient, for a solver

	// These name an op that reads the input, for errors. They are "" if there is no such op.
	denseReader    string // an op that needs a dense tensor: a stock op, or one of ours
	rowMajorReader string // an op that may ignore strides: a stock or a third-party op

	// onlyMul is set if all the ops that may ignore strides are a stock Mul of a matrix by a matrix or a vector.
	// Such a Mul reads a transposed matrix correctly.
	onlyMul bool

	// Only an ordinary run uses these.
	original   G.Value // the user's value, while a copy is bound in its place
	copyMemory []byte  // the memory of that copy, until the run ends
}

// inputsOf returns a record for each input node of f, for the hooks to check in each run. It checks the
// constants at once and leaves them out, since their values cannot change.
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

// addReader records that op reads the input.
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
		in.denseReader = name
	}
	if isOurs(op) {
		return
	}
	isMul := stockName(op) == "linAlgBinOp" && decode[productFields](op).Kind <= matrixByVector
	if in.rowMajorReader == "" || !isMul { // an error should name a Mul only if no other op is to blame
		in.rowMajorReader = name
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
		if in.denseReader == "" { // a third-party op may be made for such tensors
			return nil
		}
		return errors.Errorf("the value of %s is sparse, masked or not in the CPU's memory, or its strides do not fit its data, "+
			"and %s cannot read it; give it a dense tensor without a mask", nameOf(in.node), in.denseReader)
	case in.isWeight && !solversTake(t):
		return weightLayoutError(in.node)
	case in.needsCopy(t):
		return errors.Errorf("the value of %s is not a plain row-major tensor, and %s would misread it; %s", nameOf(in.node), in.rowMajorReader, copyAdvice)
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

// isPlain reports whether t is contiguous and row-major, and its layout flags say so too. A range of a
// matrix's rows is plain, and so is any empty tensor.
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

// fillsItsMemory reports whether t has no mask, and its memory has room for exactly its elements.
func fillsItsMemory(t *tensor.Dense) bool {
	return len(t.Raw) == kernel.Size(t.Shape())*int(t.Dtype().Size()) && !t.IsMasked()
}

// isTransposed reports whether t is a whole tensor, not a slice of one, that was transposed by its method T.
// T only permutes the strides. The method Transpose may then have moved the data, which makes t row-major.
func isTransposed(t *tensor.Dense) bool {
	return fillsItsMemory(t) && t.DataOrder() == tensor.Transposed && !t.IsView() && (t.IsMaterializable() || operand.IsRowMajor(t))
}

// isReadable reports whether t's strides alone say where its elements are.
func isReadable(t *tensor.Dense) bool {
	return !t.IsMasked() && t.IsNativelyAccessible() && operand.ViewOf(t).Fits()
}

// solversTake reports whether all of Gorgonia's solvers are known to update a weight of t's layout correctly.
func solversTake(t *tensor.Dense) bool { return isPlain(t) || isTransposed(t) }

// needsCopy reports whether one of the input's readers may misread t, which is not plain.
func (in *input) needsCopy(t *tensor.Dense) bool {
	mulTakesIt := t.Dims() == 2 && isTransposed(t) && !operand.IsRowMajor(t)
	return in.rowMajorReader != "" && (!in.onlyMul || !mulTakesIt)
}

// bindCopies binds a row-major copy to each input that needs one, for the machine to load.
func bindCopies(inputs []*input) {
	// If an input has no value, the machine will fail before checkInputs can restore the user's tensors.
	// In that case, replace none of them.
	allBound := !slices.ContainsFunc(inputs, func(in *input) bool { return in.node.Value() == nil })
	for _, in := range inputs {
		in.copyMemory = nil // a run that failed may have left one
		if allBound {
			in.bindCopy()
		}
	}
}

// bindCopy binds a row-major copy in place of the input's value, if an op needs one. It skips a value that
// cannot be copied, and a weight that a solver would misread. [input.check] refuses those later.
func (in *input) bindCopy() {
	t, isDense := in.node.Value().(*tensor.Dense)
	if !isDense || isPlain(t) || !in.needsCopy(t) || !isReadable(t) || t.Dtype() == tensor.String || in.isWeight && !solversTake(t) {
		return
	}
	if rowMajor := operand.ViewOf(t).Copy(); G.Let(in.node, rowMajor) == nil {
		in.original, in.copyMemory = t, rowMajor.Raw
	}
}

// bindOriginal undoes bindCopy. The machine has loaded the copy by then, so the ops still read the copy.
func (in *input) bindOriginal() {
	if in.original != nil {
		_ = G.Let(in.node, in.original) // it cannot fail, since the copy has the same shape and dtype
		in.original = nil
	}
}
