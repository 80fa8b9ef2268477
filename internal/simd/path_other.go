//go:build purego || !(amd64 || arm64)

package simd

func vectorPaths() []Path { return nil }

// StoreFence has nothing to order here.
func StoreFence() {}

// Prefetch does nothing here, because no measurement says that it would help.
func Prefetch(uintptr, int) {}
