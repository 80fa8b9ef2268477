// Package fittest has what the examples' tests and benchmarks share.
package fittest

import (
	"bytes"
	"image/png"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// FashionMNIST returns the directory of that data set, or skips the test.
func FashionMNIST(t *testing.T) string {
	t.Helper()
	const dir = "/usr/share/datasets/fashion-mnist"
	if testing.Short() {
		t.Skip("takes a minute")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs Debian's dataset-fashion-mnist: %v", err)
	}
	return dir
}

// A Command is an example's main function.
type Command func(args []string, out io.Writer) error

// Output runs c, and returns what it prints.
func (c Command) Output(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := c(args, &out); err != nil {
		t.Fatalf("%v: %v", args, err)
	}
	return out.String()
}

// Reaches runs c, and checks that its accuracy is at least percent.
func (c Command) Reaches(t *testing.T, percent float64, args ...string) {
	t.Helper()
	if got := c.Accuracy(t, args...); got < percent {
		t.Errorf("%v: accuracy is %v%%, want at least %v%%", args, got, percent)
	}
}

// Accuracy runs c, and returns the percentage on its last line.
func (c Command) Accuracy(t *testing.T, args ...string) float64 {
	t.Helper()
	out := c.Output(t, args...)
	last := regexp.MustCompile(`\ntest accuracy: (\d+\.\d)%\n$`).FindStringSubmatch(out)
	if last == nil {
		t.Fatalf("%v: the last line is not the accuracy:\n%s", args, out)
	}
	percent, _ := strconv.ParseFloat(last[1], 64) // The pattern matches only valid numbers.
	return percent
}

// CheckPicture checks that path is a PNG file with curves in it. It counts the coloured pixels,
// because the axes and the text are grey.
func CheckPicture(t *testing.T, path string) {
	t.Helper()
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	coloured := 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, _, b, _ := picture.At(x, y).RGBA(); r != b {
				coloured++
			}
		}
	}
	if coloured < 500 {
		t.Errorf("%s has %d coloured pixels, too few for curves", path, coloured)
	}
}
