//go:build unix

package guard

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate maps size bytes, rounded up to whole pages, and one more page at each end. It makes only
// the middle accessible.
func allocate(size int) (r Region, free func() error, err error) {
	page := os.Getpagesize()
	size = (size + page - 1) / page * page
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil, err
	}
	r = all[page : page+size]
	return r, func() error { return unix.Munmap(all) }, unix.Mprotect(r, unix.PROT_READ|unix.PROT_WRITE)
}
