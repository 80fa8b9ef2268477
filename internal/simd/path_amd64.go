//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// vectorPaths lists the assembly paths that this CPU can run, fastest first.
func vectorPaths() (paths []Path) {
	if cpu.X86.HasAVX512F {
		paths = append(paths, avx512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		paths = append(paths, avx2)
	}
	return paths
}

// StoreFence makes earlier non-temporal stores visible before any later store. It must follow
// the routines that ran with [MainMemory], before another thread reads their results.
func StoreFence()

// Prefetch asks the CPU to load the given number of bytes, from address on, into its cache.
// It is only a hint and cannot fault, so any address is safe.
func Prefetch(address uintptr, bytes int)
