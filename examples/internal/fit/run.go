package fit

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/dataset"
	"github.com/activation/activation/examples/internal/figure"
)

// Options are the flags that the classifier examples share.
type Options struct {
	Activation string
	learnable  map[string]Layer
	data, plot string
	epochs     int
	rate       float64
	seed       uint64
}

// ParseFlags parses a classifier's command line, and exits on an error.
//
// learnable has the layers, by name, for the activations that have weights of their own, such as
// PReLU. The caller supplies them because their shapes depend on the network. Each function in own
// may define more flags.
func ParseFlags(command string, args []string, learnable map[string]Layer, own ...func(*flag.FlagSet)) Options {
	o := Options{learnable: learnable}
	names := activation.Known()
	for name := range learnable {
		names = append(names, name)
	}
	slices.Sort(names)
	about := "Trains a classifier of images, and prints its accuracy. The activations are\n"
	flags := cli.NewFlags(command+" [flags]", about+strings.Join(names, ", ")+".")
	flags.StringVar(&o.Activation, "activation", "leakyrelu", "a `name` from the list, with any parameters, as in leaky_relu(0.2)")
	flags.StringVar(&o.data, "data", "", "a `directory` of MNIST-format IDX files (default: the embedded digits)")
	flags.StringVar(&o.plot, "plot", "", "draw the learning curve in this `file.png`")
	flags.IntVar(&o.epochs, "epochs", 0, "passes over the data (default: 30 for the digits, 3 with -data)")
	flags.Float64Var(&o.rate, "rate", 0.005, "Adam's first learning rate, which falls to a tenth")
	flags.Uint64Var(&o.seed, "seed", 1, "seeds the weights and the order of the images")
	for _, add := range own {
		add(flags)
	}
	cli.Parse(flags, args, 0)
	return o
}

// Layer returns the layer that -activation names, ignoring case, spaces, "_" and "-". That is one
// of the learnable layers, or else an op from activation.ByName with a fused bias.
func (o Options) Layer() (Layer, error) {
	given := strings.TrimSpace(strings.NewReplacer("_", "", "-", "", " ", "").Replace(o.Activation))
	for name, layer := range o.learnable {
		if strings.EqualFold(given, name) {
			return layer, nil
		}
	}
	op, err := activation.ByName(o.Activation)
	if err != nil {
		return nil, err
	}
	return Fused(op), nil
}

// load checks the options, and returns the data and the number of epochs.
func (o Options) load() (data dataset.Data, epochs int, err error) {
	if o.epochs < 0 {
		return data, 0, fmt.Errorf("-epochs is %d, want a positive number", o.epochs)
	}
	if !(o.rate > 0) || math.IsInf(o.rate, 0) {
		return data, 0, fmt.Errorf("-rate is %v, want a positive number", o.rate)
	}
	if err := figure.CheckFlag(o.plot); err != nil {
		return data, 0, err
	}
	if o.data == "" {
		data, err = dataset.Digits()
		return data, cmp.Or(o.epochs, 30), err
	}
	data, err = dataset.IDX(o.data)
	return data, cmp.Or(o.epochs, 3), err
}

// An epoch is the result of one pass over the data.
type epoch struct{ loss, accuracy float64 }

// Run trains the network, and prints its progress to out. The last line gives the test accuracy.
func Run(network Network, o Options, out io.Writer) (err error) {
	data, epochs, err := o.load()
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(o.seed, 0))
	c, err := NewClassifier(network, data, rng, Machines)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	fmt.Fprintf(out, "%s on %s kernels: %d images to train on, %d held out\n",
		o.Activation, activation.Kernels(), data.Train.Len(), data.Test.Len())
	var history []epoch
	for i := range epochs {
		c.SetRate(o.rate * math.Pow(0.1, float64(i)/float64(max(1, epochs-1))))
		e, title := epoch{}, fmt.Sprintf("epoch %d/%d", i+1, epochs)
		if e.loss, err = trainEpoch(c, data.Train, rng, title); err != nil {
			return err
		}
		if e.accuracy, err = c.Accuracy(data.Test); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: loss %.4f, held out %.1f%%\n", title, e.loss, e.accuracy)
		history = append(history, e)
	}
	for _, n := range c.reported {
		values := n.Value().(*tensor.Dense).Float32s()
		fmt.Fprintf(out, "%s: %d values from %.3f to %.3f\n", n.Name(), len(values), slices.Min(values), slices.Max(values))
	}
	fmt.Fprintf(out, "test accuracy: %.1f%%\n", history[epochs-1].accuracy)
	if o.plot == "" {
		return nil
	}
	return drawHistory(o.plot, o.Activation, history)
}

// trainEpoch trains on every image once, in a random order, and returns the mean loss.
func trainEpoch(c *Classifier, set dataset.Set, rng *rand.Rand, title string) (mean float64, err error) {
	// An epoch of fewer steps gets no progress bar, because the bar would only flicker.
	const longEpoch = 100
	steps := batches(rng.Perm(set.Len()))
	bar := progressbar.NewOptions(len(steps),
		progressbar.OptionSetVisibility(len(steps) >= longEpoch && term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(title),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())
	for _, batch := range steps {
		loss, err := c.Step(set, batch)
		if err != nil {
			return 0, err
		}
		if math.IsNaN(loss) || math.IsInf(loss, 0) {
			return 0, fmt.Errorf("%s: the loss is %v; try a lower -rate", title, loss)
		}
		mean += loss / float64(len(steps))
		_ = bar.Add(1) // A broken progress bar is no reason to stop training.
	}
	return mean, nil
}
