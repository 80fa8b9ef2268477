package asmgen

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"
)

var generate = flag.Bool("generate", false, "rewrite the generated files of package simd")

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := Files()
	if err != nil {
		t.Fatal(err)
	}
	present, err := filepath.Glob(filepath.Join("..", "simd", "gen_*"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range present {
		if name := filepath.Base(path); files[name] == nil && name != "gen_tables.go" { // fit.py writes that file.
			t.Errorf("%s belongs to no family: remove it", path)
		}
	}
	for name, want := range files {
		path := filepath.Join("..", "simd", name)
		if *generate {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is missing or stale: run go generate ./...", path)
		}
	}
}
