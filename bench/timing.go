package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A timer runs one implementation the given number of times, and returns the total time.
// An implementation that is not available has a nil timer, or a timer that returns 0.
type timer func(calls int) (time.Duration, error)

// timed returns the timer of a Go function, or nil for a nil function. Like the peers' timers,
// it makes up to two warm-up calls before it starts the clock.
func timed(call func() error) timer {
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

// measure returns each timer's median nanoseconds per call, or 0 if it is not available.
//
// Each round takes one sample from every timer, so that a noisy moment affects all of them alike.
// The number of calls in a sample is set from the previous one, to last about b.sampleTime.
// An extra first round only finds that number.
func (b *bench) measure(timers ...timer) ([]float64, error) {
	calls, samples := make([]int, len(timers)), make([][]float64, len(timers))
	for round := -1; round < b.rounds; round++ {
		for i, c := range timers {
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
			calls[i] = max(1, int(float64(n)*float64(b.sampleTime)/float64(took)))
			if round >= 0 {
				samples[i] = append(samples[i], float64(took)/float64(n))
			}
		}
	}
	medians := make([]float64, len(timers))
	for i, sample := range samples {
		slices.Sort(sample)
		if len(sample) > 0 {
			medians[i] = sample[len(sample)/2]
		}
	}
	return medians, nil
}

// ratio formats a/b, or returns a dash if either measurement is missing.
func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return "–"
	}
	return formatNumber(a / b)
}

// formatNumber formats v with about three significant digits.
func formatNumber(v float64) string {
	switch {
	case v >= 100:
		return fmt.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	default:
		return fmt.Sprintf("%.2f", v)
	}
}

// formatShape formats a shape without its brackets.
func formatShape(shape []int) string { return strings.Trim(fmt.Sprint(shape), "[]") }
