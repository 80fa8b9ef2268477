// Command curves plots every elementwise activation and its gradient, as the ops compute them.
//
//	go run ./examples/curves FILE.png
package main

import (
	"fmt"
	"image/color"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/examples/internal/cli"
	"github.com/activation/activation/examples/internal/figure"
)

// names lists the elementwise activations.
func names() []string {
	all := append(activation.Known(), "PReLU")
	slices.Sort(all)
	return slices.DeleteFunc(all, func(name string) bool { return strings.HasSuffix(name, "Softmax") })
}

// curve returns the named activation's value and gradient on x.
func curve(name string, x *tensor.Dense) (y, dy G.Value, err error) {
	var op, grad G.Op
	inputs := []G.Value{tensor.Ones(tensor.Float64, x.Size()), x}
	if name == "PReLU" {
		prelu := activation.NewPReLUOp()
		op, grad, inputs = prelu, prelu.Grad(), append(inputs, G.NewF64(0.25))
	} else {
		named, err := activation.ByName(name)
		if err != nil {
			return nil, nil, err
		}
		op, grad = named, named.Grad()
	}
	if y, err = op.Do(inputs[1:]...); err != nil {
		return nil, nil, err
	}
	dy, err = grad.Do(inputs...)
	return y, dy, err
}

// evenTicks puts a tick at every second integer of an axis.
var evenTicks = plot.TickerFunc(func(lo, hi float64) (ticks []plot.Tick) {
	for v := lo; v <= hi; v += 2 {
		ticks = append(ticks, plot.Tick{Value: v, Label: fmt.Sprint(v)})
	}
	return ticks
})

// panel returns the plot of one activation and its gradient.
func panel(name string, legend bool) (*plot.Plot, error) {
	lo, hi, top := -4.0, 4.0, 4.0
	if name == "ReLU6" {
		hi, top = 8, 7
	}
	xs := make([]float64, 801)
	for i := range xs {
		xs[i] = lo + (hi-lo)*float64(i)/float64(len(xs)-1)
	}
	y, dy, err := curve(name, tensor.New(tensor.WithBacking(xs)))
	if err != nil {
		return nil, err
	}
	p := plot.New()
	p.Title.Text, p.Legend.Top, p.Legend.Left = name, true, true
	p.Add(plotter.NewGrid())
	for _, series := range []struct {
		label  string
		values G.Value
		color  color.Color
		dashes []vg.Length
	}{
		{"value", y, color.RGBA{0x00, 0x72, 0xb2, 0xff}, nil},
		{"gradient", dy, color.RGBA{0xd5, 0x5e, 0x00, 0xff}, []vg.Length{4, 2}},
	} {
		points := make(plotter.XYs, len(xs))
		for i, v := range series.values.(*tensor.Dense).Float64s() {
			points[i] = plotter.XY{X: xs[i], Y: v}
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return nil, err
		}
		line.Color, line.Dashes, line.Width = series.color, series.dashes, 1.5
		p.Add(line)
		if legend {
			p.Legend.Add(series.label, line)
		}
	}
	p.Y.Min, p.Y.Max = -2, top
	p.X.Tick.Marker, p.Y.Tick.Marker = evenTicks, evenTicks
	return p, nil
}

func run(args []string, _ io.Writer) error {
	flags := cli.NewFlags("curves FILE.png", "Draws every elementwise activation and its gradient.")
	cli.Parse(flags, args, 1)
	if err := figure.Check(flags.Arg(0)); err != nil {
		return err
	}
	const columns = 5
	var rows [][]*plot.Plot
	for i, name := range names() {
		if i%columns == 0 {
			rows = append(rows, make([]*plot.Plot, columns))
		}
		p, err := panel(name, i == 0)
		if err != nil {
			return err
		}
		rows[i/columns][i%columns] = p
	}
	return figure.Save(flags.Arg(0), rows, 170, 135)
}

func main() { cli.Main(run) }
