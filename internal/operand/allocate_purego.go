//go:build purego

package operand

func allocate(n int) []byte { return make([]byte, n) }
