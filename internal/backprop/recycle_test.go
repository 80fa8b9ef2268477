package backprop

import (
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// In the tests, memory that is taken back is filled with NaN.
func TestAViewKeepsAllOfItsResult(t *testing.T) {
	r := new(results)
	results := make([]G.Value, 2)
	r.reusable = []*G.Value{&results[0], &results[1]}
	for i := range results {
		result := operand.NewDense(tensor.Float64, tensor.Shape{16})
		result.Zero()
		results[i] = result
	}
	end, err := results[0].(*tensor.Dense).Slice(G.S(14, 16))
	if err != nil {
		t.Fatal(err)
	}
	r.recycle([]G.Value{end}, nil)
	viewed, other := results[0].(*tensor.Dense).Float64s(), results[1].(*tensor.Dense).Float64s()
	if viewed[15] != 0 || !math.IsNaN(other[15]) {
		t.Errorf("the result with a view holds %v and the other %v, want 0 and NaN", viewed[15], other[15])
	}
}
