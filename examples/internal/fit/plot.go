package fit

import (
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"

	"github.com/activation/activation/examples/internal/figure"
)

// drawHistory plots the loss and the accuracy after each epoch.
func drawHistory(path, name string, history []epoch) error {
	var loss, accuracy plotter.XYs
	for i, e := range history {
		loss = append(loss, plotter.XY{X: float64(i + 1), Y: e.loss})
		accuracy = append(accuracy, plotter.XY{X: float64(i + 1), Y: e.accuracy})
	}
	panels := []*plot.Plot{plot.New(), plot.New()}
	panels[0].Title.Text, panels[1].Title.Text = name+": training loss", name+": held-out accuracy, %"
	for i, points := range []plotter.XYs{loss, accuracy} {
		p := panels[i]
		p.X.Label.Text = "epoch"
		p.Add(plotter.NewGrid())
		if err := plotutil.AddLinePoints(p, points); err != nil {
			return err
		}
	}
	return figure.Save(path, [][]*plot.Plot{panels}, 360, 270)
}
