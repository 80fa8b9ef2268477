// Command charlm trains a small transformer to predict the next byte of a text, and
// prints a sample of what it writes.
//
//	go run ./examples/charlm [-text FILE]
//
// By default the text is some of the Go standard library's source.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
)

func run(args []string, out io.Writer) (err error) {
	flags := cli.NewFlags("charlm [-text FILE]", "Trains a small transformer on the bytes of a text, and prints a sample.")
	path := flags.String("text", "", "learn from this `file` (default: Go source from GOROOT)")
	steps := flags.Int("steps", 700, "training steps")
	seed := flags.Uint64("seed", 1, "seeds the weights, the batches and the sample")
	cli.Parse(flags, args, 0)
	if *steps < 1 {
		return fmt.Errorf("-steps is %d, want a positive number", *steps)
	}
	c, err := loadCorpus(*path)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(*seed, 0))
	m, err := newModel(fused, len(c.alphabet), rng)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()

	fmt.Fprintf(out, "%s kernels: %d bytes to train on, %d held out\n", activation.Kernels(), len(c.train), len(c.heldOut))
	if err := train(m, c, *steps, rng, out); err != nil {
		return err
	}
	sample, err := generate(m, c, 240, rng)
	if err != nil {
		return err
	}
	loss, err := m.meanLoss(c.heldOut)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s\n\nheld-out loss: %.2f nats a byte, against %.2f for bigrams\n", printable(sample), loss, c.bigramLoss())
	return nil
}

// train trains the model for some steps. It then restores the weights that did best on the
// validation text, because the model soon overfits a short text.
func train(m *model, c corpus, steps int, rng *rand.Rand, out io.Writer) error {
	const every = 50 // steps between validations
	best, restore := math.Inf(1), func() {}
	for step := 1; step <= steps; step++ {
		// The learning rate warms up over 30 steps, and falls linearly to a twentieth.
		warmUp, left := min(float64(step)/30, 1), 1-float64(step-1)/float64(steps)
		loss, err := m.step(c.train, 0.008*warmUp*(0.05+0.95*left), rng)
		if err != nil {
			return err
		}
		if step%every != 0 && step != steps {
			continue
		}
		validation, err := m.meanLoss(c.validation)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "step %d/%d: loss %.2f, and %.2f on the validation text\n", step, steps, loss, validation)
		if validation < best {
			best, restore = validation, m.save()
		}
	}
	restore()
	return nil
}

// generate continues the end of the training text by count bytes. It samples each from the model's
// probabilities.
func generate(m *model, c corpus, count int, rng *rand.Rand) ([]byte, error) {
	tokens := append([]int32(nil), c.train[len(c.train)-context:]...)
	var text []byte
	for range count {
		probabilities, err := m.next(tokens[len(tokens)-context:], 0.7)
		if err != nil {
			return nil, err
		}
		token := 0
		for left := rng.Float32() - probabilities[0]; left > 0 && token < len(probabilities)-1; left -= probabilities[token] {
			token++
		}
		tokens, text = append(tokens, int32(token)), append(text, c.alphabet[token])
	}
	return text, nil
}

// printable removes the control characters from a sample, because they could upset a terminal.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' || 0x7f <= r && r < 0xa0 {
			return -1
		}
		return r
	}, string(text))
}

func main() { cli.Main(run) }
