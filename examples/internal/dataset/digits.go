package dataset

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"strconv"
)

// Each line is 64 pixels from 0 to 16, and a label. NOTICE has the credit.
//
//go:embed digits.csv.gz
var digitsFile []byte

// Digits returns the 1,797 handwritten digits of 8×8 pixels that Alpaydin and
// Kaynak collected (CC BY 4.0). A fifth is held out, the same on every call.
func Digits() (Data, error) {
	text, err := gzip.NewReader(bytes.NewReader(digitsFile))
	if err != nil {
		return Data{}, fmt.Errorf("digits: %w", err)
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return Data{}, fmt.Errorf("digits: %w", err)
	}
	data := Data{Train: Set{Height: 8, Width: 8}, Test: Set{Height: 8, Width: 8}, Classes: 10}
	for i, row := range rand.New(rand.NewPCG(0, 0)).Perm(len(rows)) {
		set := &data.Train
		if i < len(rows)/5 {
			set = &data.Test
		}
		for column, field := range rows[row] {
			v, err := strconv.ParseUint(field, 10, 8)
			switch {
			case err != nil:
				return Data{}, fmt.Errorf("digits: %w", err)
			case column < set.Height*set.Width:
				set.Pixels = append(set.Pixels, float32(v)/16)
			default:
				set.Labels = append(set.Labels, uint8(v))
			}
		}
	}
	return data, nil
}
