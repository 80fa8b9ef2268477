// Package dataset loads labelled greyscale images for the examples.
package dataset

// A Set is a list of images of one size, each with its class.
type Set struct {
	Height, Width int
	Pixels        []float32 // from 0 to 1, row by row and image by image
	Labels        []uint8
}

// Len returns the number of images.
func (s Set) Len() int { return len(s.Labels) }

// Image returns the pixels of image i.
func (s Set) Image(i int) []float32 {
	size := s.Height * s.Width
	return s.Pixels[i*size : (i+1)*size]
}

// Data is a set to train on and a held-out set to score on. Neither is empty.
type Data struct {
	Train, Test Set
	Classes     int // every label is below this
}
