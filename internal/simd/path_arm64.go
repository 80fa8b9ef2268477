//go:build !purego

package simd

// Go requires NEON of every arm64 CPU.
func vectorPaths() []Path { return []Path{neon} }

// StoreFence has nothing to order here.
func StoreFence() {}

// Prefetch does nothing here, because no measurement says that it would help.
func Prefetch(uintptr, int) {}
