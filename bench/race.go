package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A contender makes the given number of calls and returns how long they took, or
// 0 if it lacks the kernel. A nil contender is absent too.
type contender func(calls int) (time.Duration, error)

// timed makes a contender of a Go function. As the peers do, it warms up first.
func timed(call func() error) contender {
	if call == nil {
		return nil
	}
	return func(calls int) (time.Duration, error) {
		var start time.Time
		for i := -min(calls, 2); i < calls; i++ {
			if i == 0 {
				start = time.Now()
			}
			if err := call(); err != nil {
				return 0, err
			}
		}
		return max(time.Since(start), 1), nil
	}
}

// race lets the contenders take turns, so that noise falls on all alike. It
// returns each one's median nanoseconds a call, and 0 for an absent one.
func (b *bench) race(contenders ...contender) ([]float64, error) {
	calls, laps := make([]int, len(contenders)), make([][]float64, len(contenders))
	for round := -1; round < b.rounds; round++ {
		for i, c := range contenders {
			if c == nil || round >= 0 && calls[i] == 0 {
				continue
			}
			n := max(1, calls[i])
			took, err := c(n)
			if err != nil {
				return nil, err
			}
			if took == 0 {
				continue
			}
			calls[i] = max(1, int(float64(n)*float64(b.turn)/float64(took)))
			if round >= 0 {
				laps[i] = append(laps[i], float64(took)/float64(n))
			}
		}
	}
	medians := make([]float64, len(contenders))
	for i, lap := range laps {
		slices.Sort(lap)
		if len(lap) > 0 {
			medians[i] = lap[len(lap)/2]
		}
	}
	return medians, nil
}

// ratio prints a/b, or a dash if either is absent.
func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return "–"
	}
	return figure(a / b)
}

func figure(v float64) string {
	switch {
	case v >= 100:
		return fmt.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	default:
		return fmt.Sprintf("%.2f", v)
	}
}

// lengths prints a shape without its brackets.
func lengths(shape []int) string { return strings.Trim(fmt.Sprint(shape), "[]") }
