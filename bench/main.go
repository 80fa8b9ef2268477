// Command bench compares the speed of the activations with other implementations, and prints
// Markdown tables.
//
//	go run ./bench [-python PATH]
//
// It always compares with Gorgonia's stock ops and with plain Go loops. Given a Python that has them,
// it also compares with PyTorch, ONNX Runtime and oneDNN, which it calls the peers. They run in a
// child process: see peers.go. In the tables, "ours" is package activation, and "A over B" is A's
// time divided by B's.
//
// A path is the instruction set that our kernels use, as in package simd. The tables are printed once
// for each vector path that the CPU has.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/activation/activation/internal/simd"
)

// A bench holds the settings of one run. Its methods measure and print the tables.
type bench struct {
	out        io.Writer
	python     *python        // nil without -python
	ops        *regexp.Regexp // selects the activations to time
	dtypes     []string
	large      int           // the elements in a tensor that is meant not to fit the cache
	rounds     int           // how many samples are taken of each timer
	sampleTime time.Duration // roughly how long one sample lasts
}

// tables lists the tables by their names for -tables, in the order in which they are printed.
var tables = []struct {
	name  string
	print func(*bench) error
}{
	{name: "autograd", print: (*bench).autograd},
	{name: "learners", print: (*bench).learnables},
	{name: "peers", print: (*bench).againstPeers},
	{name: "rows", print: (*bench).rows},
	{name: "masks", print: (*bench).masks},
	{name: "portable", print: (*bench).portable},
	{name: "views", print: (*bench).views},
	{name: "saturated", print: (*bench).saturated},
	{name: "graphs", print: (*bench).graphs},
	{name: "steps", print: (*bench).steps},
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run parses the command line, and prints the selected tables for each selected path.
func run(args []string, out io.Writer) (err error) {
	var names []string
	for _, t := range tables {
		names = append(names, t.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	program := flags.String("python", "", "a Python with torch, onnx and onnxruntime, and perhaps oneDNN")
	wanted := flags.String("tables", strings.Join(names, ","), "the tables to print")
	ops := flags.String("ops", "", "a regular expression that selects activations")
	path := flags.String("path", "", "only this path, such as avx2 (default: every vector path)")
	double := flags.Bool("float64", true, "also time float64")
	quick := flags.Bool("quick", false, "only check that everything runs; the figures mean nothing")
	if err := flags.Parse(args); err != nil {
		return err
	}

	b := &bench{out: out, large: 1 << 22, rounds: 9, sampleTime: 10 * time.Millisecond}
	b.dtypes = []string{"float32"}
	if *double {
		b.dtypes = append(b.dtypes, "float64")
	}
	if *quick {
		b.large, b.rounds, b.sampleTime = 1<<16, 1, 0
	}
	if b.ops, err = regexp.Compile(*ops); err != nil {
		return fmt.Errorf("-ops: %w", err)
	}
	selected := strings.Split(*wanted, ",")
	for _, name := range selected {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-tables: no table is named %q, want some of %s", name, strings.Join(names, ","))
		}
	}

	paths := simd.Paths()
	paths = paths[:max(1, len(paths)-1)] // Leave out portable Go, unless it is the only path.
	if *path != "" {
		paths = slices.DeleteFunc(simd.Paths(), func(p simd.Path) bool { return p.String() != *path })
		if len(paths) == 0 {
			return fmt.Errorf("-path: this CPU has no %q, want one of %v", *path, simd.Paths())
		}
	}
	for _, path := range paths {
		if err := b.onPath(path, *program, selected); err != nil {
			return err
		}
	}
	return nil
}

// onPath prints the selected tables with our kernels on the given path. program is the Python
// interpreter, or "" to go without the peers.
func (b *bench) onPath(path simd.Path, program string, selected []string) (err error) {
	defer simd.Use(simd.Use(path))
	b.line(fmt.Sprintf("\n## %s, %d CPUs, %s kernels\n\n%s", cpuName(), runtime.NumCPU(), path, runtime.Version()))
	if program != "" {
		if b.python, err = startPython(program, path.String()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.python.stop()) }()
		b.line(b.python.versions)
	}
	for _, t := range tables {
		if slices.Contains(selected, t.name) {
			if err := t.print(b); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return nil
}

// cpuName returns the CPU's model name, or the architecture if the name is unknown.
func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has this file.
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		return string(m[1])
	}
	return runtime.GOARCH
}

func (b *bench) line(s string) { _, _ = fmt.Fprintln(b.out, s) }

// table starts a Markdown table with a title and column headings.
func (b *bench) table(title string, heads ...string) {
	b.line("\n### " + title + "\n")
	b.row(heads...)
	b.line(strings.Repeat("|---", len(heads)) + "|")
}

func (b *bench) row(cells ...string) { b.line("| " + strings.Join(cells, " | ") + " |") }
