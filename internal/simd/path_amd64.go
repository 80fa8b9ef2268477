//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func vectorPaths() (paths []Path) {
	if cpu.X86.HasAVX512F {
		paths = append(paths, avx512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		paths = append(paths, avx2)
	}
	return paths
}

// StoreFence orders non-temporal stores before all later ones.
func StoreFence()

// Prefetch asks the CPU to load some bytes into its cache. It is only a hint, so any address is safe.
func Prefetch(address uintptr, bytes int)
