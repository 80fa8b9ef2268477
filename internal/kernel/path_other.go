//go:build purego || !(amd64 || arm64)

package kernel

func vectorPaths() []Path { return nil }

func storeFence() {}
