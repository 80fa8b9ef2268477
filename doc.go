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
// The ops work with G.Grad and with a machine on a whole graph. The rest of the package is optional:
//
//   - [Grad] and [Subgraph] replace G.Grad and SubgraphRoots, and avoid the faults in Gorgonia that
//     give wrong gradients and results without an error.
//   - [MeanCrossEntropy], [MaskedSoftmax], [Dropout], [Split] and [Op.ApplyGate] complete a classifier,
//     a transformer or an LSTM.
//   - [Define] and [DefineLearnable] turn a formula into an op.
//   - [InputGrad] gives derivatives that a loss can be built on.
//   - [StopGradient] removes a value's gradient, and [StraightThrough] replaces it.
//   - [Map] runs an op on a plain slice.
//
// # Inputs
//
// Inputs are float32 or float64, apart from classes and masks, of any rank and with any
// strides. A result has the dtype of x, and parameters and other inputs are rounded to that
// first. In a graph, an input may be a constant, provided that at least one other input belongs to
// the graph. Bad input gets an error before anything is written, and never a panic.
//
// # Results
//
// Unless a function's comment says otherwise, a NaN gives a NaN and an infinity gives the
// function's limit. Subnormal results are kept. A result does not depend on an element's position,
// on the layout or on the number of threads. AVX-512, AVX2 and NEON give the same bits. Portable
// Go, which other CPUs run, keeps the same error bounds and often differs in the last place.
//
// Error bounds are in units in the last place (ULP) of the exact result. The vector kernels
// of the elementwise ops are checked on every float32 at the usual parameters, and everything
// else is checked on samples. A bound in a function's comment applies to the function's value.
// A gradient is within 8 ULP, except near a point where it crosses zero. There its absolute
// error is at most 2 ULP of the number 1.
package activation

import "github.com/activation/activation/internal/simd"

// Kernels returns the kernels in use: "avx512", "avx2", "neon" or "go".
//
// The package picks the widest vectors that the CPU has. GODEBUG=cpu.avx512f=off steps down to
// AVX2, and the build tag purego leaves only portable Go.
func Kernels() string { return simd.Active().String() }
