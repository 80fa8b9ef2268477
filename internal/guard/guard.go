// Package guard gives tests memory that faults when they step outside it.
package guard

import (
	"testing"
	"unsafe"
)

// A Region is memory between two pages that may not be touched.
type Region []byte

// New returns a region of at least size bytes, which lasts until the test ends.
func New(t testing.TB, size int) Region {
	t.Helper()
	r, free, err := allocate(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := free(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// Slice returns n elements that touch the region's end, or else its start.
func Slice[T float32 | float64](r Region, n int, atEnd bool) []T {
	all := unsafe.Slice((*T)(unsafe.Pointer(&r[0])), len(r)/int(unsafe.Sizeof(T(0))))
	if atEnd && n > 0 {
		return all[len(all)-n:]
	}
	return all[:n:n]
}
