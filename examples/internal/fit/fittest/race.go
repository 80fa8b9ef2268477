package fittest

import (
	"slices"
	"testing"
	"time"
)

// Race times several implementations of a step. They take turns, so that noise on the machine
// affects them all alike. It reports the median time of the one named "ours" and, for each other,
// the median ratio of its time to the time of "ours".
func Race(b *testing.B, steps map[string]func() error) {
	metrics := map[string][]float64{}
	b.ResetTimer()
	for range b.N {
		took := map[string]float64{}
		for name, step := range steps {
			start := time.Now()
			// Run several in a row, so that each implementation pays for collecting its own
			// garbage.
			for range 4 {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
			took[name] = time.Since(start).Seconds() * 1e3 / 4
		}
		for name, ms := range took {
			if name == "ours" {
				metrics["ours-ms"] = append(metrics["ours-ms"], ms)
			} else {
				metrics[name+"/ours"] = append(metrics[name+"/ours"], ms/took["ours"])
			}
		}
	}
	b.ReportMetric(0, "ns/op") // Hide the default metric, which would be the sum of all the steps.
	for unit, values := range metrics {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
