// Package figure writes a grid of plots as one picture.
package figure

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Check returns an error if Save could not write to path. It leaves any existing file unchanged.
func Check(path string) error {
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return fmt.Errorf("%s: want a name that ends in .png", path)
	}
	_, missing := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	err = file.Close()
	if missing != nil {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// CheckFlag is Check for the value of the optional flag -plot. Call it before training, so that a
// bad path does not waste a run.
func CheckFlag(path string) error {
	if path == "" {
		return nil
	}
	if err := Check(path); err != nil {
		return fmt.Errorf("-plot %w", err)
	}
	return nil
}

// Save writes rows of plots to a PNG file. width and height are those of one plot. A nil plot
// leaves its cell blank.
func Save(path string, rows [][]*plot.Plot, width, height vg.Length) error {
	const gap = 10
	tiles := draw.Tiles{
		Rows: len(rows), Cols: len(rows[0]),
		PadX: gap, PadY: gap, PadTop: gap, PadBottom: gap, PadLeft: gap, PadRight: gap,
	}
	picture := vgimg.New(width*vg.Length(tiles.Cols), height*vg.Length(tiles.Rows))
	for i, row := range plot.Align(rows, tiles, draw.New(picture)) {
		for j, canvas := range row {
			if rows[i][j] != nil {
				rows[i][j].Draw(canvas)
			}
		}
	}
	var file bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: picture}).WriteTo(&file); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
