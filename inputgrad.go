package activation

import (
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
)

// InputGrad returns d cost/dx as ordinary nodes, which G.Grad can then
// differentiate through. Gradient penalties and physics-informed networks need
// that, and calling G.Grad twice gives wrong values without an error.
//
// The cost is a scalar, and x is any node that it depends on. Call InputGrad as
// often as needed, and then G.Grad once, on the final cost.
func InputGrad(cost, x *G.Node) (dx *G.Node, err error) {
	defer func() {
		// Other packages' SymDiff methods run here, and some panic.
		if p := recover(); p != nil {
			dx, err = nil, errors.Errorf("an op's SymDiff failed: %v", p)
		}
		err = errors.WithMessage(err, "activation: InputGrad")
	}()
	if _, err := checkNode(cost); err != nil {
		return nil, errors.Errorf("cost %v", err)
	}
	if _, err := checkNode(x); err != nil {
		return nil, errors.Errorf("x %v", err)
	}
	if !cost.IsScalar() {
		return nil, errors.Errorf("cost has shape %v, want a scalar", cost.Shape())
	}
	if cost.Graph() == nil || cost.Graph() != x.Graph() {
		return nil, errors.New("cost and x are in different graphs")
	}
	path, err := between(x, cost)
	if err != nil {
		return nil, err
	}
	return backpropagate(path)
}

// A link is a node with its children. In active, a child is nil unless a gradient
// flows through it towards x.
type link struct {
	node             *G.Node
	children, active G.Nodes
}

// between lists the nodes through which cost depends on x, from x to cost, each
// after its children.
func between(x, cost *G.Node) ([]link, error) {
	path := []link{{node: x}}
	depends := map[*G.Node]bool{x: true}
	var visit func(n *G.Node) error
	visit = func(n *G.Node) error {
		if _, seen := depends[n]; seen {
			return nil
		}
		depends[n] = false
		l := link{node: n}
		for it := n.Graph().From(n.ID()); it.Next(); {
			l.children = append(l.children, it.Node().(*G.Node))
		}
		l.active = make(G.Nodes, len(l.children))
		sd, differentiable := n.Op().(G.SDOp)
		for i, child := range l.children {
			if differentiable {
				if wrt := sd.DiffWRT(len(l.children)); i >= len(wrt) || !wrt[i] {
					continue
				}
			}
			if err := visit(child); err != nil {
				return err
			}
			if depends[child] {
				l.active[i], depends[n] = child, true
			}
		}
		if depends[n] && !differentiable {
			return errors.Errorf("%v has no symbolic derivative", n.Op())
		}
		if depends[n] {
			path = append(path, l)
		}
		return nil
	}
	if err := visit(cost); err != nil {
		return nil, err
	}
	if !depends[cost] {
		return nil, errors.Errorf("cost does not depend on %s in a differentiable way", x.Name())
	}
	return path, nil
}

// backpropagate does what G.Backpropagate does, except that it marks no node as
// a derivative. Such marks are what mislead a second G.Grad.
func backpropagate(path []link) (*G.Node, error) {
	x, cost := path[0].node, path[len(path)-1].node

	// A constant would merge with others across dtypes. This seed also lets G.Grad
	// reach all that cost depends on, such as a last layer's bias.
	one, err := apply(op{filled(1)}, cost)
	if err != nil {
		return nil, err
	}
	grads := map[*G.Node]*G.Node{cost: one}
	for i := len(path) - 1; i > 0; i-- {
		l := path[i]
		parts, err := l.node.Op().(G.SDOp).SymDiff(l.children, l.node, grads[l.node])
		if err != nil {
			return nil, errors.Wrapf(err, "differentiating %v", l.node.Op())
		}
		for j, child := range l.active {
			switch {
			case child == nil:
			case grads[child] == nil:
				grads[child] = parts[j]
			default:
				if grads[child], err = G.Add(grads[child], parts[j]); err != nil {
					return nil, errors.Wrapf(err, "summing the gradients of %s", child.Name())
				}
			}
		}
	}
	return grads[x], nil
}
