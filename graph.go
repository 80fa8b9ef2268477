package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/backprop"
)

// Grad returns the gradient of a scalar cost for each of the weights, which are input
// nodes. It stands where G.Grad does: BindDualValues, Node.Grad, NodesToValueGrads and
// the solvers work as before. No two of the gradients share memory.
//
// The gradients are right, or Grad returns an error that names the op. That holds for
// this package's ops and for Gorgonia's own, several of which G.Grad gets wrong. Any
// other op needs a right SymDiff.
//
// A graph may have several calls for different weights, as a GAN needs. It is an error
// if a weight already has a gradient, or if the cost does not depend on it. For a
// gradient that is itself part of a cost, use [InputGrad].
//
// A weight's tensor must be row-major, a range of rows, or a whole tensor after its method T.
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
// The result is right, and so is every derivative of it, or the call that would be
// wrong returns an error that names the op. That holds for this package's ops and for
// Gorgonia's own. Any other op needs a right SymDiff.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) { return backprop.InputGrad(cost, x) }

// Subgraph returns the part of a graph that the roots need, for a tape machine to run. It
// stands where SubgraphRoots does, for predicting and for training:
//
//	sub, err := activation.Subgraph(scores)
//	machine := G.NewTapeMachine(sub, G.EvalMode())
//
// After a run, each root has its right value, in memory that no later run writes and that no input aliases.
// So has each scalar, such as a cost, and each result of [Grad] that the run computed. Inputs and constants
// are as they were. Any other node's Value is nil, since later runs use its memory again: to read a node,
// make it a root. Under G.TraceExec without a watchlist, every node keeps its value.
//
// After a run that fails, only the inputs' values mean anything. Call the machine's Reset before the next
// run. Without that, RunAll returns an error.
//
// An input may have any layout. Where another package's op might misread a view, the run gives it a row-major
// copy. A run under G.TraceExec, on the Lisp machine or on a clone of the subgraph makes no copies, and returns
// an error that names the input. A weight must have one of the layouts that [Grad] lists.
//
// It is an error if the roots need a stock op whose value is known to be wrong, as it is for [Grad].
// Gorgonia's other faults remain, such as nodes that merge as they are built; docs/gorgonia.md lists them.
//
// A root may have any dtype, or be a gradient, or a node from G.Read. Subgraph leaves the
// graph as it was, so it may be called at any time, and many times.
//
// The Lisp machine differentiates every root, so there it is an error if more than one root
// passes a gradient to an input. Pass a metric through [StopGradient].
func Subgraph(roots ...*G.Node) (*G.ExprGraph, error) { return backprop.Subgraph(roots) }
