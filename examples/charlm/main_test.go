package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/examples/internal/fit/fittest"
)

func TestBeatsBigrams(t *testing.T) {
	out := fittest.Command(run).Output(t, "-steps", "300")
	var ours, bigrams float64
	last := out[strings.LastIndex(strings.TrimSuffix(out, "\n"), "\n")+1:]
	if _, err := fmt.Sscanf(last, "held-out loss: %f nats a byte, against %f for bigrams\n", &ours, &bigrams); err != nil || !(ours < bigrams) {
		t.Errorf("the last line is %q", last)
	}
}

// A low loss does not prove that the mask works: a model that could see the next byte would also
// beat the bigrams.
func TestNoPositionSeesALaterOne(t *testing.T) {
	m, err := newModel(fused, 5, rand.New(rand.NewPCG(1, 0)))
	if err != nil {
		t.Fatal(err)
	}
	m.load(func(i int) []int32 { return append(make([]int32, 20), int32(i%5), 0, 0) })
	if err := m.run(); err != nil {
		t.Fatal(err)
	}
	logits := m.logits.Value().Data().([]float32)
	first, second := logits[:context*5], logits[context*5:]
	if !slices.Equal(first[:20*5], second[:20*5]) || slices.Equal(first[21*5:22*5], second[21*5:22*5]) {
		t.Error("a change at place 20 must change the logits after it, and none before")
	}
}

func TestBigramsOfACycle(t *testing.T) {
	if loss := newCorpus([]byte(strings.Repeat("abcd", 2000))).bigramLoss(); loss > 0.01 {
		t.Errorf("the loss is %v, want about 0", loss)
	}
	rng, text := rand.New(rand.NewPCG(1, 0)), make([]byte, 100_000)
	for i := range text {
		text[i] = byte('a' + rng.IntN(4))
	}
	if loss := newCorpus(text).bigramLoss(); math.Abs(loss-math.Log(4)) > 0.01 {
		t.Errorf("the loss is %v, want log 4", loss)
	}
}

func TestTextFiles(t *testing.T) {
	generate := func(text string) string {
		path := filepath.Join(t.TempDir(), "text")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, want := range map[string]string{generate(""): "is empty", generate("short"): "too short", "absent": "no such file", t.TempDir(): "is a directory"} {
		if err := run([]string{"-text", path}, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	clean := strings.Repeat("a line\n", 1000)
	if !reflect.DeepEqual(newCorpus([]byte(clean)), newCorpus([]byte("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n")))) {
		t.Error("a file from Windows gives another corpus")
	}
	if err := run([]string{"-text", generate(strings.Repeat("\r\n", minText/2)), "-steps", "1"}, io.Discard); err != nil {
		t.Errorf("the shortest text: %v", err)
	}
}

// stock has the same parts as fused, built from Gorgonia's own ops.
var stock = parts{
	machines: fittest.StockMachines,
	causalSoftmax: func(scores *G.Node) (*G.Node, error) {
		mask := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(batch, context, context))
		for i := range mask.Size() {
			if i%context > i/context%context {
				mask.Set(i, float32(math.Inf(-1)))
			}
		}
		return G.SoftMax(G.Must(G.Add(scores, G.NodeFromAny(scores.Graph(), mask, G.WithName("mask")))))
	},
	swiGLU: func(gate, value *G.Node) (*G.Node, error) {
		return G.HadamardProd(G.Must(G.HadamardProd(G.Must(G.Sigmoid(gate)), gate)), value)
	},
	loss: func(logits, _, oneHot *G.Node) (*G.Node, error) {
		return G.Neg(G.Must(G.Mean(G.Must(G.Sum(G.Must(G.HadamardProd(G.Must(G.LogSoftMax(logits)), oneHot)), 1)))))
	},
}

func BenchmarkStep(b *testing.B) {
	c, err := loadCorpus("")
	if err != nil {
		b.Fatal(err)
	}
	steps := map[string]func() error{}
	underHostGrad := fused
	underHostGrad.machines = fittest.StockMachines
	for name, with := range map[string]parts{"ours": fused, "G.Grad": underHostGrad, "stock": stock} {
		rng := rand.New(rand.NewPCG(1, 0))
		m, err := newModel(with, len(c.alphabet), rng)
		if err != nil {
			b.Fatal(err)
		}
		steps[name] = func() error { _, err := m.step(c.train, 1e-9, rng); return err }
	}
	fittest.Race(b, steps)
}
