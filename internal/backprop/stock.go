package backprop

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A stockOp is what is known of one of Gorgonia's op types.
type stockOp struct {
	name string // as users know it

	// An op has a rule, or selects some elements of its first input. One that has neither is
	// refused, and instead is the advice for that.
	rule    rule
	selects func(s site) selection
	instead string

	// flows says into which inputs a gradient flows, where DiffWRT is wrong or missing.
	flows []bool

	// fault says what is wrong with a node's value and what to write instead, or "".
	fault func(n *G.Node, children G.Nodes) string

	// trusted reports that a node's own SymDiff is right. If it is nil, it never is.
	trusted func(n *G.Node) bool

	// shares reports that a node's value may be the memory of its first child.
	shares func(n *G.Node, children G.Nodes) bool
}

func (o stockOp) differentiable() bool { return o.rule != nil || o.selects != nil }

// stock is the table, by the names of the types. Any other op of Gorgonia's is refused.
var stock map[string]stockOp

// wrongUnary names the stock functions whose own derivative is wrong on both machines.
var wrongUnary = []string{"log2", "invSqrt"}

// The rules refer to the table, which an initializer may not.
func init() {
	none, first, both := []bool{false}, []bool{true}, []bool{true, true}
	always := func(*G.Node, G.Nodes) bool { return true }
	sameSize := func(n *G.Node, children G.Nodes) bool { return size(n) == size(children[0]) }
	single := func(_ *G.Node, children G.Nodes) bool { return size(children[0]) == 1 }
	unless := func(wrong ...string) func(*G.Node) bool {
		return func(n *G.Node) bool { return !slices.Contains(wrong, symbol(n.Op())) }
	}
	isMatrix := func(n *G.Node) bool { return len(n.Shape()) == 2 }
	ofMatrices := func(n *G.Node) bool { return decode[productFields](n.Op()).Kind == matrixByMatrix }
	ofLowRank := func(n *G.Node) bool { return decode[reductionFields](n.Op()).Rank <= 2 }

	stock = map[string]stockOp{
		"elemUnaryOp": {name: "an elementwise function", rule: unaryRule, trusted: unless(wrongUnary...)},
		"elemBinOp":   {name: "arithmetic", rule: binaryRule, trusted: unless("^")},
		"minBetween":  {name: "MinBetween", rule: betweenRule, flows: both},
		"maxBetween":  {name: "MaxBetween", rule: betweenRule, flows: both},
		"dtConvOp":    {name: "ConvType", flows: none}, // it only converts to and from integers
		"dropoutOp":   {name: "Dropout", rule: dropoutRule, shares: always},
		"softmaxOp":   {name: "SoftMax", rule: softmaxRule},
		"sparsemaxOp": {name: "Sparsemax", rule: sparsemaxRule, fault: sparsemaxFault},

		"linAlgBinOp": {name: "Mul", rule: productRule, trusted: ofMatrices},
		"tensordotOp": {name: "Tensordot", rule: tensordotRule, fault: tensordotFault},

		"reshapeOp":   {name: "Reshape", rule: seedRule, shares: always, trusted: isMatrix},
		"repeatOp":    {name: "a broadcast", rule: repeatRule, shares: sameSize, trusted: isMatrix},
		"concatOp":    {name: "Concat", rule: concatRule, fault: concatFault, shares: sameSize},
		"sliceOp":     {name: "Slice", selects: sliceSelection, fault: sliceFault, shares: sameSize},
		"transposeOp": {name: "Transpose", rule: transposeRule},
		"byIndicesOp": {name: "ByIndices", selects: indexSelection, fault: byIndicesFault, shares: single},
		"sumOp":       {name: "Sum or Mean", rule: sumRule, fault: reductionFault, trusted: ofLowRank},
		"maxOp":       {name: "Max", rule: maxRule, fault: reductionFault},
		"sizeOp":      {name: "SizeOf", flows: none},

		"im2colOp":            {name: "Conv2d", rule: im2colRule, fault: im2colFault},
		"maxPoolOp":           {name: "MaxPool2D", rule: maxPoolRule, fault: maxPoolFault},
		"upsampleOp":          {name: "Upsample2D", rule: upsampleRule},
		"globalAveragePoolOp": {name: "GlobalAveragePool2D", rule: globalAverageRule, flows: first},

		"BatchNormOp": {name: "BatchNorm", rule: batchNormRule},
		"GroupNormOp": {name: "GroupNorm", rule: groupNormRule, fault: groupNormFault},
		"ctcLossOp":   {name: "CTCLoss", rule: ctcRule},

		"avgPoolOp":  {name: "AveragePool2D", instead: averageByHand, fault: averagePoolFault},
		"diagFlatOp": {name: "DiagFlat", instead: "multiply an identity matrix by a broadcast of the vector"},
		"atOp":       {name: "At", instead: "use Slice", fault: atFault},
		"readOp":     {name: "Read", flows: none},
		"yoloOp":     {name: "YOLOv3", instead: "use Slice, Exp and this package's Sigmoid"},
	}
}

var (
	gorgoniaPath = reflect.TypeOf(G.Node{}).PkgPath()
	ownPath      = reflect.TypeOf(fixedOp{}).PkgPath()

	// knownPackages are Gorgonia's, and those of this module that declare ops.
	knownPackages = []string{gorgoniaPath, ownPath, reflect.TypeOf(engine.Definition{}).PkgPath(), strings.TrimSuffix(ownPath, "/internal/backprop")}
)

func goType(op G.Op) reflect.Type { return reflect.Indirect(reflect.ValueOf(op)).Type() }

// stockName returns the name of op's type if it is one of Gorgonia's, or "".
func stockName(op G.Op) string {
	if op == nil || goType(op).PkgPath() != gorgoniaPath {
		return ""
	}
	return goType(op).Name()
}

// isForeign reports whether op is neither Gorgonia's nor this module's. One that embeds
// an op of ours is foreign, since it may have a SymDiff of its own.
func isForeign(op G.Op) bool { return !slices.Contains(knownPackages, goType(op).PkgPath()) }

// lookup returns what is known of op, if it is one of Gorgonia's.
func lookup(op G.Op) (known stockOp, isStock bool) {
	name := stockName(op)
	if name == "" {
		return known, false
	}
	known, listed := stock[name]
	if !listed {
		known = stockOp{name: op.String(), instead: "build each gradient but the last with InputGrad, and not with G.Grad"}
	}
	return known, true
}

// flows reports whether a gradient flows into each of an op's inputs. For an op that
// cannot be differentiated it does, so that the op is noticed.
func flows(op G.Op, inputs int) []bool {
	wrt := make([]bool, inputs)
	known, isStock := lookup(op)
	sd, differentiable := op.(G.SDOp)
	switch {
	case inputs == 0:
	case known.flows != nil:
		copy(wrt, known.flows)
	case differentiable && (!isStock || known.differentiable()):
		copy(wrt, sd.DiffWRT(inputs))
	default:
		for i := range wrt {
			wrt[i] = true
		}
	}
	return wrt
}

// passesGradient reports whether a gradient flows from n into any of its children.
func passesGradient(n *G.Node, children G.Nodes) bool {
	return slices.Contains(flows(n.Op(), len(children)), true)
}

func checkDifferentiable(op G.Op) error {
	known, isStock := lookup(op)
	_, differentiable := op.(G.SDOp)
	switch {
	case !isStock && !differentiable:
		return errors.Errorf("%v has no symbolic derivative; give it a SymDiff, or write it with Define", op)
	case isStock && !known.differentiable():
		return errors.Errorf("Gorgonia has no right derivative of %s; %s", known.name, known.instead)
	default:
		return nil
	}
}

// checkKnown refuses a stock op whose fields are not those that this package reads.
func checkKnown(op G.Op) error {
	if stockName(op) == "" {
		return nil
	}
	return checkFields(goType(op))
}

// checkValue refuses a node whose value Gorgonia gets wrong, or fails to compute.
func checkValue(n *G.Node, children G.Nodes) error {
	if err := checkKnown(n.Op()); err != nil {
		return err
	}
	for _, child := range children {
		if isFalseTensor(child) && !mendsFalseTensor(n.Op()) {
			return errors.Errorf("Gorgonia has no right value of Slice for shape %v: a slice of one element is a scalar, "+
				"though its node is not; Reshape it at once, or use Split", engine.Children(child)[0].Shape())
		}
	}
	known, _ := lookup(n.Op())
	if known.fault == nil {
		return nil
	}
	if fault := known.fault(n, children); fault != "" {
		return errors.Errorf("Gorgonia has no right value of %s for shape %v: %s", known.name, children[0].Shape(), fault)
	}
	return nil
}

// trusted reports whether G.Grad may go through n.
func trusted(n *G.Node, children G.Nodes) bool {
	known, isStock := lookup(n.Op())
	if !passesGradient(n, children) {
		return true
	}
	if !isStock {
		return !isForeign(n.Op())
	}
	return known.trusted != nil && known.trusted(n) && !isOdd(n) && !slices.ContainsFunc(children, isOdd)
}

// isOdd reports whether Gorgonia may mistake n: it mixes up single numbers of different
// ranks, and vectors with thin matrices.
func isOdd(n *G.Node) bool {
	return len(n.Shape()) != typeOf(n).dims || size(n) == 1 && len(n.Shape()) > 0
}

// sharedBy returns the children whose memory n's value may be. An op that the table lacks
// may return any of its inputs.
func sharedBy(n *G.Node, children G.Nodes) G.Nodes {
	if len(children) == 0 {
		return nil
	}
	known, listed := stock[stockName(n.Op())]
	switch {
	case known.shares != nil && known.shares(n, children):
		return children[:1]
	case isForeign(n.Op()), stockName(n.Op()) != "" && !listed:
		return children
	default:
		return nil
	}
}
