// Package fit has the training code that the examples have in common. It makes their weights and
// machines, and trains and scores their image classifiers.
package fit

import (
	"errors"
	"math/rand/v2"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/dataset"
)

// BatchSize is the number of images in a step.
const BatchSize = 64

// A Network maps images of shape (N, 1, H, W) to scores of shape (N, classes).
type Network func(p *Params, images *G.Node, classes int) (*G.Node, error)

// A Layer is what follows a matrix product or a convolution in a network: usually a bias and an
// activation. It makes its learnable nodes with p, and starts their names with name.
type Layer func(p *Params, name string, x *G.Node) (*G.Node, error)

// Fused returns the layer that adds a bias for each column or channel and applies op, in one node.
func Fused(op activation.Op) Layer {
	return func(p *Params, name string, x *G.Node) (*G.Node, error) {
		return op.ApplyBias(x, p.Bias(name+".bias", x.Shape()[1]), 1)
	}
}

// A Classifier is a network with the machines that train and run it.
type Classifier struct {
	classes        int
	images         []float32 // the memory of the two input nodes
	labels         []int32
	scores, loss   *G.Node
	learnables     []G.ValueGrad
	reported       G.Nodes // the parameters whose ranges are printed after training
	learn, predict G.VM
	solver         G.Solver
}

// NewClassifier builds network for the images of data, with weights from rng.
func NewClassifier(network Network, data dataset.Data, rng *rand.Rand, machines MachinesFunc) (*Classifier, error) {
	g := G.NewGraph()
	pixels := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(BatchSize, 1, data.Train.Height, data.Train.Width))
	classes := tensor.New(tensor.Of(tensor.Int32), tensor.WithShape(BatchSize))
	images, labels := G.NodeFromAny(g, pixels, G.WithName("images")), G.NodeFromAny(g, classes, G.WithName("labels"))
	c := &Classifier{classes: data.Classes, images: pixels.Float32s(), labels: classes.Int32s(), solver: G.NewAdamSolver()}

	p := NewParams(g, rng)
	var err error
	if c.scores, err = network(p, images, data.Classes); err != nil {
		return nil, err
	}
	c.loss = G.Must(activation.MeanCrossEntropy(c.scores, labels, 1))
	c.learnables, c.reported = G.NodesToValueGrads(p.Nodes), p.reported
	c.learn, c.predict, err = machines(c.loss, p.Nodes, c.scores)
	return c, err
}

// Close releases the machines.
func (c *Classifier) Close() error { return errors.Join(c.learn.Close(), c.predict.Close()) }

// SetRate sets the learning rate for the following steps.
func (c *Classifier) SetRate(rate float64) { G.WithLearnRate(rate)(c.solver) }

// load copies the images with the indexes in batch, and their labels, into the input nodes. The
// graph's shapes are fixed, so a short batch is repeated until it fills them.
func (c *Classifier) load(set dataset.Set, batch []int) {
	for row := range BatchSize {
		i := batch[row%len(batch)]
		copy(c.images[row*set.Height*set.Width:], set.Image(i))
		c.labels[row] = int32(set.Labels[i])
	}
}

// Step takes one training step on the images of set whose indexes are in batch, and returns the
// loss on them. batch has at most BatchSize indexes.
func (c *Classifier) Step(set dataset.Set, batch []int) (float64, error) {
	c.load(set, batch)
	defer c.learn.Reset()
	if err := c.learn.RunAll(); err != nil {
		return 0, err
	}
	return float64(c.loss.Value().Data().(float32)), c.solver.Step(c.learnables)
}

// Accuracy returns the percentage of the images in set that the network classifies correctly.
func (c *Classifier) Accuracy(set dataset.Set) (float64, error) {
	order := make([]int, set.Len())
	for i := range order {
		order[i] = i
	}
	right := 0
	for _, batch := range batches(order) {
		c.load(set, batch)
		c.predict.Reset()
		if err := c.predict.RunAll(); err != nil {
			return 0, err
		}
		all := c.scores.Value().(*tensor.Dense).Float32s()
		for row, i := range batch {
			if scores := all[row*c.classes:][:c.classes]; slices.Index(scores, slices.Max(scores)) == int(set.Labels[i]) {
				right++
			}
		}
	}
	return 100 * float64(right) / float64(set.Len()), nil
}

// batches cuts a list of indexes into batches. The last may be short.
func batches(order []int) (all [][]int) {
	for start := 0; start < len(order); start += BatchSize {
		all = append(all, order[start:min(start+BatchSize, len(order))])
	}
	return all
}
