package kernel

import "math"

// This file expands one 64-bit seed into a random number for each element of a tensor.
//
// The generator is the SplitMix64 of Steele, Lea and Flood. Its state grows by a constant at each
// step, and its output is a hash of that state. The loops run on the calling goroutine, so the
// draws depend on the seed alone, and not on the number of threads.

// golden is SplitMix64's step, 2⁶⁴ divided by the golden ratio.
const golden = 0x9e3779b97f4a7c15

// mix is SplitMix64's hash. No two inputs have the same hash.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// StreamSeed derives a seed for one of several streams of draws from a random number.
// Two streams get unrelated seeds, even from the same number.
func StreamSeed(number, stream uint64) uint64 { return mix(mix(number) + stream) }

// DrawUniform fills dst with draws from the uniform distribution between middle − radius and middle + radius.
func DrawUniform[T Float](dst []T, seed uint64, middle, radius float64) {
	state := seed
	for i := range dst {
		state += golden
		// The top 52 bits, as a signed number, give an offset strictly between −1 and 1.
		offset := float64(int64(mix(state))>>12)*0x1p-51 + 0x1p-52
		// The conversion forbids a fused multiply-add, so that every CPU rounds alike.
		dst[i] = T(middle + float64(radius*offset))
	}
}

// DrawBernoulli sets each element of dst to 0 with probability p, and otherwise to value.
// An element takes 32 random bits, so p is rounded to a multiple of 2⁻³².
func DrawBernoulli[T Float](dst []T, seed uint64, p float64, value T) {
	// An element is 0 if its bits are below the limit, which is when bits − limit has its sign bit set.
	// Indexing by that bit avoids a branch that the CPU could not predict.
	limit, bySign := uint64(math.Round(p*0x1p32)), [2]T{value, 0}
	state := seed
	for ; len(dst) >= 2; dst = dst[2:] {
		state += golden
		bits := mix(state)
		dst[0], dst[1] = bySign[(bits>>32-limit)>>63], bySign[(bits&math.MaxUint32-limit)>>63]
	}
	if len(dst) > 0 {
		dst[0] = bySign[(mix(state+golden)>>32-limit)>>63]
	}
}
