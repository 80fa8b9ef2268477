// Package activation provides activation functions as Gorgonia ops, on SIMD
// kernels that need no cgo.
//
// Each common activation has a function that adds it to a graph, as Gorgonia's own do:
//
//	h, err := activation.LeakyReLU(x, activation.DefaultAlpha)
//
// Most also have a constructor for an op value, which carries the less common
// parameters, fuses a bias, and runs on tensors without a graph. The rare activations,
// such as Squareplus, have neither: [ByName] returns their op values.
//
//	op := activation.NewSoftplusOp(2)
//	h, err := op.ApplyBias(xw, bias, -1) // in a graph
//	y, err := op.Do(t)                   // on a tensor
//
// [MeanCrossEntropy], [MaskedSoftmax], [Split] and [Op.ApplyGate] complete a classifier, a
// transformer or an LSTM. [Grad] gives the gradients to train it, and [Subgraph] a graph that is
// safe to run. [Define] and [DefineLearnable] make an op of a formula, [InputGrad] gives
// derivatives that a loss can be built on, and [Map] runs an op on a plain slice. [StopGradient]
// and [StraightThrough] give a value no gradient, or another's.
//
// # Inputs
//
// Inputs are float32 or float64, apart from classes and masks, of any rank and with any
// strides. A result has the dtype of x, and parameters and other inputs are rounded to that
// first. In a graph, all inputs but one may be constants. Bad input gets an error before
// anything is written, and never a panic.
//
// # Results
//
// A NaN gives a NaN, infinities give the limit, and subnormal results are kept. A
// result does not depend on an element's place, on the layout or on the number of
// threads. AVX-512, AVX2 and NEON give the same bits. Portable Go, which other CPUs
// run, keeps the same error bounds and often differs in the last place.
//
// Error bounds are in units in the last place (ULP) of the exact result. The vector kernels
// of the elementwise ops are checked on every float32 at the usual parameters, and all else
// on samples. A bound in a function's comment is for its value. A gradient is within 8 ULP.
// Near a point where it crosses zero, its absolute error is at most 2 ULP of the number 1.
package activation

import "github.com/activation/activation/internal/simd"

// Kernels returns the kernels in use: "avx512", "avx2", "neon" or "go".
//
// They are the widest that the CPU has. GODEBUG=cpu.avx512f=off steps down to
// AVX2, and the build tag purego leaves only portable Go.
func Kernels() string { return simd.Active().String() }
