package fittest

import (
	"slices"
	"testing"
	"time"
)

// Race times the steps in turns, so that noise falls on all alike. It reports the
// median time of the one named "ours", and the median ratio of each other to it.
func Race(b *testing.B, steps map[string]func() error) {
	metrics := map[string][]float64{}
	b.ResetTimer()
	for range b.N {
		took := map[string]float64{}
		for name, step := range steps {
			start := time.Now()
			for range 4 { // enough for each to pay for its own garbage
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
	b.ReportMetric(0, "ns/op") // hides the sum of all
	for unit, values := range metrics {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
