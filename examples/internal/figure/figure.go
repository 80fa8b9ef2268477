// Package figure writes a grid of plots as one picture.
package figure

import (
	"bytes"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Save writes rows of plots to a PNG file. The size is that of one plot.
func Save(path string, rows [][]*plot.Plot, width, height vg.Length) error {
	const gap = 10
	tiles := draw.Tiles{
		Rows: len(rows), Cols: len(rows[0]),
		PadX: gap, PadY: gap, PadTop: gap, PadBottom: gap, PadLeft: gap, PadRight: gap,
	}
	picture := vgimg.New(width*vg.Length(tiles.Cols), height*vg.Length(tiles.Rows))
	for i, row := range plot.Align(rows, tiles, draw.New(picture)) {
		for j, canvas := range row {
			rows[i][j].Draw(canvas)
		}
	}
	var file bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: picture}).WriteTo(&file); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
