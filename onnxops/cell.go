package onnxops

import (
	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
)

// A cell computes one time step of a recurrent layer, for a whole batch.
//
// The weights and biases list the gates in the specification's order: update, reset and candidate
// for a GRU, and input, output, forget and candidate for an LSTM. Each state and each gate is a
// matrix with one row for each sequence of the batch, and one column for each hidden unit.
type cell[T kernel.Float] struct {
	features, hidden int
	w, r, bias       []T // the inputs W, R and B; bias has W's biases and then R's, or is nil
	activations      []activation.Op

	x     []T   // the input at this time step
	h, c  []T   // the hidden state, and an LSTM's cell state
	gates []T   // scratch memory for all the gates, one after another
	err   error // the first error from an activation
}

func (s *cell[T]) gate(i int) []T { return s.gates[i*len(s.h):][:len(s.h)] }

// addInput adds x·Wᵀ and its bias to dst, for one gate.
func (s *cell[T]) addInput(dst []T, gate int) {
	addLinear(dst, s.x, s.w[gate*s.hidden*s.features:][:s.hidden*s.features], s.features)
	if s.bias != nil {
		addToRows(dst, s.bias[gate*s.hidden:][:s.hidden])
	}
}

// addState adds h·Rᵀ and its bias to dst, for one gate.
func (s *cell[T]) addState(dst, h []T, gate int) {
	addLinear(dst, h, s.r[gate*s.hidden*s.hidden:][:s.hidden*s.hidden], s.hidden)
	if s.bias != nil {
		addToRows(dst, s.bias[len(s.bias)/2+gate*s.hidden:][:s.hidden])
	}
}

// begin starts a time step. It sets each gate whose index is below gates to x·Wᵀ + h·Rᵀ plus its
// biases, and any later gate to 0.
func (s *cell[T]) begin(gates int) {
	clear(s.gates)
	for i := 0; i < gates; i++ {
		s.addInput(s.gate(i), i)
		s.addState(s.gate(i), s.h, i)
	}
}

// activate sets dst to f(x), where f is s.activations[which].
func (s *cell[T]) activate(which int, dst, x []T) {
	if s.err == nil {
		s.err = activation.Map(s.activations[which], dst, x)
	}
}

func (s *cell[T]) rnn() {
	s.begin(1)
	s.activate(0, s.h, s.gate(0))
}

// gru computes one step of a GRU. With linearBeforeReset, the reset gate multiplies h·Rᵀ plus its
// bias, as in PyTorch. Otherwise it multiplies h before the product.
func (s *cell[T]) gru(linearBeforeReset bool) {
	s.begin(2)
	update, reset, candidate := s.gate(0), s.gate(1), s.gate(2)
	s.activate(0, update, update)
	s.activate(0, reset, reset)
	if linearBeforeReset {
		s.addState(candidate, s.h, 2)
		calculate(opMul, candidate, candidate, reset)
	} else {
		calculate(opMul, reset, reset, s.h)
		s.addState(candidate, reset, 2)
	}
	s.addInput(candidate, 2)
	s.activate(1, candidate, candidate)
	for i, z := range update {
		s.h[i] = (1-z)*candidate[i] + z*s.h[i]
	}
}

// lstm computes one step of an LSTM. The peepholes are the weights by which the cell state enters
// the gates, or nil.
func (s *cell[T]) lstm(peepholes []T) {
	s.begin(4)
	activateGate := func(i int) []T {
		gate := s.gate(i)
		for j := 0; j < len(gate) && peepholes != nil; j++ {
			gate[j] += peepholes[i*s.hidden+j%s.hidden] * s.c[j]
		}
		s.activate(0, gate, gate)
		return gate
	}
	input, forget, candidate := activateGate(0), activateGate(2), s.gate(3)
	s.activate(1, candidate, candidate)
	for i := range s.c {
		s.c[i] = forget[i]*s.c[i] + input[i]*candidate[i]
	}
	s.activate(2, s.h, s.c)
	// The output gate comes last, because its peephole reads the new cell state.
	calculate(opMul, s.h, s.h, activateGate(1))
}
