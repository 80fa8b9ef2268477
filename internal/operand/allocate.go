//go:build !purego

package operand

import (
	"strings"
	"unsafe"
)

// allocate returns n bytes that may not be zeroed. A Builder is the standard library's one way to such memory.
func allocate(n int) []byte {
	if n < 1024 { // which gains nothing, and which make aligns for any dtype
		return make([]byte, n)
	}
	var b strings.Builder
	b.Grow(n)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), n)
}
