package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
)

// later lists the attributes that gonnx's operators have gained since opset 13. Each
// comes with a test of whether a node means what it did without it. The operators'
// other changes are new dtypes, which gonnx refuses.
var later = map[string]map[string]func(a *onnx.AttributeProto, node *onnx.NodeProto, constants constants) bool{
	"Reshape": {"allowzero": func(a *onnx.AttributeProto, node *onnx.NodeProto, c constants) bool {
		return a.GetI() == 0 || len(node.GetInput()) == 2 && c.lacksZero(node.GetInput()[1])
	}},
	"Shape": {"start": isZero, "end": func(*onnx.AttributeProto, *onnx.NodeProto, constants) bool { return false }},
	"Cast":  {"saturate": forEightBitFloats, "round_mode": forEightBitFloats},
	"GRU":   {"layout": isZero},
	"LSTM":  {"layout": isZero},
	"RNN":   {"layout": isZero},
}

func isZero(a *onnx.AttributeProto, _ *onnx.NodeProto, _ constants) bool { return a.GetI() == 0 }

func forEightBitFloats(*onnx.AttributeProto, *onnx.NodeProto, constants) bool { return true }

// lower rewrites a node for opset 13.
func lower(node *onnx.NodeProto, c constants) (err error) {
	node.Attribute = slices.DeleteFunc(node.GetAttribute(), func(a *onnx.AttributeProto) bool {
		harmless, isNew := later[node.GetOpType()][a.GetName()]
		if isNew && !harmless(a, node, c) {
			err = errors.Errorf("gonnx follows opset 13, which has no %s=%d", a.GetName(), a.GetI())
		}
		return isNew
	})
	return err
}

// constants are the tensors that no input can change, by name.
type constants map[string]*onnx.TensorProto

func constantsOf(graph *onnx.GraphProto) constants {
	c := constants{}
	for _, t := range graph.GetInitializer() {
		c[t.GetName()] = t
	}
	for _, node := range graph.GetNode() {
		if node.GetOpType() == "Constant" && len(node.GetOutput()) == 1 && len(node.GetAttribute()) == 1 {
			c[node.GetOutput()[0]] = node.GetAttribute()[0].GetT()
		}
	}
	return c
}

// lacksZero reports whether a name is known to be a shape without a length of 0.
func (c constants) lacksZero(name string) bool {
	if c[name] == nil || c[name].GetDataType() != int32(onnx.TensorProto_INT64) {
		return false
	}
	lengths, err := onnx.ReadInt64ArrayFromBytes(c[name].GetRawData())
	return err == nil && !slices.Contains(append(lengths, c[name].GetInt64Data()...), 0)
}

// dropIdleCasts makes an Identity of each Cast from bool to bool, which exporters write and gonnx refuses.
func dropIdleCasts(graph *onnx.GraphProto) {
	logical := []string{"And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Xor"}
	isBool := map[string]bool{}
	for _, node := range graph.GetNode() {
		toBool := slices.ContainsFunc(node.GetAttribute(), func(a *onnx.AttributeProto) bool {
			return a.GetName() == "to" && a.GetI() == int64(onnx.TensorProto_BOOL)
		})
		idle := node.GetOpType() == "Cast" && toBool && len(node.GetInput()) == 1 && isBool[node.GetInput()[0]]
		if idle {
			node.OpType, node.Attribute = "Identity", nil
		}
		for _, name := range node.GetOutput() {
			isBool[name] = idle || slices.Contains(logical, node.GetOpType())
		}
	}
}
