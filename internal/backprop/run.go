package backprop

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A run is what happens around the nodes of a subgraph, each time that a machine runs it. Gorgonia's machines
// have no callbacks, so the subgraph gets four extra nodes, called hooks, which run in this order:
//
//   - mark makes the machine reveal whose nodes it runs, and how.
//   - prepare clears the last run's results. It also lends out their memory, and binds a row-major copy to each
//     input that needs one.
//   - checkInputs runs once the inputs are loaded and before any op. It binds the user's own tensors again, and
//     refuses a value that an op or a solver would misread.
//   - cleanUp runs last. Its children include every node that must stay intact, since the compiler lets no op
//     overwrite a node that is still to be read. It takes back the memory that nothing else can refer to.
//
// A clone of the subgraph has copies of the nodes but the same ops. So its hooks call these same methods,
// possibly while the original is running, and every hook must first ask what [runKind] of run it is in.
type run struct {
	graph   *forwardGraph
	roots   G.Nodes
	inputs  []*input
	results *results

	markNode, lastNode *G.Node
	markSlot           *G.Value // where markNode holds its value

	// marking is held from mark until prepare, while a machine may be writing markNode's value. Those two
	// are consecutive instructions, and neither can fail. Only a clone's run ever has to wait for it.
	marking sync.Mutex
}

// A runKind says what the hooks may do in a run.
type runKind int

const (
	// In an ordinary run, a tape machine runs the subgraph's own nodes from the first instruction to the last,
	// in one call of RunAll. Only an ordinary run rebinds inputs, clears inner nodes and reuses memory.
	ordinary runKind = iota
	traced           // under G.TraceExec, where each node holds a copy of its value
	onLisp           // on the Lisp machine, whose backward pass reads every node
	onClone          // on another graph's nodes, which the hooks cannot get at
)

// The IDs of the hooks' nodes. A machine runs nodes in the order of their IDs, and the user's start at 0.
const (
	markID        = -4
	prepareID     = -3
	checkInputsID = -2
	cleanUpID     = math.MaxInt64
)

// newRun builds the hooks for the nodes of f. The aliased nodes are kept intact until the end of each run.
func newRun(f *forwardGraph, roots, aliased G.Nodes) (*run, error) {
	inputs, err := inputsOf(f)
	if err != nil {
		return nil, err
	}
	r := &run{graph: f, roots: roots, inputs: inputs, results: resultsOf(f, roots)}

	r.markNode = (&hook{name: "mark", do: r.mark}).node(markID, nil)
	r.markSlot = valueSlot(r.markNode)
	loaded := G.Nodes{(&hook{name: "prepare", do: r.prepare}).node(prepareID, G.Nodes{r.markNode})}
	for _, in := range inputs {
		loaded = append(loaded, in.node)
	}
	intact := G.Nodes{(&hook{name: "checkInputs", do: r.checkInputs}).node(checkInputsID, loaded)}
	intact = append(append(intact, r.results.exposed...), aliased...)
	r.lastNode = (&hook{name: "cleanUp", do: r.cleanUp, backward: r.backwardOnLisp}).node(cleanUpID, intact)
	return r, nil
}

// mark returns the marker, a 1, which the machine then binds to its own node of this hook.
func (r *run) mark([]G.Value) (G.Value, error) {
	r.marking.Lock()
	return G.NewF64(1), nil
}

// classify decides what kind of run has just returned the marker, from what the machine did with it.
// Between runs, markNode holds a 0 or nothing.
func (r *run) classify(marker G.Value) runKind {
	defer r.marking.Unlock()
	slot := r.markSlot
	shown, _ := r.markNode.Value().(*G.F64)
	if shown == nil || *shown == 0 {
		return onClone
	}
	bound := *slot
	*slot = G.NewF64(0)
	switch {
	case bound == marker:
		return ordinary
	case bound == G.Value(shown): // a copy of the marker
		return traced
	default: // the marker, paired with a gradient
		return onLisp
	}
}

// prepare returns the kind of the run, which reaches each later hook as its first input.
func (r *run) prepare(marker []G.Value) (G.Value, error) {
	kind := r.classify(marker[0])
	flagGoroutine(true)
	if kind != onClone {
		r.results.clearAll()
	}
	if kind == ordinary {
		r.results.spare.Lend()
		bindCopies(r.inputs)
	}
	return G.NewF64(float64(kind)), nil
}

// flagGoroutine sets a flag on the calling goroutine, and returns the flag's previous value.
//
// After an error, RunAll without Reset resumes at the instruction that failed. No hook sees the error, or what
// happens before the run resumes. But each call of RunAll starts a new goroutine for its ops, so a resumed
// run is one whose goroutine lacks the flag that prepare has set.
//
// The flag is the one setting that Go keeps for each goroutine. It only turns a fatal memory fault into a panic,
// which ends the process just the same, since the machines recover from none.
func flagGoroutine(flag bool) (previous bool) { return debug.SetPanicOnFault(flag) }

// continuedKind returns the kind that prepare has passed on, or an error if the run was resumed since then.
// A resumed run may hold values of an earlier batch, and other runs may have rebound its nodes.
func continuedKind(passedOn G.Value) (runKind, error) {
	if !flagGoroutine(false) {
		return 0, errors.New("activation: Subgraph: this run did not start at the first instruction; " +
			"after an error call Reset, and make a new Lisp machine for each run")
	}
	return runKind(*passedOn.(*G.F64)), nil
}

func (r *run) checkInputs(loaded []G.Value) (G.Value, error) {
	kind, err := continuedKind(loaded[0])
	if err != nil {
		return nil, err
	}
	flagGoroutine(true)
	if kind == ordinary {
		for _, in := range r.inputs {
			in.bindOriginal()
		}
	}
	for i, in := range r.inputs {
		if err := in.check(loaded[1+i]); err != nil {
			return nil, errors.WithMessage(err, "activation: Subgraph")
		}
	}
	return G.NewF64(float64(kind)), nil
}

func (r *run) cleanUp(intact []G.Value) (G.Value, error) {
	kind, err := continuedKind(intact[0])
	if err != nil {
		return nil, err
	}
	if kind != onClone {
		if err := r.results.separateFromInputs(); err != nil {
			return nil, errors.WithMessage(err, "activation: Subgraph")
		}
	}
	if kind == ordinary {
		r.results.recycle(intact[1:1+len(r.results.exposed)], r.inputs)
	}
	return G.NewF64(0), nil
}

// backwardOnLisp does the whole backward pass of the Lisp machine.
func (r *run) backwardOnLisp(ctx G.ExecutionContext, last *G.Node) (err error) {
	defer finishError(&err, "Subgraph")
	if err := checkOneCost(r.graph, r.roots); err != nil {
		return err
	}
	// This machine gives every float input a gradient, so any of them may be a weight. They are
	// found from last, since r.inputs are not the nodes of a clone.
	checkInputsNode := engine.Children(last)[0]
	for _, in := range engine.Children(checkInputsNode) {
		if err := checkWeightLayout(in); err != nil && isFloat(in) {
			return err
		}
	}
	return finishBackwardPass(ctx, last)
}
