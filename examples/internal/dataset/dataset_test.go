package dataset

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestDigits(t *testing.T) {
	data, err := Digits()
	if err != nil {
		t.Fatal(err)
	}
	var counts [10]int
	distinct := map[string]bool{}
	for _, set := range []Set{data.Train, data.Test} {
		for i, label := range set.Labels {
			counts[label]++
			distinct[fmt.Sprint(set.Image(i))] = true
		}
		lo, hi := slices.Min(set.Pixels), slices.Max(set.Pixels)
		if lo != 0 || hi != 1 {
			t.Errorf("pixels go from %v to %v, want 0 to 1", lo, hi)
		}
	}
	if want := [10]int{178, 182, 177, 183, 181, 182, 181, 179, 174, 180}; counts != want {
		t.Errorf("the classes have %v images, want %v", counts, want)
	}
	if len(distinct) != 1797 || data.Test.Len() != 359 {
		t.Errorf("%d distinct images with %d held out, want 1797 with 359", len(distinct), data.Test.Len())
	}
}

func encode(values []uint8, shape ...uint32) []byte {
	file := []byte{0, 0, 8, byte(len(shape))}
	for _, n := range shape {
		file = binary.BigEndian.AppendUint32(file, n)
	}
	return append(file, values...)
}

func zipped(file []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(file) // Writing to a buffer cannot fail.
	_ = w.Close()
	return out.Bytes()
}

const (
	trainImages = "train-images-idx3-ubyte"
	trainLabels = "train-labels-idx1-ubyte"
	testImages  = "t10k-images-idx3-ubyte"
	testLabels  = "t10k-labels-idx1-ubyte"
)

func sample() map[string][]byte {
	return map[string][]byte{
		trainImages: encode([]uint8{0, 51, 255, 102}, 2, 1, 2),
		trainLabels: encode([]uint8{2, 0}, 2),
		testImages:  encode([]uint8{255, 0}, 1, 1, 2),
		testLabels:  encode([]uint8{1}, 1),
	}
}

// directory returns a temporary directory that holds the given files, leaving out those that are
// nil.
func directory(t *testing.T, files map[string][]byte) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if content == nil {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestIDXUnderItsUsualNames(t *testing.T) {
	want := Data{
		Train:   Set{Height: 1, Width: 2, Pixels: []float32{0, 0.2, 1, 0.4}, Labels: []uint8{2, 0}},
		Test:    Set{Height: 1, Width: 2, Pixels: []float32{1, 0}, Labels: []uint8{1}},
		Classes: 3,
	}
	for _, separator := range []string{"-idx", ".idx"} {
		for _, suffix := range []string{"", ".gz"} {
			for _, pack := range []func([]byte) []byte{bytes.Clone, zipped} {
				files := map[string][]byte{}
				for name, content := range sample() {
					files[strings.Replace(name, "-idx", separator, 1)+suffix] = pack(content)
				}
				if got, err := IDX(directory(t, files)); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%s%s: got %v, %v", separator, suffix, got, err)
				}
			}
		}
	}
}

func TestIDXUnderEMNISTsNames(t *testing.T) {
	files := map[string][]byte{}
	for name, file := range sample() {
		name = "EMNIST-Digits-" + strings.ToUpper(strings.Replace(name, "t10k", "test", 1))
		files[name], files[name+".GZ"], files["._"+name] = file, zipped(file), []byte("what macOS adds to an archive")
	}
	if _, err := IDX(directory(t, files)); err != nil {
		t.Error(err)
	}
	files["emnist-letters-train-images-idx3-ubyte"] = sample()[trainImages]
	if _, err := IDX(directory(t, files)); err == nil || !strings.Contains(err.Error(), "several files match") || !strings.Contains(err.Error(), "emnist-letters") {
		t.Errorf("got %v, want an error that lists both", err)
	}
}

func TestIDXErrorsNameTheFileAndTheCause(t *testing.T) {
	packed := zipped(sample()[trainImages])
	corrupt := slices.Clone(packed)
	corrupt[len(corrupt)-6]++
	for _, c := range []struct {
		file    string
		content []byte
		cause   string
	}{
		{testLabels, nil, "no such file"},
		{trainImages, []byte{}, "the header is incomplete"},
		{trainImages, sample()[trainImages][:9], "the header is incomplete"},
		{trainImages, sample()[trainImages][:18], "claims 4 values, of shape [2 1 2], and the file holds 2"},
		{trainImages, packed[:5], "bad gzip header"},
		{trainImages, packed[:len(packed)/2], "truncated"},
		{trainImages, packed[:len(packed)-3], "the gzip checksum is missing"},
		{trainImages, corrupt, "invalid checksum"},
		{trainImages, []byte("<html>Not found</html>"), "the magic number is"},
		{trainLabels, sample()[trainImages], "the magic number is 0x00000803, want 0x00000801"},
		{trainImages, encode([]uint8{1}, 2_000_000, 28, 28), "claims 1568000000 values"},
		{trainImages, encode(nil, 1<<31, 1<<31, 4), "more than a file can hold"},
		{testImages, encode(nil, 0, 1, 2), "empty shape"},
		{testLabels, encode([]uint8{1, 1}, 1), "holds more than the 1 values"},
		{trainLabels, encode([]uint8{1, 1, 1}, 3), "has 3 labels, but"},
		{testImages, encode([]uint8{1, 1}, 1, 2, 1), "images are 2×1, but"},
		{testLabels, encode([]uint8{3}, 1), "has label 3, but"},
		{trainLabels, encode([]uint8{0, 0}, 2), "every label is 0"},
	} {
		files := sample()
		files[c.file] = c.content
		dir := directory(t, files)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := IDX(dir)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.HasPrefix(err.Error(), filepath.Join(dir, c.file)) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want an error about %s with %q", err, c.file, c.cause)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
			t.Errorf("%s: allocated %d bytes for tiny files", c.cause, used)
		}
	}
}

func FuzzReadIDX(f *testing.F) {
	for _, file := range sample() {
		f.Add(file, file[3])
		f.Add(zipped(file), file[3])
	}
	f.Fuzz(func(t *testing.T, file []byte, rank uint8) {
		shape, values, err := readIDX(bytes.NewReader(file), int(rank%4))
		if err != nil {
			return
		}
		size, header := 1, []uint32(nil)
		for _, n := range shape {
			size, header = size*n, append(header, uint32(n))
		}
		if size == 0 || len(values) != size {
			t.Errorf("%d values for shape %v", len(values), shape)
		}
		if file[0] == 0 && !bytes.Equal(encode(values, header...), file) {
			t.Errorf("shape %v and values %v are not the file %v", shape, values, file)
		}
	})
}
