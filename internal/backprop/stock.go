package backprop

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A stockOp describes one of Gorgonia's own op types, which this package calls stock ops.
type stockOp struct {
	name   string       // the name that users know, for errors
	fields reflect.Type // the struct in fields.go that its unexported fields are read into, if any

	// rule is the op's derivative. If there is none, a gradient through the op is refused, and workaround
	// tells the user what to write in its place.
	rule       engine.Rule
	workaround string

	// flows says, for each input, whether a gradient flows back into it. It is only set where the op's own
	// DiffWRT method is wrong or missing.
	flows []bool

	// fault is set if Gorgonia computes a wrong value for some uses of the op. See faults.go.
	fault func(n *G.Node, children G.Nodes) string

	// trusted reports whether the op's own SymDiff is known to be right for a node. If trusted is nil,
	// that SymDiff is never relied on.
	trusted func(n *G.Node) bool

	// aliases reports whether a node's value may be in the same memory as its first child's. If aliases is
	// nil, it never is.
	aliases func(n *G.Node, children G.Nodes) bool
}

// stockOps describes each stock op that this package knows, by the name of its Go type. A gradient through
// any other stock op is refused.
var stockOps map[string]stockOp

// wrongUnary lists the stock elementwise functions whose own derivative is wrong on both machines.
var wrongUnary = []string{"log2", "invSqrt"}

// The table is filled in here because some rules refer to it, which would be an initialization cycle in
// its declaration.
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

	stockOps = map[string]stockOp{
		"elemUnaryOp": {name: "an elementwise function", rule: unaryRule, trusted: unless(wrongUnary...)},
		"elemBinOp":   {name: "arithmetic", rule: binaryRule, trusted: unless("^")},
		"minBetween":  {name: "MinBetween", rule: betweenRule, flows: two},
		"maxBetween":  {name: "MaxBetween", rule: betweenRule, flows: two},
		"dtConvOp":    {name: "ConvType", flows: none}, // it only converts to and from integers
		"dropoutOp":   {name: "Dropout", fields: structOf[dropoutFields](), rule: dropoutRule, aliases: always},
		"softmaxOp":   {name: "SoftMax", fields: structOf[softmaxFields](), fault: softmaxFault},
		"sparsemaxOp": {name: "Sparsemax", fields: structOf[axisFields](), rule: sparsemaxRule, fault: sparsemaxFault},

		"linAlgBinOp": {name: "Mul", fields: structOf[productFields](), rule: productRule, trusted: ofMatrices},
		"tensordotOp": {name: "Tensordot", fields: structOf[tensordotFields](), rule: tensordotRule, fault: tensordotFault},

		"reshapeOp":   {name: "Reshape", rule: engine.IdentityRule, aliases: always, trusted: isMatrix},
		"repeatOp":    {name: "a broadcast", fields: structOf[repeatFields](), rule: repeatRule, fault: repeatFault, aliases: sameSize, trusted: isMatrix},
		"concatOp":    {name: "Concat", fields: structOf[axisFields](), rule: concatRule, fault: concatFault, aliases: sameSize},
		"sliceOp":     {name: "Slice", fields: structOf[sliceFields](), rule: sliceRule, fault: sliceFault, aliases: sameSize},
		"transposeOp": {name: "Transpose", fields: structOf[transposeFields](), rule: transposeRule},
		"byIndicesOp": {name: "ByIndices", fields: structOf[axisFields](), rule: byIndicesRule, fault: byIndicesFault, aliases: single},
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

		"avgPoolOp":  {name: "AveragePool2D", fields: structOf[windowFields](), workaround: averageByHand, fault: averagePoolFault},
		"diagFlatOp": {name: "DiagFlat", workaround: "multiply an identity matrix by a broadcast of the vector"},
		"atOp":       {name: "At", fault: atFault},
		"readOp":     {name: "Read", flows: none},
		"yoloOp":     {name: "YOLOv3", fault: yoloFault},
	}
}

var (
	gorgoniaPath = reflect.TypeOf(G.Node{}).PkgPath()
	ownPath      = reflect.TypeOf(stockOp{}).PkgPath()

	// knownPackages lists Gorgonia, and the packages of this module that declare ops.
	knownPackages = []string{gorgoniaPath, ownPath, reflect.TypeOf(engine.Op{}).PkgPath(), strings.TrimSuffix(ownPath, "/internal/backprop")}
)

func goType(op G.Op) reflect.Type { return reflect.Indirect(reflect.ValueOf(op)).Type() }

// stockName returns the name of op's Go type if op is a stock op, and "" otherwise.
func stockName(op G.Op) string {
	if op == nil || goType(op).PkgPath() != gorgoniaPath {
		return ""
	}
	return goType(op).Name()
}

// isThirdParty reports whether op comes from neither Gorgonia nor this module. A third-party op that
// embeds one of ours still counts, because it may have its own SymDiff.
func isThirdParty(op G.Op) bool { return !slices.Contains(knownPackages, goType(op).PkgPath()) }

// isOurs reports whether op comes from this module.
func isOurs(op G.Op) bool { return op != nil && !isThirdParty(op) && stockName(op) == "" }

// isOpaque reports whether op is a third-party op, or a stock op that is not in the table. Nothing is known of
// what such an op does with its inputs: it may keep a reference to one, or return one as its result.
func isOpaque(op G.Op) bool {
	_, listed := stockOps[stockName(op)]
	return op != nil && !isOurs(op) && !listed
}

// lookup returns the description of op, and reports whether op is a stock op. A stock op that is not in the
// table gets a description without a rule. Such ops usually come from G.Grad, so the advice is about that.
func lookup(op G.Op) (known stockOp, isStock bool) {
	name := stockName(op)
	if name == "" {
		return known, false
	}
	known, listed := stockOps[name]
	if !listed {
		known = stockOp{name: op.String(), workaround: "build each gradient but the last with InputGrad, and not with G.Grad"}
	}
	return known, true
}

// flows reports, for each of an op's inputs, whether a gradient flows back into it from the op's
// result. For an op that cannot be differentiated it reports true for all, so that the walk visits the
// op and refuses it. Reporting false would silently give a gradient of 0.
func flows(op G.Op, inputs int) []bool {
	wrt := make([]bool, inputs)
	known, isStock := lookup(op)
	sd, differentiable := op.(G.SDOp)
	_, isProxy := op.(proxyOp)
	switch {
	case inputs == 0 || isHook(op):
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

// checkDifferentiable returns an error if op has neither a rule nor a third-party SymDiff.
func checkDifferentiable(op G.Op) error {
	known, isStock := lookup(op)
	_, differentiable := op.(G.SDOp)
	switch {
	case !isStock && !differentiable:
		return errors.Errorf("%v has no symbolic derivative; give it a SymDiff, or write it with Define", op)
	case isStock && known.rule == nil:
		return errors.Errorf("Gorgonia has no right derivative of %s; %s", known.name, known.workaround)
	default:
		return nil
	}
}

// checkKnown returns an error if op is a stock op that lacks the unexported fields that this package
// reads. That can happen with another version of Gorgonia.
func checkKnown(op G.Op) error {
	if known, _ := lookup(op); known.fields != nil {
		return checkFields(known.fields, goType(op))
	}
	return nil
}

// checkValue returns an error if Gorgonia would compute a wrong value for n, or panic while computing it.
func checkValue(n *G.Node, children G.Nodes) error {
	if err := checkKnown(n.Op()); err != nil {
		return err
	}
	for _, child := range children {
		if isHiddenScalar(child) && !acceptsHiddenScalar(n.Op()) {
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

// trusted reports whether G.Grad gives the right gradients when it differentiates n with the op's own SymDiff.
func trusted(n *G.Node, children G.Nodes) bool {
	known, isStock := lookup(n.Op())
	if !passesGradient(n, children) {
		return true
	}
	if !isStock {
		return !isThirdParty(n.Op())
	}
	return known.trusted != nil && known.trusted(n) && !hasAmbiguousShape(n) && !slices.ContainsFunc(children, hasAmbiguousShape)
}

// hasAmbiguousShape reports whether n is a tensor of one element, or a vector with a shape such as (n, 1).
// Gorgonia's derivatives confuse the first with a scalar, and the second with a matrix.
func hasAmbiguousShape(n *G.Node) bool {
	return len(n.Shape()) != engine.TypeOf(n).Dims || size(n) == 1 && len(n.Shape()) > 0
}

// aliasedChildren returns the children whose memory n's value may alias.
func aliasedChildren(n *G.Node, children G.Nodes) G.Nodes {
	switch known, _ := lookup(n.Op()); {
	case len(children) == 0:
		return nil
	case known.aliases != nil && known.aliases(n, children):
		return children[:1]
	case isOpaque(n.Op()):
		return children
	default:
		return nil
	}
}
