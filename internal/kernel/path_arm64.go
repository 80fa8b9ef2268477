//go:build !purego

package kernel

// Go requires NEON of every arm64 CPU.
func vectorPaths() []Path { return []Path{neon} }

func storeFence() {}
