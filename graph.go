package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/backprop"
)

// Grad returns the gradient of a scalar cost for each of the weights, which are input
// nodes. Use it in place of G.Grad: BindDualValues, Node.Grad, NodesToValueGrads and
// the solvers work as before. No gradient aliases another.
//
// The gradients are right, or Grad returns an error that names the op. That holds for
// this package's ops and for Gorgonia's own, several of which G.Grad gets wrong. A
// third-party op must have a correct SymDiff method.
//
// You may call Grad several times on one graph for different weights, as a GAN needs. It is an
// error if a weight already has a gradient, or if the cost does not depend on it. For a
// gradient that is itself part of a cost, use [InputGrad].
//
// A weight's tensor must be row-major, or a view of consecutive rows of a row-major tensor, or a
// whole tensor that has been transposed with its method T.
// Gorgonia's solvers update some other views wrongly, so Grad and each run on a [Subgraph] refuse them.
func Grad(cost *G.Node, wrt ...*G.Node) (G.Nodes, error) { return backprop.Grad(cost, wrt) }

// InputGrad returns d cost/dx as ordinary nodes, which can be differentiated again.
// Gradient penalties and physics-informed networks need that, and calling G.Grad twice
// gives wrong values without an error.
//
// The cost is a scalar, and x is any node that it depends on. Call InputGrad as often
// as needed, and then [Grad] on the final cost. An activation has derivatives up to
// order 16.
//
// The result is right, or InputGrad returns an error that names the op. The same goes for any later
// call of InputGrad or Grad that differentiates the result. That holds for this package's ops
// and for Gorgonia's own. A third-party op must have a correct SymDiff method.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) { return backprop.InputGrad(cost, x) }

// Subgraph returns the part of a graph that the roots depend on, for a tape machine or a Lisp
// machine to run. The roots are the nodes that you or a solver will read. Use it in place of
// ExprGraph.SubgraphRoots, both for predicting and for training:
//
//	sub, err := activation.Subgraph(scores)
//	machine := G.NewTapeMachine(sub, G.EvalMode())
//
// A root may have any dtype, and may be a gradient or a node from G.Read. Subgraph leaves the graph
// as it was, so it may be called at any time, and many times.
//
// Like [Grad], Subgraph returns an error if the roots depend on one of Gorgonia's ops whose value is
// known to be wrong. Gorgonia's other faults remain, such as nodes that merge as they are built;
// docs/gorgonia.md lists them.
//
// # Values after a run
//
// After a run on a tape machine:
//
//   - Each root, each scalar such as a cost, and each result of Grad that the run computed has its
//     right value, in memory that no later run writes and that no input aliases.
//   - Inputs and constants are as they were.
//   - Any other node's Value is nil, because later runs reuse its memory. To read such a node, make
//     it a root. Under G.TraceExec without G.WithWatchlist, every node keeps its value.
//
// After a run that fails, only the inputs' values mean anything. Call the machine's Reset before the
// next run. Without that, RunAll returns an error.
//
// # Views
//
// A weight must have one of the layouts that Grad lists. Any other input may have any layout. If one
// of Gorgonia's ops or a third-party op might misread a view, the run gives that op a row-major copy.
// A run under G.TraceExec, on the Lisp machine or on a clone of the subgraph cannot make such a copy.
// If it needs one, it returns an error that names the input.
//
// # The Lisp machine
//
// The Lisp machine differentiates every root and adds up the gradients, so there it is an error if
// more than one root passes a gradient to an input. To read a metric such as the accuracy beside the
// cost, pass the metric through [StopGradient].
func Subgraph(roots ...*G.Node) (*G.ExprGraph, error) { return backprop.Subgraph(roots) }
