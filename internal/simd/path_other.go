//go:build purego || !(amd64 || arm64)

package simd

// vectorPaths returns no path, because this build has no assembly.
func vectorPaths() []Path { return nil }

// StoreFence does nothing, because portable Go uses no non-temporal stores.
func StoreFence() {}

// Prefetch does nothing, because portable Go has no prefetch instruction.
func Prefetch(uintptr, int) {}
