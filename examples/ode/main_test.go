package main

import (
	"math"
	"testing"
)

func TestMatchesTheKnownSolution(t *testing.T) {
	times := grid()
	u, err := solve(times)
	if err != nil {
		t.Fatal(err)
	}
	for i, at := range times {
		if want := math.Exp(-at * at); !(math.Abs(u[i]-want) < 2e-3) {
			t.Errorf("u(%v) = %v, want %v", at, u[i], want)
		}
	}
}
