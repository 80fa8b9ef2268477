//go:build !unix

package guard

// allocate has no guard pages to give here. The tests still check their results.
func allocate(size int) (r Region, free func() error, err error) {
	return make(Region, size), func() error { return nil }, nil
}
