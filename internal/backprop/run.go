package backprop

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// runHooks has the work that is done before and after a subgraph's nodes, each time that a machine runs them.
// Gorgonia's machines have no callbacks, so the subgraph gets four extra nodes, called hooks. They run in this order:
//
//   - mark returns a marker value. Where the machine stores the marker reveals the [runKind].
//   - prepare works out that kind, and clears the last run's results. It also offers their memory for reuse, and
//     binds a row-major copy to each input node that needs one.
//   - checkInputs runs after the machine has loaded the inputs' values, and before any op. It binds the user's own
//     tensors again, and refuses a value that an op or a solver would misread.
//   - cleanUp runs last. Its children include every node that must stay intact, since the compiler lets no op
//     overwrite a node that is still to be read. It takes back the memory that nothing else can refer to.
//
// A clone of the subgraph has copies of the nodes but the same ops. So its hooks call these same methods,
// possibly while the original is running. That is why a hook must know the kind of run before it changes a node.
type runHooks struct {
	graph   *forwardGraph
	roots   G.Nodes
	inputs  []*input
	results *results

	markNode    *G.Node
	markSlot    *G.Value // the field in which markNode holds its value
	cleanUpNode *G.Node

	// marking is locked by mark and unlocked by prepare. It keeps a clone's run from reading markNode while the
	// original's run is writing it. The two hooks are consecutive instructions and neither can fail, so the
	// lock is always released.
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
	onClone          // on a clone of the subgraph, to whose nodes the hooks have no pointers
)

// The IDs of the hooks' nodes. A machine runs nodes in the order of their IDs, and the user's start at 0.
const (
	markID        = -4
	prepareID     = -3
	checkInputsID = -2
	cleanUpID     = math.MaxInt64
)

// newRunHooks builds the hooks for the nodes of f. The aliased nodes are kept intact until the end of each run.
func newRunHooks(f *forwardGraph, roots, aliased G.Nodes) (*runHooks, error) {
	inputs, err := inputsOf(f)
	if err != nil {
		return nil, err
	}
	r := &runHooks{graph: f, roots: roots, inputs: inputs, results: resultsOf(f, roots)}

	r.markNode = hookNode(&hook{name: "mark", do: r.mark}, markID, nil)
	r.markSlot = valueSlot(r.markNode)
	loaded := G.Nodes{hookNode(&hook{name: "prepare", arity: 1, do: r.prepare}, prepareID, G.Nodes{r.markNode})}
	for _, in := range inputs {
		loaded = append(loaded, in.node)
	}
	intact := G.Nodes{hookNode(&hook{name: "checkInputs", arity: len(loaded), do: r.checkInputs}, checkInputsID, loaded)}
	intact = append(append(intact, r.results.escaping...), aliased...)
	cleanUp := &hook{name: "cleanUp", arity: len(intact), do: r.cleanUp}
	r.cleanUpNode = hookNode(differentiatedHook{hook: cleanUp, backward: r.backwardOnLisp}, cleanUpID, intact)
	return r, nil
}

// mark returns the marker, a newly allocated 1. The machine stores it in the node that it is running, which is
// markNode or a clone's copy of markNode.
func (r *runHooks) mark([]G.Value) (G.Value, error) {
	r.marking.Lock()
	return G.NewF64(1), nil
}

// classify works out the kind of the run from what the machine has stored in markNode:
//
//   - In an ordinary run, it is the very pointer that mark returned.
//   - Under G.TraceExec, it is a copy of the marker.
//   - On the Lisp machine, it is a wrapper that holds the marker and a gradient. Node.Value unwraps it.
//   - A clone's run stores nothing there. So markNode is still nil, or holds the 0 that classify left last time.
func (r *runHooks) classify(marker G.Value) runKind {
	defer r.marking.Unlock()
	unwrapped, _ := r.markNode.Value().(*G.F64)
	if unwrapped == nil || *unwrapped == 0 {
		return onClone
	}
	stored := *r.markSlot
	*r.markSlot = G.NewF64(0)
	switch stored {
	case marker:
		return ordinary
	case G.Value(unwrapped):
		return traced
	default:
		return onLisp
	}
}

// prepare is the second hook. Its result is the kind of the run, which each later hook gets as its first input.
// A field could not hold the kind, because a clone may be running at the same time.
func (r *runHooks) prepare(marker []G.Value) (G.Value, error) {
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

// flagGoroutine sets a flag on the calling goroutine, and returns the flag's previous value. The flag lets a hook
// detect a resumed run.
//
// After an error, RunAll without Reset resumes at the instruction that failed. No hook sees the error, or what
// happens before the run resumes. But each call of RunAll starts a new goroutine for its ops, so a resumed
// run is one whose goroutine lacks the flag that prepare has set.
//
// Go has no goroutine-local variables, so this borrows the setting of debug.SetPanicOnFault, which is local to a
// goroutine. The setting only turns a fatal memory fault into a panic. The machines do not recover from
// panics, so such a fault ends the process either way.
func flagGoroutine(flag bool) (previous bool) { return debug.SetPanicOnFault(flag) }

// continuedKind returns the kind that prepare has passed on, or an error if the run was resumed since then.
// A resumed run may hold values of an earlier batch, and other runs may have rebound its nodes.
// continuedKind clears the goroutine's flag, so a hook that is not the last must set it again.
func continuedKind(passedOn G.Value) (runKind, error) {
	if !flagGoroutine(false) {
		return 0, errors.New("activation: Subgraph: this run did not start at the first instruction; " +
			"after an error call Reset, and make a new Lisp machine for each run")
	}
	return runKind(*passedOn.(*G.F64)), nil
}

// checkInputs is the third hook. It gets the kind of the run, and then the value of each of r.inputs.
func (r *runHooks) checkInputs(loaded []G.Value) (G.Value, error) {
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

// cleanUp is the last hook. It gets the kind of the run, then the values of r.results.escaping, and then
// the values of the aliased nodes.
func (r *runHooks) cleanUp(intact []G.Value) (G.Value, error) {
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
		r.results.recycle(intact[1:1+len(r.results.escaping)], r.inputs)
	}
	return G.NewF64(0), nil
}

// backwardOnLisp is the DoDiff of cleanUp's node. The Lisp machine calls it first, so it does the whole backward pass.
func (r *runHooks) backwardOnLisp(ctx G.ExecutionContext, cleanUpNode *G.Node) (err error) {
	defer finishError(&err, "Subgraph")
	if err := checkOneCost(r.graph, r.roots); err != nil {
		return err
	}
	// This machine gives every float input a gradient, so any of them may be a weight. The inputs are
	// found through the node's children, because r.inputs has the wrong nodes if a clone is running.
	checkInputsNode := engine.Children(cleanUpNode)[0]
	for _, in := range engine.Children(checkInputsNode) {
		if err := checkWeightLayout(in); err != nil && isFloat(in) {
			return err
		}
	}
	return finishBackwardPass(ctx, cleanUpNode)
}
