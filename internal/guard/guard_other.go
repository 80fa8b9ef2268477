//go:build !unix

package guard

// allocate returns ordinary memory, because guard pages are implemented only for Unix. The tests
// then still check their results, but cannot catch a stray access.
func allocate(size int) (r Region, free func() error, err error) {
	return make(Region, size), func() error { return nil }, nil
}
