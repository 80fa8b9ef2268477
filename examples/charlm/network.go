package main

import (
	"fmt"
	"math"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/fit"
)

const (
	batch, context = 16, 32 // sequences in a step, and bytes in each
	width, hidden  = 64, 128
	heads, blocks  = 2, 2
	rows           = batch * context
)

// parts are the pieces of the network that package activation provides. The benchmark swaps them
// for Gorgonia's stock ops.
type parts struct {
	causalSoftmax func(scores *G.Node) (*G.Node, error)
	swiGLU        func(gate, value *G.Node) (*G.Node, error)
	loss          func(logits, classes, oneHot *G.Node) (*G.Node, error)
	machines      fit.MachinesFunc
}

// fused has package activation's version of each part.
var fused = parts{
	causalSoftmax: func(scores *G.Node) (*G.Node, error) {
		return activation.MaskedSoftmax(scores, causalMask(), -1)
	},
	swiGLU: activation.NewSiLUOp().ApplyGate,
	loss: func(logits, classes, _ *G.Node) (*G.Node, error) {
		return activation.MeanCrossEntropy(logits, classes, -1)
	},
	machines: fit.Machines,
}

// causalMask lets each position attend to itself and to those before it. The one mask is broadcast
// over the batch, and serves every head.
func causalMask() *G.Node {
	keep := make([]bool, context*context)
	for i := range keep {
		keep[i] = i%context <= i/context
	}
	return G.NewConstant(tensor.New(tensor.WithShape(context, context), tensor.WithBacking(keep)))
}

// network builds the transformer. Its inputs have one row for each token: the byte and its
// position, both one-hot. It returns the logits of the next byte, in the same rows.
//
// The weights of each residual branch start small. That is enough to train so shallow a network
// without normalization.
func (with parts) network(p *fit.Params, bytes, positions *G.Node) *G.Node {
	// linear multiplies x by new weights, whose standard deviation is gain/√inputs.
	linear := func(x *G.Node, name string, gain float64, outputs int) *G.Node {
		inputs := x.Shape()[1]
		return G.Must(G.Mul(x, p.Weights(name, int(2*float64(inputs)/(gain*gain)), inputs, outputs)))
	}
	classes := bytes.Shape()[1]
	h := G.Must(G.Add(linear(bytes, "bytes", math.Sqrt(float64(classes))/2, width), linear(positions, "places", math.Sqrt(context)/2, width)))
	for block := range blocks {
		x := h
		for head := range heads {
			name := fmt.Sprint("block", block, ".head", head)
			project := func(role string, gain float64) *G.Node {
				return G.Must(G.Reshape(linear(x, name+role, gain, width/heads), tensor.Shape{batch, context, width / heads}))
			}
			scores := G.Must(G.BatchedMatMul(project(".query", 0.3), project(".key", 0.5), false, true))
			mixed := G.Must(G.BatchedMatMul(G.Must(with.causalSoftmax(scores)), project(".value", 1)))
			h = G.Must(G.Add(linear(G.Must(G.Reshape(mixed, tensor.Shape{rows, width / heads})), name+".output", 0.3, width), h))
		}
		name := fmt.Sprint("block", block)
		gated := G.Must(with.swiGLU(linear(h, name+".gate", 1, hidden), linear(h, name+".value", 1, hidden)))
		h = G.Must(G.Add(linear(gated, name+".output", 0.3, width), h))
	}
	return linear(h, "output", 0.5, classes)
}
