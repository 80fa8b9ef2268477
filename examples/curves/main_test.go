package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/activation/activation/examples/internal/fit/fittest"
)

func TestDrawsEveryActivation(t *testing.T) {
	drawn := strings.Fields(strings.ToLower(strings.Join(slices.Concat(names...), " ")))
	for _, name := range fittest.Activations(t) {
		if !slices.Contains(drawn, name) {
			t.Errorf("the picture lacks %s", name)
		}
	}
	path := filepath.Join(t.TempDir(), "curves.png")
	if err := draw(path); err != nil {
		t.Fatal(err)
	}
	fittest.CheckPicture(t, path)
}
