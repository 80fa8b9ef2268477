package onnxops

import (
	"math"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// This file mends gonnx's matrix products.

// aroundMatMul gives gonnx one pair of matrices at a time. Its own loop over a batch
// loses each axis of length 1.
func aroundMatMul(_ *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	a, b := inputs[0].Shape().Clone(), inputs[1].Shape().Clone()
	if len(a) == 0 || len(b) == 0 {
		return nil, errors.Errorf("A has shape %v and B %v, want no scalars", a, b)
	}
	var last []int // the axes of the result that follow the batch
	if len(a) == 1 {
		a = tensor.Shape{1, a[0]}
	} else {
		last = append(last, a[len(a)-2])
	}
	if len(b) == 1 {
		b = tensor.Shape{b[0], 1}
	} else {
		last = append(last, b[len(b)-1])
	}
	m, k, n := a[len(a)-2], a[len(a)-1], b[len(b)-1]
	batch, err := commonShape(a[:len(a)-2], b[:len(b)-2])
	if err != nil || b[len(b)-2] != k {
		return nil, errors.Errorf("A has shape %v and B %v, which cannot be multiplied", inputs[0].Shape(), inputs[1].Shape())
	}
	shape := append(slices.Clone(batch), last...)
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	if len(b) == 2 { // all the rows of A meet the same matrix
		m, batch = size(a)/k, nil
		a = tensor.Shape{m, k}
	}

	y := tensor.NewDense(inputs[0].Dtype(), shape)
	allA, allB := stridedOf(inputs[0]).reshaped(a...), stridedOf(inputs[1]).reshaped(b...)
	for i := 0; i < size(batch); i++ {
		left, right := matrixAt(allA, batch, i), matrixAt(allB, batch, i)
		product, err := gonnx(left.reshaped(m, k), right.reshaped(k, n))
		if err != nil {
			return nil, err
		}
		part := product[0].(*tensor.Dense)
		restoreNaNs(part, left, right)
		copy(y.Raw[i*len(part.Raw):], part.Raw)
	}
	return one(y)
}

// matrixAt returns matrix i of t, once that is broadcast to the batch.
func matrixAt(t *tensor.Dense, batch []int, i int) strided {
	s := stridedOf(t).broadcast(append(slices.Clone(batch), t.Shape()[t.Dims()-2:]...))
	for axis := len(batch) - 1; axis >= 0; axis-- {
		s.offset += i % batch[axis] * s.strides[axis]
		i /= batch[axis]
	}
	s.shape, s.strides = s.shape[len(batch):], s.strides[len(batch):]
	return s
}

func aroundGemm(node *onnx.NodeProto, inputs []tensor.Tensor, gonnx applier) ([]tensor.Tensor, error) {
	a, b, c := stridedOf(inputs[0]), stridedOf(inputs[1]), inputs[2]
	if len(a.shape) != 2 || len(b.shape) != 2 {
		return nil, errors.Errorf("A has shape %v and B %v, want matrices", inputs[0].Shape(), inputs[1].Shape())
	}
	if attribute(node, "transA").GetI() != 0 {
		a = a.transposed()
	}
	if attribute(node, "transB").GetI() != 0 {
		b = b.transposed()
	}
	if err := checkSize([]int{a.shape[0], b.shape[1]}); err != nil {
		return nil, err
	}
	if beta := attribute(node, "beta"); beta != nil && beta.GetF() == 0 {
		c = nil // ONNX Runtime does not read it, so an infinity there makes no NaN
	}
	outputs, err := gonnx(inputs[0], inputs[1], c)
	if err != nil {
		return nil, err
	}
	restoreNaNs(outputs[0].(*tensor.Dense), a, b)
	return outputs, nil
}

// restoreNaNs corrects the product y of two matrices. Gonum's BLAS skips each 0 of the
// first, and so loses the NaN that it makes with an infinity or a NaN of the second.
func restoreNaNs(y *tensor.Dense, a, b strided) {
	switch y.Dtype() {
	case tensor.Float32:
		restoreNaNsIn(y.Float32s(), a.of.Float32s(), b.of.Float32s(), a, b)
	case tensor.Float64:
		restoreNaNsIn(y.Float64s(), a.of.Float64s(), b.of.Float64s(), a, b)
	}
}

func restoreNaNsIn[T float32 | float64](y, aMemory, bMemory []T, a, b strided) {
	rows, inner, columns := a.shape[0], a.shape[1], b.shape[1]
	for k := 0; k < inner; k++ {
		for j := 0; j < columns; j++ {
			if bMemory[b.at(k, j)]*0 == 0 { // it is finite
				continue
			}
			for i := 0; i < rows; i++ {
				if aMemory[a.at(i, k)] == 0 {
					y[i*columns+j] = T(math.NaN())
				}
			}
		}
	}
}
