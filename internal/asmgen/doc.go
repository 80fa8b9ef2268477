// Package asmgen generates the assembly of package simd, for AVX-512, AVX2 and NEON. Each
// computation is written once, as a Go function that builds an expression graph from the operations
// in expr.go. [Files] compiles those graphs. [Interpret] and [InterpretFold] evaluate them one
// element at a time, so that tests can require the same bits of every instruction set. The package
// imports nothing else of this module.
//
// # What is generated
//
//   - A recipe is the formula of an elementwise loop, such as dst[i] = x[i]·a[i].
//   - A fold is the formula of a loop over the rows of a matrix. It can write a result for each
//     element, and accumulate reductions for each row, such as the row's sum or maximum.
//   - A row's state is the few numbers that folds read and accumulate. A slot is one of those
//     numbers. An update is a formula that changes the state between two folds.
//   - A fold runs along rows, with consecutive elements of one long row in the lanes of a vector,
//     or across rows that lie side by side, with a different row in each lane.
//   - A family is the recipes and folds that go into the same generated files.
//   - A routine is one assembly function: a formula and its loops, for one instruction set (an
//     arch) and one floating-point type (a format). Each routine has its own constants, so a new
//     recipe does not change the code of another.
//
// # Units of work
//
//   - A block is the vectors that one iteration of an unrolled loop handles.
//   - A chunk is up to 1 KiB of whole blocks, and a pass is one of several loops over a chunk.
//   - A line is 64 bytes of a long row, and a group is four lines. A line need not be aligned as
//     a cache line is.
//   - A segment is 128 bits of a vector. Many shuffle instructions work within each segment.
//
// # Numerical devices
//
//   - The lift is a factor of 2^60 for float32, or 2^480 for float64. A lifted value has been
//     multiplied by it, to keep the value from being subnormal. For example, e^−100 is subnormal as
//     a float32, with 5 significant bits, but 2^60·e^−100 has all 24. A recipe divides the lift out
//     at its end. In this package's code and comments, lift is the exponent, so the factor is
//     2^lift. In the formula texts, which become comments of package simd, lift is the factor.
//   - A rounder is a constant so large that adding it rounds a number to an integer, or to a
//     multiple of another power of 2. The low bits of the sum then count those multiples. In
//     float32, 2.7 + 1.5·2^23 is 3 + 1.5·2^23.
//   - The excess of a rounded result is its rounding error: the rounded value minus the exact one.
//   - A guard is a clamp or a rescaling that only extreme inputs need. See rangecheck.go.
//
// # Scheduling
//
// Four steps turn a graph into instructions. None changes a result. Take y = (g + g)·√(x + 1).
//
// First, planPasses may split the loop (loop fission), at the nodes that the recipe has marked with
// cut. With a cut at the square root, one pass would store √(x + 1) for a whole chunk in a buffer
// on the stack, and a second pass would multiply. That helps a long recipe, whose live values would
// not fit the registers. The other steps apply to each pass. The example goes on without a cut.
//
// Second, order sorts the nodes topologically. It computes the deepest argument first, so that d
// need not occupy a register during the longer chain:
//
//	s = x + 1;  r = √s;  d = g + g;  y = d·r
//
// Third, interleave unrolls the loop, and follows each operation with its copies for the other
// vectors of the block. The CPU then has independent work while it waits for a result. With two
// vectors (real loops have up to eight), the order is:
//
//	s0 s1  r0 r1  d0 d1  y0 y1
//
// Fourth, an allocator walks that list and assigns registers. It loads x0 just before s0, and frees
// a register at its value's last use, so r0 can reuse the register of s0. If no register is free,
// it evicts the value whose next use is furthest away. The arch writes each instruction.
package asmgen
