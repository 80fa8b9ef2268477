package main

import (
	"strconv"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// slices sets the functions on slices beside the same ops on tensors, and beside a plain loop.
func (b *bench) slices() error {
	b.table("LeakyReLU on float32 slices", "Function", "Elements", "Ours, ns a call", "The op on tensors over ours", "Plain loop over ours")
	defer withThreads(1)()
	const width = 64
	o := activation.NewLeakyReLUOp(0.01)
	for _, size := range []int{width, inCache} {
		g := G.NewGraph()
		input := func(name string, shape ...int) (*G.Node, []float32) {
			t := tensor.NewDense(tensor.Float32, shape)
			random(t.Float32s(), false)
			return G.NodeFromAny(g, t, G.WithName(name)), t.Float32s()
		}
		dstNode, dst := input("dst", size/width, width)
		xNode, x := input("x", size/width, width)
		otherNode, other := input("other", size/width, width)
		biasNode, bias := input("bias", width)
		onTensors := func(op G.Op, inputs ...G.Value) func() error {
			return into(op.(G.UsePreallocDoer), dstNode.Value(), inputs...)
		}
		for _, c := range []struct {
			name           string
			ours, op, loop func() error
		}{
			{
				name: "Map", ours: func() error { return activation.Map(o, dst, x) },
				op: onTensors(o, xNode.Value()), loop: func() error { leaky(dst, x, x); return nil },
			},
			{
				name: "MapGrad", ours: func() error { return activation.MapGrad(o, dst, other, x) },
				op: onTensors(o.Grad(), otherNode.Value(), xNode.Value()), loop: func() error { leaky(dst, x, other); return nil },
			},
			{
				name: "MapBias", ours: func() error { return activation.MapBias(o, dst, x, bias) },
				op: onTensors(G.Must(o.ApplyBias(xNode, biasNode, 1)).Op(), xNode.Value(), biasNode.Value()),
			},
			{
				name: "MapGate", ours: func() error { return activation.MapGate(o, dst, x, other) },
				op: onTensors(G.Must(o.ApplyGate(xNode, otherNode)).Op(), xNode.Value(), otherNode.Value()),
			},
		} {
			t, err := b.race(timed(c.ours), timed(c.op), timed(c.loop))
			if err != nil {
				return err
			}
			b.row(c.name, strconv.Itoa(size), figure(t[0]), ratio(t[1], t[0]), ratio(t[2], t[0]))
		}
	}
	return nil
}
