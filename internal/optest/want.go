package optest

import (
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
)

// Failer is what *testing.T and *rapid.T have in common.
type Failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// Check ends the test if there is an error.
func Check(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Same reports whether a and b have the same bits, or are both NaN. So 0 and −0 differ.
func Same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// WantEach ends the test at the first element that does not agree.
func WantEach(t Failer, what string, got, want []float64, agree func(got, want float64) bool) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %d elements, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !agree(got[i], want[i]) {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
}

// WantSame ends the test unless each element is the [Same] as the wanted one.
func WantSame(t Failer, what string, got, want []float64) {
	t.Helper()
	WantEach(t, what, got, want, Same)
}

// WantClose ends the test unless each element is within tolerance·max(1, |want|) of the wanted one.
func WantClose(t Failer, what string, got, want []float64, tolerance float64) {
	t.Helper()
	WantEach(t, what, got, want, func(got, want float64) bool {
		return Same(got, want) || math.Abs(got-want)/max(1, math.Abs(want)) <= tolerance
	})
}

// WantError fails the test unless err is an error whose message contains each of the parts.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// AllocatedBy returns how many bytes a call allocates. It sets GOMAXPROCS to 2 for the call,
// because each thread has scratch memory of its own.
//
// That memory is in a sync.Pool, which the collector empties and which hides an item
// from other threads. So the collector is off during the call, and a test's limit must leave room for a
// few new pieces of scratch memory.
func AllocatedBy(t *testing.T, call func() (G.Value, error)) uint64 {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := call()
	runtime.ReadMemStats(&after)
	Check(t, err)
	return after.TotalAlloc - before.TotalAlloc
}
