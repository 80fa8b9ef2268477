package backprop

import (
	"cmp"
	"math"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file has the gradient of CTCLoss, by the forward-backward algorithm of Graves, Fernández, Gomez
// and Schmidhuber (2006). It treats the scores as arbitrary log-weights. Unlike Gorgonia's gradient, it
// does not assume that they came from a LogSoftmax.
//
// An alignment gives each frame a state, which is one of the target's labels or a blank. The loss is
// minus the logarithm of the summed weights of all the alignments that spell the target.

// A transcript is the target of one sample.
type transcript struct {
	states []int   // the labels, with the blank, 0, around each: [0 a 0 b 0] for "ab"
	frames int     // the number of frames that count; later ones are padding
	weight float64 // of this sample in the loss
}

func ctcRule(s engine.Site) []*value {
	shape, reduction := inputShape(s), decode[ctcFields](s.Stock).Reduction
	gradient := func(c *engine.Call) error {
		batch, err := readTranscripts(shape, reduction, c.Values[2], c.Values[3], c.Values[4])
		if err != nil {
			return err
		}
		return engine.OnFloats(2, ctcGrad[float32](batch, shape[2]), ctcGrad[float64](batch, shape[2])).Run(c)
	}
	return firstOrderOnly(s, engine.KernelFunc(gradient), "keep it outside the cost that InputGrad takes")
}

// readTranscripts checks and unpacks the targets of a batch. They are either the rows of a matrix, or
// follow one another in a vector. shape is the shape of the scores: (frames, samples, classes).
func readTranscripts(shape []int, reduction G.Reduction, targets, inputLengths, targetLengths G.Value) ([]transcript, error) {
	labels, labelsErr := engine.Integers(targets, "targets")
	frames, framesErr := engine.Integers(inputLengths, "inputLengths")
	lengths, lengthsErr := engine.Integers(targetLengths, "targetLengths")
	if err := cmp.Or(labelsErr, framesErr, lengthsErr); err != nil {
		return nil, err
	}
	batch := make([]transcript, shape[1])
	if len(frames) != len(batch) || len(lengths) != len(batch) {
		return nil, errors.Errorf("got %d input lengths and %d target lengths, want %d of each", len(frames), len(lengths), len(batch))
	}
	rowLen := len(labels) / len(batch)
	for i := range batch {
		room, taken := len(labels), lengths[i]
		if targets.Shape().Dims() > 1 {
			room, taken = rowLen, rowLen
		}
		switch {
		case lengths[i] == 0:
			return nil, errors.Errorf("target %d is empty, and Gorgonia gives its loss the wrong sign; leave the sample out", i)
		case lengths[i] < 0 || lengths[i] > room:
			return nil, errors.Errorf("target %d has length %d, want one from 1 to %d", i, lengths[i], room)
		case frames[i] < 1 || frames[i] > shape[0]:
			return nil, errors.Errorf("input %d has length %d, want one from 1 to %d", i, frames[i], shape[0])
		}
		batch[i] = transcript{states: []int{0}, frames: frames[i], weight: 1}
		if reduction == G.ReductionMean {
			batch[i].weight = 1 / float64(lengths[i]*len(batch))
		}
		for _, label := range labels[:lengths[i]] {
			if label < 0 || label >= shape[2] {
				return nil, errors.Errorf("target %d has the label %d, want one from 0 to %d", i, label, shape[2]-1)
			}
			batch[i].states = append(batch[i].states, label, 0)
		}
		labels = labels[taken:]
	}
	return batch, nil
}

// ctcGrad returns the kernel of the gradient. Its inputs are the upstream gradient and the scores. The gradient
// of a score is minus the fraction of the total weight that belongs to alignments which use that score.
func ctcGrad[T kernel.Float](batch []transcript, classes int) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		clear(dst)
		upstream, scores := float64(in[0][0]), in[1]
		for sample, t := range batch {
			index := func(frame, state int) int { return (frame*len(batch)+sample)*classes + t.states[state] }
			score := func(frame, state int) float64 { return float64(scores[index(frame, state)]) }
			lastFrame, last := t.frames-1, len(t.states)-1
			before := t.arrivals(score, func(state int) int { return t.states[state] })
			after := t.arrivals(
				func(frame, state int) float64 { return score(lastFrame-frame, last-state) },
				func(state int) int { return t.states[last-state] })

			through := func(frame, state int) float64 {
				return before[frame][state] + score(frame, state) + after[lastFrame-frame][last-state]
			}
			total := logAdd(through(0, 0), through(0, 1))
			for frame := range before {
				for state := range t.states {
					dst[index(frame, state)] -= T(upstream * t.weight * math.Exp(through(frame, state)-total))
				}
			}
		}
	}
}

// arrivals is the forward half of the algorithm. For each frame and state, it returns the logarithm of
// the summed weights of the partial alignments that arrive there, not counting that frame's own score.
// Called with the frames and the states reversed, it is the backward half.
func (t transcript) arrivals(score func(frame, state int) float64, label func(state int) int) [][]float64 {
	all := make([][]float64, t.frames)
	for frame := range all {
		all[frame] = make([]float64, len(t.states))
		from := func(state int) float64 { return all[frame-1][state] + score(frame-1, state) }
		for state := range t.states {
			var sum float64
			switch {
			case frame == 0 && state > 1:
				sum = math.Inf(-1)
			case frame == 0:
			case state == 0:
				sum = from(0)
			case state > 1 && label(state) != label(state-2): // the blank between them may be skipped
				sum = logAdd(logAdd(from(state), from(state-1)), from(state-2))
			default:
				sum = logAdd(from(state), from(state-1))
			}
			all[frame][state] = sum
		}
	}
	return all
}

// logAdd returns log(e^a + e^b).
func logAdd(a, b float64) float64 {
	larger := max(a, b)
	if math.IsInf(larger, 0) {
		return larger
	}
	return larger + math.Log1p(math.Exp(min(a, b)-larger))
}
