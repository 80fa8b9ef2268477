package asmgen

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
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

func TestRoutineWithoutFormulaIsRefused(t *testing.T) {
	saved := families
	t.Cleanup(func() { families = saved })
	families = []family{{name: "test", recipes: []recipe{{name: "Undescribed", body: softsign}}}}
	if _, err := Files(); err == nil || !strings.Contains(err.Error(), "Undescribed has no formula") {
		t.Errorf("got the error %v, want one that names the recipe", err)
	}
}

func TestSpellOut(t *testing.T) {
	for formula, want := range map[string]string{
		"exp(x)·p0 + g/a":                     "exp(x[i])·params[0] + grad[i]/a[i]",
		"dst = x; Max = max(Max, next)":       "dst[i] = x[i]\n\tMax = max(Max, next[i])",
		"dst[row][column] = src[column][row]": "dst[row][column] = src[column][row]",
	} {
		if got := spellOut(formula); got != want {
			t.Errorf("spellOut(%q) = %q, want %q", formula, got, want)
		}
	}
}
