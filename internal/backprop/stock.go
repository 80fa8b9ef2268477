package backprop

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// gorgoniaVersion is the one whose ops the table describes, down to their unexported
// fields. A test fails when the module requires another.
const gorgoniaVersion = "v0.9.18"

// A stockOp is what is known of one of Gorgonia's op types.
type stockOp struct {
	name string // as users know it

	// rule returns the gradient of one input, in any shape with the right elements.
	rule func(s site, input int) *G.Node

	// instead is the advice for an op that has no rule.
	instead string

	// flows says into which inputs a gradient flows, where DiffWRT is wrong or missing.
	flows []bool

	// trusted reports that a node's own SymDiff is right. If it is nil, it never is.
	trusted func(n *G.Node) bool

	// shares reports that a node's value may be the memory of its first child.
	shares func(n *G.Node, children G.Nodes) bool
}

// stock is the table, by the names of the types. Any other op of Gorgonia's is refused.
var stock map[string]stockOp

// The rules refer to the table, which an initializer may not.
func init() {
	first, both := []bool{true}, []bool{true, true}
	always := func(*G.Node, G.Nodes) bool { return true }
	sameSize := func(n *G.Node, children G.Nodes) bool {
		return engine.Size(n.Shape()) == engine.Size(children[0].Shape())
	}
	unless := func(wrong ...string) func(*G.Node) bool {
		return func(n *G.Node) bool { return !slices.Contains(wrong, symbol(n.Op())) }
	}
	stock = map[string]stockOp{
		"elemUnaryOp": {name: "an elementwise function", rule: unaryRule, trusted: unless("log2", "invSqrt")},
		"elemBinOp":   {name: "arithmetic", rule: binaryRule, trusted: unless("^")},
		"minBetween":  {name: "MinBetween", rule: betweenRule, flows: both},
		"maxBetween":  {name: "MaxBetween", rule: betweenRule, flows: both},
		"dtConvOp":    {name: "ConvType", flows: []bool{false}}, // it only converts to and from integers
		"dropoutOp":   {name: "Dropout", rule: dropoutRule, shares: always},
		"softmaxOp":   {name: "SoftMax", rule: softmaxRule},

		"linAlgBinOp": {name: "Mul", rule: productRule, trusted: func(n *G.Node) bool { return productKind(n.Op()) == matrixByMatrix }},
		"tensordotOp": {name: "Tensordot", rule: tensordotRule},

		"reshapeOp":   {name: "Reshape", rule: seedRule, shares: always, trusted: isMatrix},
		"repeatOp":    {name: "a broadcast", rule: repeatRule, shares: sameSize, trusted: isMatrix},
		"concatOp":    {name: "Concat", rule: concatRule, shares: sameSize},
		"sliceOp":     {name: "Slice", rule: sliceRule, shares: sameSize},
		"transposeOp": {name: "Transpose", rule: transposeRule},
		"byIndicesOp": {name: "ByIndices", rule: byIndicesRule},
		"sumOp":       {name: "Sum", rule: sumRule, trusted: func(n *G.Node) bool { return field(n.Op(), "d").Int() <= 2 }},
		"maxOp":       {name: "Max", rule: maxRule},
		"sizeOp":      {name: "SizeOf", flows: []bool{false}},

		"im2colOp":            {name: "Conv2d", rule: im2colRule},
		"maxPoolOp":           {name: "MaxPool2D with padding", rule: maxPoolRule},
		"upsampleOp":          {name: "Upsample2D", rule: upsampleRule},
		"globalAveragePoolOp": {name: "GlobalAveragePool2D", rule: globalAverageRule, flows: first},

		"BatchNormOp": {name: "BatchNorm", rule: firstOnly(normalize)},
		"GroupNormOp": {name: "GroupNorm", rule: firstOnly(normalize)},
		"sparsemaxOp": {name: "Sparsemax", rule: firstOnly("use this package's Softmax")},
		"ctcLossOp":   {name: "CTCLoss", rule: firstOnly("keep it outside the cost that InputGrad takes")},
		"avgPoolOp":   {name: "AveragePool2D", instead: "use Reshape and Mean, or Conv2d with a constant filter"},
		"diagFlatOp":  {name: "DiagFlat", instead: "multiply an identity matrix by a broadcast of the vector"},
		"atOp":        {name: "At", instead: "use Slice"},
		"yoloOp":      {name: "YOLOv3", instead: "use Slice, Exp and this package's Sigmoid"},
	}
}

const normalize = "normalize with Mean, Square and Sqrt"

func isMatrix(n *G.Node) bool { return len(n.Shape()) == 2 }

var gorgoniaPath = reflect.TypeOf(G.Node{}).PkgPath()

var modulePath = strings.TrimSuffix(reflect.TypeOf(step{}).PkgPath(), "/internal/backprop")

func typeOf(op G.Op) reflect.Type { return reflect.Indirect(reflect.ValueOf(op)).Type() }

func isOurs(op G.Op) bool {
	t := typeOf(op)
	return strings.HasPrefix(t.PkgPath(), modulePath+"/internal/") || t.PkgPath() == modulePath && slices.Contains([]string{"op", "Op", "GradOp", "PReLUOp"}, t.Name())
}

// lookup returns what is known of op, if it is one of Gorgonia's that has inputs.
func lookup(op G.Op) (known stockOp, ok bool) {
	if op == nil || op.Arity() == 0 {
		return known, false
	}
	t := typeOf(op)
	if t.PkgPath() != gorgoniaPath {
		return known, false
	}
	if known, ok = stock[t.Name()]; !ok {
		known = stockOp{name: op.String(), instead: "build each gradient but the last with InputGrad, and not with G.Grad"}
	}
	return known, true
}

func field(op G.Op, name string) reflect.Value {
	return reflect.Indirect(reflect.ValueOf(op)).FieldByName(name)
}

func ints(list reflect.Value) []int {
	values := make([]int, list.Len())
	for i := range values {
		values[i] = int(list.Index(i).Int())
	}
	return values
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
	case differentiable && (!isStock || known.rule != nil):
		copy(wrt, sd.DiffWRT(inputs))
	default:
		for i := range wrt {
			wrt[i] = true
		}
	}
	return wrt
}

func checkDifferentiable(op G.Op) error {
	known, isStock := lookup(op)
	if _, differentiable := op.(G.SDOp); !isStock && !differentiable {
		return errors.Errorf("%v has no symbolic derivative; give it a SymDiff, or write it with Define", op)
	}
	if isStock && known.rule == nil {
		return errors.Errorf("Gorgonia has no right derivative of %s; %s", known.name, known.instead)
	}
	return nil
}

// trusted reports whether G.Grad may go through n.
func trusted(n *G.Node, children G.Nodes) bool {
	known, isStock := lookup(n.Op())
	if !slices.Contains(flows(n.Op(), len(children)), true) {
		return true
	}
	if !isStock {
		return isOurs(n.Op())
	}
	// Gorgonia mixes up single numbers of different ranks, and vectors with thin matrices.
	odd := func(m *G.Node) bool {
		return len(m.Shape()) != like(m).dims || engine.Size(m.Shape()) == 1 && len(m.Shape()) > 0
	}
	return known.trusted != nil && known.trusted(n) && !odd(n) && !slices.ContainsFunc(children, odd)
}

func sharesMemory(n *G.Node, children G.Nodes) bool {
	known, _ := lookup(n.Op())
	return known.shares != nil && known.shares(n, children)
}

// broadcastsInput reports whether parent is the usual broadcast of a bias, whose
// Reshape shares the memory of an input that nothing writes over.
func broadcastsInput(parent, reshaped, source *G.Node) bool {
	if parent == nil || source.Op() != nil || source.IsScalar() {
		return false
	}
	known, _ := lookup(parent.Op())
	return known.name == stock["repeatOp"].name && engine.Size(parent.Shape()) > engine.Size(reshaped.Shape())
}
