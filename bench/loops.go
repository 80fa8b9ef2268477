package main

import (
	"crypto/subtle"
	"math"
	"unsafe"

	"github.com/activation/activation/internal/kernel"
)

// twoReadsOneWrite is the memory traffic of a gradient and no more, by the
// standard library's vectorized XOR.
func twoReadsOneWrite[T kernel.Float](dst, x, g []T) {
	bytes := func(v []T) []byte {
		return unsafe.Slice((*byte)(unsafe.Pointer(&v[0])), len(v)*int(unsafe.Sizeof(v[0])))
	}
	subtle.XORBytes(bytes(dst), bytes(x), bytes(g))
}

// plainLoop returns what a user would write by hand, for the first four
// activations. PReLU's slope is along the last axis.
func plainLoop[T kernel.Float](j job, slope, dslope []T) func(dst, x, g []T) {
	switch j.Op + " " + j.Passes {
	case "LeakyReLU value":
		return func(dst, x, _ []T) { leaky(dst, x, x) }
	case "LeakyReLU gradient":
		return leaky[T]
	case "ReLU6 value":
		return func(dst, x, _ []T) {
			for i, v := range x {
				dst[i] = min(max(v, 0), 6)
			}
		}
	case "ReLU6 gradient":
		return func(dst, x, g []T) {
			for i, v := range x {
				if dst[i] = 0; 0 < v && v < 6 {
					dst[i] = g[i]
				}
			}
		}
	case "PReLU value":
		return func(dst, x, _ []T) {
			for row := 0; row < len(x); row += len(slope) {
				for k, a := range slope {
					if dst[row+k] = x[row+k]; x[row+k] <= 0 {
						dst[row+k] *= a
					}
				}
			}
		}
	case "PReLU gradient":
		return func(dst, x, g []T) {
			clear(dslope)
			for row := 0; row < len(x); row += len(slope) {
				for k, a := range slope {
					if dst[row+k] = g[row+k]; x[row+k] <= 0 {
						dst[row+k] *= a
						dslope[k] += g[row+k] * x[row+k]
					}
				}
			}
		}
	case "Softplus value":
		return func(dst, x, _ []T) {
			for i, v := range x {
				dst[i] = T(math.Log1p(math.Exp(float64(v))))
			}
		}
	case "Softplus gradient":
		return func(dst, x, g []T) {
			for i, v := range x {
				dst[i] = g[i] / T(1+math.Exp(float64(-v)))
			}
		}
	default:
		return nil
	}
}

func leaky[T kernel.Float](dst, x, g []T) {
	for i, v := range x {
		if dst[i] = g[i]; v <= 0 {
			dst[i] *= 0.01
		}
	}
}
