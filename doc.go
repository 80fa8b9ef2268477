// Package activation provides activation functions as Gorgonia ops, on SIMD
// kernels that need no cgo.
//
// Each activation has a function that adds it to a graph, as Gorgonia's own do:
//
//	h, err := activation.LeakyReLU(x, activation.DefaultAlpha)
//
// Each also has a constructor for an op value, which carries the less common
// parameters, fuses a bias, and runs on tensors without a graph:
//
//	op := activation.NewSoftplusOp(2)
//	h, err := op.ApplyBias(xw, bias, -1) // in a graph
//	y, err := op.Do(t)                   // on a tensor
//
// # Inputs
//
// Inputs are float32 or float64, of any rank and with any strides. A result has
// the dtype of x, and parameters and other inputs are rounded to that first.
// Bad input gets an error before anything is written, and never a panic.
//
// # Results
//
// A NaN gives a NaN, infinities give the limit, and subnormal results are kept.
// A result does not depend on an element's place, on the layout, on the number
// of threads, or on which vector instructions the CPU has. Error bounds are in
// units in the last place (ULP) of the exact result, and hold for every input.
package activation

import "github.com/activation/activation/internal/kernel"

// Kernels returns the kernels in use: "avx512", "avx2", "neon" or "go".
//
// They are the widest that the CPU has. GODEBUG=cpu.avx512f=off steps down to
// AVX2, and the build tag purego leaves only portable Go.
func Kernels() string { return kernel.Active().String() }
