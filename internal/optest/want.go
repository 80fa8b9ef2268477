package optest

import (
	"math"
	"runtime"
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

// Same treats all NaNs as one value, and tells 0 from −0.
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

// WantSame requires the same bits, NaN payloads aside.
func WantSame(t Failer, what string, got, want []float64) {
	t.Helper()
	WantEach(t, what, got, want, Same)
}

// WantClose allows an error of tolerance, relative to the larger of 1 and the wanted value.
func WantClose(t Failer, what string, got, want []float64, tolerance float64) {
	t.Helper()
	WantEach(t, what, got, want, func(got, want float64) bool {
		return Same(got, want) || math.Abs(got-want)/max(1, math.Abs(want)) <= tolerance
	})
}

// WantError requires an error that has each of the parts.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

// AllocatedBy returns the bytes that a call allocates, on two threads.
func AllocatedBy(t *testing.T, call func() (G.Value, error)) uint64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := call()
	runtime.ReadMemStats(&after)
	Check(t, err)
	return after.TotalAlloc - before.TotalAlloc
}
