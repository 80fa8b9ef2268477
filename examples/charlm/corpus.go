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
	minText = 4 << 10
	maxText = 64 << 20 // far more than a run looks at
	maxTest = 32 << 10 // held-out bytes
)

// A corpus is a text as indexes into its alphabet, in three parts.
type corpus struct {
	alphabet                   []byte
	train, validation, heldOut []int32
}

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

// newCorpus deals the text out in passages, so that every part sees all of its length.
// Line ends and a byte order mark, which say where a file was saved, make no difference.
func newCorpus(raw []byte) corpus {
	text := bytes.ReplaceAll([]byte(strings.TrimPrefix(string(raw), "\ufeff")), []byte("\r\n"), []byte("\n"))
	var c corpus
	var index [256]int32
	c.alphabet = append(slices.Clone(text), '\n', ' ') // a softmax needs two classes
	slices.Sort(c.alphabet)
	c.alphabet = slices.Clone(slices.Compact(c.alphabet))
	for i, b := range c.alphabet {
		index[b] = int32(i)
	}
	passage := min(max(len(text)/20, 2*context), 1024)
	every := max(10, len(text)/maxTest)
	for i, b := range text {
		part := &c.train
		switch place := i / passage; {
		case place%every == every-1:
			part = &c.heldOut
		case place%every == every/2 && len(c.validation) < 4*batch*context:
			part = &c.validation
		}
		*part = append(*part, index[b])
	}
	return c
}

// bigramLoss returns the held-out loss of predicting each byte from the one before. The
// counts are smoothed towards those of single bytes, by Witten and Bell's method.
func (c corpus) bigramLoss() (loss float64) {
	var pairs [256][256]float64
	var singles, followers [256]float64
	for i, token := range c.train[1:] {
		pairs[c.train[i]][token]++
		if pairs[c.train[i]][token] == 1 {
			followers[c.train[i]]++
		}
		singles[c.train[i]]++
	}
	for i, token := range c.heldOut[1:] {
		before := c.heldOut[i]
		alone, weight := (singles[token]+1)/float64(len(c.train)+len(c.alphabet)), max(followers[before], 1)
		loss -= math.Log((pairs[before][token] + weight*alone) / (singles[before] + weight))
	}
	return loss / float64(len(c.heldOut)-1)
}
