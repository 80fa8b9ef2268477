package kernel

// This file handles the windows that slide over images in convolutions and max pools. A place is one
// position of the window, and so one element of the output. A tap is one element of the window.

// A Slide is how a window moves along one axis of an image.
type Slide struct {
	Length   int // the length of the image
	Places   int // the number of positions of the window
	Taps     int // the number of elements in the window
	Stride   int
	Dilation int
	Pad      int // the padding before the image
}

// Index returns the index in the image of a tap, when the window is at a place. An index outside the
// image is in the padding.
func (s Slide) Index(place, tap int) int { return place*s.Stride + tap*s.Dilation - s.Pad }

// placesInside returns the range of places at which a tap is inside the image.
func (s Slide) placesInside(tap int) (first, end int) {
	ceil := func(n int) int { return max(n+s.Stride-1, 0) / s.Stride }
	return ceil(-s.Index(0, tap)), min(ceil(s.Length-s.Index(0, tap)), s.Places)
}

// indexesInside returns the range of image indexes that the window covers at a place. The dilation must be 1.
func (s Slide) indexesInside(place int) (first, end int) {
	return max(s.Index(place, 0), 0), min(s.Index(place, s.Taps), s.Length)
}

// part returns the slide over count of the places, from first on.
func (s Slide) part(first, count int) Slide {
	s.Pad, s.Places = s.Pad-first*s.Stride, count
	return s
}

// Windows describes the windows on a batch of images of shape (Images, Channels, Down.Length, Across.Length).
type Windows struct {
	Images, Channels int
	Down, Across     Slide
}

func (w *Windows) planeLen() int { return w.Down.Length * w.Across.Length }
func (w *Windows) imageLen() int { return w.Channels * w.planeLen() }

// Places returns the number of windows on an image.
func (w *Windows) Places() int { return w.Down.Places * w.Across.Places }

// Taps returns the number of elements in a window, through all the channels.
func (w *Windows) Taps() int { return w.Channels * w.Down.Taps * w.Across.Taps }

// Unfold is im2col: it writes each window of the images as one row of a matrix. If back is set, it is
// col2im: it sets each element of the images to the sum of its entries in the rows.
func Unfold[T Float](w Windows, rows, images []T, back bool) {
	perImage := w.Places() * w.Taps()
	InParts(w.Images, len(rows), func(first, end int) {
		for i := first; i < end; i++ {
			image := images[i*w.imageLen():][:w.imageLen()]
			if back {
				clear(image)
			}
			unfoldPlaces(w, rows[i*perImage:][:perImage], image, 0, back)
		}
	})
}

// unfoldPlaces unfolds as many windows of one image as fit in rows, starting at the given place.
func unfoldPlaces[T Float](w Windows, rows, image []T, place int, back bool) {
	for across := w.Across; len(rows) > 0; place += w.Across.Places {
		left := place % across.Places
		w.Across = across.part(left, min(across.Places-left, len(rows)/w.Taps()))
		band := rows[:w.Across.Places*w.Taps()]
		if !back {
			clear(band)
		}
		unfoldBand(&w, image, band, place/across.Places, back)
		rows = rows[len(band):]
	}
}

// unfoldBand unfolds the windows at one vertical place. The inner loop runs across the image, because
// an image is far wider than a window.
func unfoldBand[T Float](w *Windows, image, band []T, place int, back bool) {
	rowLen, stride := w.Taps(), w.Across.Stride
	for tapAcross := 0; tapAcross < w.Across.Taps; tapAcross++ {
		first, end := w.Across.placesInside(tapAcross)
		for tapDown := 0; tapDown < w.Down.Taps && first < end; tapDown++ {
			y := w.Down.Index(place, tapDown)
			if y < 0 || y >= w.Down.Length {
				continue
			}
			for channel := 0; channel < w.Channels; channel++ {
				line := image[channel*w.planeLen()+y*w.Across.Length+w.Across.Index(first, tapAcross):]
				column := band[first*rowLen+(channel*w.Down.Taps+tapDown)*w.Across.Taps+tapAcross:]
				if back {
					addStrided(line, stride, column, rowLen, end-first)
				} else {
					addStrided(column, rowLen, line, stride, end-first)
				}
			}
		}
	}
}

// addStrided adds count elements of src to dst, each with its own stride. It is not inlined, so that
// its loop does not compete for registers with the caller's nested loops.
//
//go:noinline
func addStrided[T Float](dst []T, dstStride int, src []T, srcStride, count int) {
	for to, from := 0, 0; count > 0; count-- {
		dst[to] += src[from]
		to, from = to+dstStride, from+srcStride
	}
}

// Pool computes the derivatives of a max pool, given its input images and its output maxima. In each
// window it chooses the position of the first maximum. It then gathers: dst gets the element of src
// at each window's position. If back is set, it scatters instead: src has an element for each window,
// and dst gets the sum of those that chose each position.
func Pool[T Float](w Windows, dst, src, images, maxima []T, back bool) {
	InParts(w.Images*w.Channels, len(images), func(first, end int) {
		chosen := make([]int, w.Across.Places)
		for plane := first; plane < end; plane++ {
			start := plane * w.planeLen()
			if back {
				clear(dst[start:][:w.planeLen()])
			}
			for place := 0; place < w.Down.Places; place++ {
				line := (plane*w.Down.Places + place) * len(chosen)
				firstLargest(&w, chosen, images[start:], maxima[line:], place)
				for i, at := range chosen {
					if back {
						dst[start+at] += src[line+i]
					} else {
						dst[line+i] = src[start+at]
					}
				}
			}
		}
	})
}

// firstLargest sets chosen to the position of the first maximum in each window at one vertical place.
// It scans every element from the last to the first, because a branch to stop early would be
// unpredictable. If no element equals the maximum, as with NaN, it chooses the window's first element.
func firstLargest[T Float](w *Windows, chosen []int, plane, maxima []T, place int) {
	top, bottom := w.Down.indexesInside(place)
	width := w.Across.Length
	for i := range chosen {
		left, right := w.Across.indexesInside(i)
		at, maximum := top*width+left, maxima[i]
		for start := (bottom - 1) * width; start >= top*width; start -= width {
			for j := start + right - 1; j >= start+left; j-- {
				if plane[j] == maximum {
					at = j
				}
			}
		}
		chosen[i] = at
	}
}
