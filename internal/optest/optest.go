// Package optest is what the tests of every package share: the table of ops, their
// references, and helpers. It may know the whole module, and only tests import it.
//
// The package's words:
//
//   - A [Row] of the table is an activation with its reference and its bounds.
//   - A [Net] builds a small graph, whose gradients are held to finite differences.
//   - An [Array] is a tensor for textbook formulas, and a [View] one with any strides.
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

// The property tests are seeded. The -rapid flags still override this.
func init() {
	operand.Poison = true
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Effort cuts a count down for -short, which emulators and the race detector use.
func Effort(n int) int {
	if testing.Short() {
		return max(1, n/20)
	}
	return n
}

// SkipUnderRace is for tests that count allocations.
func SkipUnderRace(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates, and empties pools at random")
	}
}

// OnEachPath runs test on every kernel path that this CPU has.
func OnEachPath(t *testing.T, test func(t *testing.T)) {
	for _, p := range simd.Paths() {
		t.Run(p.String(), func(t *testing.T) {
			defer simd.Use(simd.Use(p))
			test(t)
		})
	}
}

// OnVectorPaths is OnEachPath without portable Go.
func OnVectorPaths(t *testing.T, test func(t *testing.T)) {
	OnEachPath(t, func(t *testing.T) {
		if activation.Kernels() == "go" {
			t.Skip("portable Go has other bits")
		}
		test(t)
	})
}

// InBothDtypes runs the two instances of a generic test.
func InBothDtypes(t *testing.T, f32, f64 func(t *testing.T)) {
	t.Run("float32", f32)
	t.Run("float64", f64)
}

// When returns yes if the condition holds, and else no.
func When(holds bool, yes, no float64) float64 {
	if holds {
		return yes
	}
	return no
}

// Either is [When] for any type. When makes float64s of untyped constants.
func Either[T comparable](holds bool, yes, no T) T {
	if holds {
		return yes
	}
	return no
}
