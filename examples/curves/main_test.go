package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/activation/activation/examples/internal/fit/fittest"
)

func TestDrawsAPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "curves.png")
	fittest.Command(run).Output(t, path)
	fittest.CheckPicture(t, path)
}

func TestWritesNoOtherFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "curves.svg")
	err := run([]string{path}, io.Discard)
	if _, missing := os.Stat(path); err == nil || !strings.Contains(err.Error(), "ends in .png") || missing == nil {
		t.Errorf("got the error %v, and for the file %v", err, missing)
	}
}
