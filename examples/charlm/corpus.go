package main

import (
	"bytes"
	"fmt"
	"go/build"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	minText = 4 << 10  // the shortest text, in bytes, that is long enough to split
	maxText = 64 << 20 // the longest, which is far more than a run trains on
	maxTest = 32 << 10 // about the most bytes that are held out
)

// A corpus is a text as tokens, which are indexes into its alphabet of bytes. The model learns from
// train, validation chooses the best weights, and heldOut gives the final score.
type corpus struct {
	alphabet                   []byte
	train, validation, heldOut []int32
}

// loadCorpus reads the text in a file or, for an empty path, some of Go's own source.
func loadCorpus(path string) (corpus, error) {
	if path == "" {
		text, err := goSource()
		if err != nil {
			return corpus{}, fmt.Errorf("reading Go's source: %w; name a file with -text", err)
		}
		return newCorpus(text), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return corpus{}, fmt.Errorf("-text: %w", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	text, err := io.ReadAll(io.LimitReader(file, maxText+1))
	switch {
	case err != nil:
		return corpus{}, fmt.Errorf("-text: %w", err)
	case len(text) == 0:
		return corpus{}, fmt.Errorf("-text %s: the file is empty", path)
	case len(text) < minText:
		return corpus{}, fmt.Errorf("-text %s: the file is too short: it has %d bytes, want at least %d", path, len(text), minText)
	case len(text) > maxText:
		return corpus{}, fmt.Errorf("-text %s: the file is too long, want at most %d MiB", path, maxText>>20)
	}
	return newCorpus(text), nil
}

// goSource returns the source of a few packages of the standard library.
func goSource() (text []byte, err error) {
	for _, name := range []string{"bufio", "bytes", "strings", "sort", "fmt", "io", "text/template"} {
		p, err := build.Import(name, "", 0)
		if err != nil {
			return nil, err
		}
		for _, file := range p.GoFiles {
			source, err := os.ReadFile(filepath.Join(p.Dir, file))
			if err != nil {
				return nil, err
			}
			text = append(text, source...)
		}
	}
	return text, nil
}

// newCorpus cuts the text into short passages, and assigns each to one of the three parts, so that
// every part has passages from all over the text. It first drops a byte order mark and turns CRLF
// into LF, so that the result does not depend on the system that saved the file.
func newCorpus(raw []byte) corpus {
	text := bytes.ReplaceAll([]byte(strings.TrimPrefix(string(raw), "\ufeff")), []byte("\r\n"), []byte("\n"))
	var c corpus
	var index [256]int32
	c.alphabet = append(slices.Clone(text), '\n', ' ') // Even a text of one repeated byte needs two classes.
	slices.Sort(c.alphabet)
	c.alphabet = slices.Clone(slices.Compact(c.alphabet))
	for i, b := range c.alphabet {
		index[b] = int32(i)
	}
	// The passages are taken in groups of the size every. One of each group is held out, and another
	// goes to the validation part until that part is full. The rest are for training.
	passage := min(max(len(text)/20, 2*context), 1024)
	every := max(10, len(text)/maxTest)
	for i, b := range text {
		part := &c.train
		switch passageIndex := i / passage; {
		case passageIndex%every == every-1:
			part = &c.heldOut
		case passageIndex%every == every/2 && len(c.validation) < 4*batch*context:
			part = &c.validation
		}
		*part = append(*part, index[b])
	}
	return c
}

// bigramLoss returns the held-out loss of a simple baseline, which predicts each byte from the one
// before it. The counts of pairs are smoothed towards the frequencies of single bytes, by Witten
// and Bell's method.
func (c corpus) bigramLoss() (loss float64) {
	var pairs [256][256]float64
	var singles, followers [256]float64 // how often each byte occurs, and how many different bytes follow it
	for i, token := range c.train[1:] {
		pairs[c.train[i]][token]++
		if pairs[c.train[i]][token] == 1 {
			followers[c.train[i]]++
		}
		singles[c.train[i]]++
	}
	for i, token := range c.heldOut[1:] {
		before := c.heldOut[i]
		unigram, weight := (singles[token]+1)/float64(len(c.train)+len(c.alphabet)), max(followers[before], 1)
		loss -= math.Log((pairs[before][token] + weight*unigram) / (singles[before] + weight))
	}
	return loss / float64(len(c.heldOut)-1)
}
