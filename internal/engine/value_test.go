package engine_test

import (
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/optest"
)

func TestAValueOverwritesOnlyAnInputOfItsType(t *testing.T) {
	in := engine.Givens(optest.InputsOf([]G.Value{
		optest.Zeros(4), optest.Zeros(4), optest.Dense(make([]float32, 4)), optest.Zeros(4, 1),
	}))
	for i, want := range []bool{true, true, false, false} {
		if got := in[0].Mul(in[i]).CanOverwrite(1); got != want {
			t.Errorf("a product of %v over %v: got %v, want %v", in[0].Type, in[i].Type, got, want)
		}
	}
}
