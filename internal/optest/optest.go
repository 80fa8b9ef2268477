// Package optest has what the tests of all the packages have in common: a table of the activations,
// a reference implementation of each, and helpers. It may import any package of the module, and
// only tests import it.
//
// Its main types are:
//
//   - A [Row] of the table is one activation, with its [Reference] and its error bounds. Adding a
//     row gives an activation all the common tests.
//   - A [Net] builds a small graph, whose gradients the tests compare with finite differences.
//   - An [Array] is a plain, slow tensor, on which expected values are computed from textbook
//     formulas.
//   - A [View] is a tensor with arbitrary strides, for testing layouts.
package optest

import (
	"flag"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/operand"
	"github.com/activation/activation/internal/simd"
)

// Importing the package makes operand fill new memory with NaN, so that any element that a kernel
// fails to write shows up. It also gives the property tests a fixed seed, which the -rapid flags
// can still override.
func init() {
	operand.Poison = true
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Effort returns how many cases a test should try: n normally, and a twentieth of that under
// -short. The runs on emulators and under the race detector use -short.
func Effort(n int) int {
	if testing.Short() {
		return max(1, n/20)
	}
	return n
}

// SkipUnderRace skips the test if the race detector is on. It is for tests that count allocations.
func SkipUnderRace(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates, and empties pools at random")
	}
}

// OnEachPath runs test once for each implementation of the kernels that this CPU can run, such as
// AVX2 and portable Go.
func OnEachPath(t *testing.T, test func(t *testing.T)) {
	for _, p := range simd.Paths() {
		t.Run(p.String(), func(t *testing.T) {
			defer simd.Use(simd.Use(p))
			test(t)
		})
	}
}

// OnVectorPaths is like OnEachPath, but skips portable Go, whose results may differ in the last
// bit.
func OnVectorPaths(t *testing.T, test func(t *testing.T)) {
	OnEachPath(t, func(t *testing.T) {
		if activation.Kernels() == "go" {
			t.Skip("portable Go has other bits")
		}
		test(t)
	})
}

// InBothDtypes runs the float32 and float64 instances of a generic test, as subtests.
func InBothDtypes(t *testing.T, f32, f64 func(t *testing.T)) {
	t.Run("float32", f32)
	t.Run("float64", f64)
}

// When returns yes if the condition holds, and otherwise no.
func When(holds bool, yes, no float64) float64 {
	if holds {
		return yes
	}
	return no
}

// Either is like [When], for any type. For float64 use When, because Either would take the untyped
// constants in Either(c, 1, 0) for ints.
func Either[T comparable](holds bool, yes, no T) T {
	if holds {
		return yes
	}
	return no
}
