//go:build !purego

package simd

// vectorPaths needs no feature test, because Go requires NEON of every arm64 CPU.
func vectorPaths() []Path { return []Path{neon} }

// StoreFence does nothing on arm64, whose routines use no non-temporal stores.
func StoreFence() {}

// Prefetch does nothing on arm64, where no measurement shows that it would help.
func Prefetch(uintptr, int) {}
