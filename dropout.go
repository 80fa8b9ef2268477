package activation

import (
	"math/rand/v2"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// Dropout sets each element of x to 0 with probability p in training, and divides the other
// elements by 1 − p, which keeps the expected value. In evaluation its result is a copy of x.
// p is from 0 to 1.
//
// The backward pass uses the same draws as the forward pass, so the gradient is right where x
// is 0. A dropped element is 0 even if x is infinite or NaN, and so is its gradient.
//
// # Training and evaluation
//
// As with G.Dropout, the mode is set by the machine that was last built on the node: training,
// unless that machine has the option G.EvalMode. The op of the returned node is a G.TrainModeOp,
// whose SetTraining method changes the mode of this layer alone.
//
// # Random numbers
//
// In each training run, the layer takes one number from src and expands it into a draw for each
// element. It takes no number when it is built, or when it runs in evaluation mode. A nil src means
// the global generator of math/rand/v2, which differs each time that the program starts.
//
// For a reproducible program, make one source, such as rand.NewPCG(1, 2), and pass it to every
// layer of every graph. Make it once: a graph that is built for each batch with a new source of
// the same seed would drop the same elements every time. To resume training with the draws that
// an unbroken run would have had, save the source with the weights, as [rand.PCG.MarshalBinary] does.
//
// Two layers of one graph draw independently, even from two sources with equal seeds. Graphs that
// run at the same time may share a source, because the layers lock it. Other code does not hold
// that lock, so it may use or save the source only while no such graph is running.
func Dropout(x *G.Node, p float64, src rand.Source) (*G.Node, error) {
	return engine.Dropout(x, engine.Probability.Of("p", p), src)
}
