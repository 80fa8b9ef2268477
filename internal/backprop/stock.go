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
	name   string       // as users know it
	fields reflect.Type // the struct that is decoded from it, if any

	// An op without a rule is refused, and instead is the advice for that.
	rule    engine.Rule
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

// stock is the table, by the names of the types. Any other op of Gorgonia's is refused.
var stock map[string]stockOp

// wrongUnary names the stock functions whose own derivative is wrong on both machines.
var wrongUnary = []string{"log2", "invSqrt"}

// The rules refer to the table, which an initializer may not.
func init() {
	none, first, two := []bool{false}, []bool{true}, []bool{true, true}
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
		"minBetween":  {name: "MinBetween", rule: betweenRule, flows: two},
		"maxBetween":  {name: "MaxBetween", rule: betweenRule, flows: two},
		"dtConvOp":    {name: "ConvType", flows: none}, // it only converts to and from integers
		"dropoutOp":   {name: "Dropout", fields: structOf[dropoutFields](), rule: dropoutRule, shares: always},
		"softmaxOp":   {name: "SoftMax", fields: structOf[softmaxFields](), fault: softmaxFault},
		"sparsemaxOp": {name: "Sparsemax", fields: structOf[axisFields](), rule: sparsemaxRule, fault: sparsemaxFault},

		"linAlgBinOp": {name: "Mul", fields: structOf[productFields](), rule: productRule, trusted: ofMatrices},
		"tensordotOp": {name: "Tensordot", fields: structOf[tensordotFields](), rule: tensordotRule, fault: tensordotFault},

		"reshapeOp":   {name: "Reshape", rule: engine.IdentityRule, shares: always, trusted: isMatrix},
		"repeatOp":    {name: "a broadcast", fields: structOf[repeatFields](), rule: repeatRule, fault: repeatFault, shares: sameSize, trusted: isMatrix},
		"concatOp":    {name: "Concat", fields: structOf[axisFields](), rule: concatRule, fault: concatFault, shares: sameSize},
		"sliceOp":     {name: "Slice", fields: structOf[sliceFields](), rule: sliceRule, fault: sliceFault, shares: sameSize},
		"transposeOp": {name: "Transpose", fields: structOf[transposeFields](), rule: transposeRule},
		"byIndicesOp": {name: "ByIndices", fields: structOf[axisFields](), rule: byIndicesRule, fault: byIndicesFault, shares: single},
		"sumOp":       {name: "Sum or Mean", fields: structOf[reductionFields](), rule: sumRule, fault: reductionFault, trusted: ofLowRank},
		"maxOp":       {name: "Max", fields: structOf[reductionFields](), rule: maxRule, fault: reductionFault},
		"sizeOp":      {name: "SizeOf", flows: none},

		"im2colOp":            {name: "Conv2d", fields: structOf[im2colFields](), rule: im2colRule, fault: im2colFault},
		"maxPoolOp":           {name: "MaxPool2D", fields: structOf[poolFields](), rule: maxPoolRule, fault: maxPoolFault},
		"upsampleOp":          {name: "Upsample2D", fields: structOf[upsampleFields](), rule: upsampleRule},
		"globalAveragePoolOp": {name: "GlobalAveragePool2D", rule: globalAverageRule, flows: first},

		"BatchNormOp": {name: "BatchNorm", fields: structOf[batchNormFields](), rule: batchNormRule},
		"GroupNormOp": {name: "GroupNorm", fields: structOf[groupNormFields](), rule: groupNormRule, fault: groupNormFault},
		"ctcLossOp":   {name: "CTCLoss", fields: structOf[ctcFields](), rule: ctcRule},

		"avgPoolOp":  {name: "AveragePool2D", fields: structOf[windowFields](), instead: averageByHand, fault: averagePoolFault},
		"diagFlatOp": {name: "DiagFlat", instead: "multiply an identity matrix by a broadcast of the vector"},
		"atOp":       {name: "At", fault: atFault},
		"readOp":     {name: "Read", flows: none},
		"yoloOp":     {name: "YOLOv3", fault: yoloFault},
	}
}

var (
	gorgoniaPath = reflect.TypeOf(G.Node{}).PkgPath()
	ownPath      = reflect.TypeOf(stockOp{}).PkgPath()

	// knownPackages are Gorgonia's, and those of this module that declare ops.
	knownPackages = []string{gorgoniaPath, ownPath, reflect.TypeOf(engine.Op{}).PkgPath(), strings.TrimSuffix(ownPath, "/internal/backprop")}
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

// isOurs reports whether op is this module's.
func isOurs(op G.Op) bool { return op != nil && !isForeign(op) && stockName(op) == "" }

// isOpaque reports whether nothing is known of what op does with its inputs. It may keep them, or return one.
func isOpaque(op G.Op) bool {
	_, listed := stock[stockName(op)]
	return op != nil && !isOurs(op) && !listed
}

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
	_, isProxy := op.(proxyOp)
	_, isHook := op.(*hook)
	switch {
	case inputs == 0 || isHook:
	case isProxy:
		wrt[0] = true
	case known.flows != nil:
		copy(wrt, known.flows)
	case differentiable && (!isStock || known.rule != nil):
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
	case isStock && known.rule == nil:
		return errors.Errorf("Gorgonia has no right derivative of %s; %s", known.name, known.instead)
	default:
		return nil
	}
}

// checkKnown refuses a stock op whose fields are not those that this package reads.
func checkKnown(op G.Op) error {
	if known, _ := lookup(op); known.fields != nil {
		return checkFields(known.fields, goType(op))
	}
	return nil
}

// checkValue refuses a node whose value Gorgonia gets wrong, or fails to compute.
func checkValue(n *G.Node, children G.Nodes) error {
	if err := checkKnown(n.Op()); err != nil {
		return err
	}
	for _, child := range children {
		if isFalseTensor(child) && !mendsFalseTensor(n.Op()) {
			source, _ := lookup(child.Op())
			return errors.Errorf("Gorgonia has no right value of %s for shape %v: a slice of one element is a scalar, "+
				"though its node is not; Reshape it at once, or use Split", source.name, engine.Children(child)[0].Shape())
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
	return len(n.Shape()) != engine.TypeOf(n).Dims || size(n) == 1 && len(n.Shape()) > 0
}

// sharedBy returns the children whose memory n's value may be.
func sharedBy(n *G.Node, children G.Nodes) G.Nodes {
	switch known, _ := lookup(n.Op()); {
	case len(children) == 0:
		return nil
	case known.shares != nil && known.shares(n, children):
		return children[:1]
	case isOpaque(n.Op()):
		return children
	default:
		return nil
	}
}
