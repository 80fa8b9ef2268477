// Package guard gives tests memory with an inaccessible guard page at each end. Assembly has no
// bounds checks, so this is how a test catches a kernel that reads or writes outside its slice: the
// access faults.
package guard

import (
	"testing"
	"unsafe"
)

// A Region is memory that lies between two guard pages.
type Region []byte

// New returns a region of at least size bytes. It is freed when the test ends.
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

// Slice returns n elements of the region, right next to a guard page. With atEnd they end where the
// region does, which catches an access past the last element. Otherwise they start where it does,
// which catches one before the first.
func Slice[T float32 | float64](r Region, n int, atEnd bool) []T {
	all := unsafe.Slice((*T)(unsafe.Pointer(&r[0])), len(r)/int(unsafe.Sizeof(T(0))))
	if atEnd && n > 0 {
		return all[len(all)-n:]
	}
	return all[:n:n]
}
