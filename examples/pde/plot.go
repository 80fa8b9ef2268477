package main

import (
	"fmt"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"

	"github.com/activation/activation/examples/internal/figure"
)

// draw plots the temperature along the rod at five times, from the network and from the exact
// solution.
func draw(path string, u []float64) error {
	learnt, known := plot.New(), plot.New()
	learnt.Title.Text, known.Title.Text = "the network", "the exact solution"
	for _, p := range []*plot.Plot{learnt, known} {
		p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = "x", "u", true
		p.Add(plotter.NewGrid())
		for curve, row := range []int{0, 4, 8, 16, side - 1} {
			points := make(plotter.XYs, side)
			for i := range points {
				x, t := gridPoint(row*side + i)
				points[i] = plotter.XY{X: x, Y: u[row*side+i]}
				if p == known {
					points[i].Y = exact(x, t)
				}
			}
			line, err := plotter.NewLine(points)
			if err != nil {
				return err
			}
			line.Color, line.Width = plotutil.Color(curve), 1.5
			_, t := gridPoint(row * side)
			p.Add(line)
			p.Legend.Add(fmt.Sprint("t = ", t), line)
		}
		p.Y.Min, p.Y.Max = -0.05, 1.4
	}
	return figure.Save(path, [][]*plot.Plot{{learnt, known}}, 360, 270)
}
