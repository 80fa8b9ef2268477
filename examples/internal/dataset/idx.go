package dataset

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// IDX reads a data set in MNIST's format from the four files in dir. The files must have their
// usual names, such as train-images-idx3-ubyte. A name may be in any case and have any prefix, and
// a file may be gzipped.
func IDX(dir string) (Data, error) {
	var files [4]idxFile
	for i, f := range []struct {
		part, content string
		rank          int
	}{{"train", "images", 3}, {"train", "labels", 1}, {"t10k|test", "images", 3}, {"t10k|test", "labels", 1}} {
		var err error
		if files[i], err = openIDX(dir, f.part, f.content, f.rank); err != nil {
			return Data{}, err
		}
	}
	trainImages, trainLabels, testImages, testLabels := files[0], files[1], files[2], files[3]

	train, err := join(trainImages, trainLabels)
	if err != nil {
		return Data{}, err
	}
	test, err := join(testImages, testLabels)
	if err != nil {
		return Data{}, err
	}
	if test.Height != train.Height || test.Width != train.Width {
		return Data{}, fmt.Errorf("%s: images are %d×%d, but those of %s are %d×%d",
			testImages.path, test.Height, test.Width, trainImages.path, train.Height, train.Width)
	}
	last := slices.Max(train.Labels)
	if last == 0 {
		return Data{}, fmt.Errorf("%s: every label is 0, want two classes or more", trainLabels.path)
	}
	if label := slices.Max(test.Labels); label > last {
		return Data{}, fmt.Errorf("%s: has label %d, but those of %s end at %d", testLabels.path, label, trainLabels.path, last)
	}
	return Data{Train: train, Test: test, Classes: int(last) + 1}, nil
}

// join pairs a file of images with its file of labels, and scales the pixels to the range from 0 to
// 1.
func join(images, labels idxFile) (Set, error) {
	if images.shape[0] != labels.shape[0] {
		return Set{}, fmt.Errorf("%s: has %d labels, but %s has %d images", labels.path, labels.shape[0], images.path, images.shape[0])
	}
	pixels := make([]float32, len(images.values))
	for i, v := range images.values {
		pixels[i] = float32(v) / math.MaxUint8
	}
	return Set{Height: images.shape[1], Width: images.shape[2], Pixels: pixels, Labels: labels.values}, nil
}

type idxFile struct {
	path   string
	shape  []int
	values []uint8
}

// findIDX returns the path of the one file in dir that has the given content, "images" or "labels",
// for a part of the data set. part lists that part's names, separated by "|". If a file is there
// both plain and gzipped, the plain one is used.
func findIDX(dir, part, content string, rank int) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	usual := fmt.Sprintf("%s-%s-idx%d-ubyte", strings.Split(part, "|")[0], content, rank)
	pattern := regexp.MustCompile(fmt.Sprintf(`(?i)^([^.].*)?(%s)-%s[-.]idx%d-ubyte(\.gz)?$`, part, content, rank))
	var names []string
	for _, e := range entries { // They are sorted, so "name" comes before "name.gz".
		name := e.Name()
		if isGzippedCopy := slices.Contains(names, name[:max(len(name)-len(".gz"), 0)]); pattern.MatchString(name) && !isGzippedCopy {
			names = append(names, name)
		}
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("%s: no such file, with any prefix or case, or with .gz", filepath.Join(dir, usual))
	case 1:
		return filepath.Join(dir, names[0]), nil
	default:
		return "", fmt.Errorf("%s: several files match %s: %s; keep one data set in a directory", dir, usual, strings.Join(names, ", "))
	}
}

func openIDX(dir, part, content string, rank int) (idxFile, error) {
	path, err := findIDX(dir, part, content, rank)
	if err != nil {
		return idxFile{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return idxFile{}, err
	}
	shape, values, err := readIDX(file, rank)
	if err = errors.Join(err, file.Close()); err != nil {
		return idxFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return idxFile{path, shape, values}, nil
}

// readIDX reads an IDX file that holds an array of bytes. The array must have the given rank, and
// must not be empty.
func readIDX(file io.Reader, rank int) (shape []int, values []uint8, err error) {
	r, err := gunzip(file)
	if err != nil {
		return nil, nil, fmt.Errorf("bad gzip header: %w", err)
	}
	shape, size, err := readHeader(r, rank)
	if err != nil {
		return nil, nil, err
	}
	// Allocate as the data arrives, because the header may claim any size. Asking for one more byte
	// detects excess data, and makes gzip verify its checksum.
	values, err = io.ReadAll(io.LimitReader(r, size+1))
	held := int64(len(values))
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, nil, err
	case held < size:
		return nil, nil, fmt.Errorf("truncated: the header claims %d values, of shape %v, and the file holds %d", size, shape, held)
	case held > size:
		return nil, nil, fmt.Errorf("the file holds more than the %d values that its header claims", size)
	case err != nil:
		return nil, nil, errors.New("truncated: the gzip checksum is missing")
	}
	return shape, values, nil
}

// gunzip returns a reader that decompresses file if it is gzipped. It looks at the content and not
// at the name, because some browsers unpack a download and keep its ".gz".
func gunzip(file io.Reader) (io.Reader, error) {
	r := bufio.NewReader(file)
	if start, _ := r.Peek(2); string(start) == "\x1f\x8b" { // The next read reports any error.
		return gzip.NewReader(r)
	}
	return r, nil
}

// readHeader reads an IDX header, and returns the array's shape and its number of elements.
func readHeader(r io.Reader, rank int) (shape []int, size int64, err error) {
	const unsignedBytes = 0x0800
	words := make([]uint32, 1+rank)
	if err := binary.Read(r, binary.BigEndian, words); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, 0, errors.New("truncated: the header is incomplete")
	} else if err != nil {
		return nil, 0, err
	}
	if want := uint32(unsignedBytes + rank); words[0] != want {
		return nil, 0, fmt.Errorf("the magic number is %#08x, want %#08x for an IDX array of bytes with rank %d", words[0], want, rank)
	}
	size = 1
	for _, n := range words[1:] {
		if n == 0 {
			return nil, 0, fmt.Errorf("the header claims the empty shape %v", words[1:])
		}
		if int64(n) > (math.MaxInt-1)/size {
			return nil, 0, fmt.Errorf("the header claims shape %v, which is more than a file can hold", words[1:])
		}
		shape, size = append(shape, int(n)), size*int64(n)
	}
	return shape, size, nil
}
