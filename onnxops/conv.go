package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gonum.org/v1/gonum/blas"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A slide is how the kernel moves along one axis of an image.
type slide struct {
	length, places         int // of the image, and of the result
	taps, stride, dilation int
	pad                    int // before the image
}

// index returns the element of the image under a tap, or −1 in the padding.
func (s slide) index(place, tap int) int {
	i := place*s.stride + tap*s.dilation - s.pad
	if i < 0 || i >= s.length {
		return -1
	}
	return i
}

// A convolution has two axes. One of a single axis has a height of 1.
type convolution struct {
	images, groups int
	inputs         int // channels, for each group
	outputs        int // likewise
	down, across   slide
}

// checkConv checks what the attributes alone can tell.
func checkConv(a attributes) error {
	switch mode := a.text("auto_pad"); {
	case !slices.Contains([]string{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}, mode):
		return errors.Errorf("auto_pad is %q, want NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode)
	case mode != "NOTSET" && slices.ContainsFunc(a.list("pads"), func(pad int) bool { return pad != 0 }):
		return errors.Errorf("auto_pad is %s, but there are pads too", mode)
	case a.integer("group") < 1:
		return errors.Errorf("group is %d, want at least 1", a.integer("group"))
	}
	for _, name := range []string{"kernel_shape", "strides", "dilations", "pads"} {
		list, lowest, most := a.list(name), 1, 2
		if name == "pads" {
			lowest, most = 0, 4
		}
		switch {
		case len(list) > most:
			return errors.Errorf("%s is %v, want a convolution in one or two dimensions", name, list)
		case len(list) > 0 && (slices.Min(list) < lowest || slices.Max(list) > maxElements):
			return errors.Errorf("%s is %v, want numbers from %d to %d", name, list, lowest, maxElements)
		}
	}
	return nil
}

func conv(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	x, w, bias := inputs[0], inputs[1], inputs[2]
	c, shape, err := planConvolution(a, x.Shape(), w.Shape())
	if err != nil {
		return nil, err
	}
	y := tensor.NewDense(x.Dtype(), shape)
	if bias != nil {
		if !slices.Equal(bias.Shape(), shape[1:2]) {
			return nil, errors.Errorf("B has shape %v, want (%d)", bias.Shape(), shape[1])
		}
		channels := stridedOf(bias).reshaped(shape[1], 1)
		y = stridedOf(channels).broadcast([]int{shape[0], shape[1], size(shape[2:])}).reshaped(shape...)
	}
	switch {
	case size(shape) == 0 || size(x.Shape()) == 0:
	case x.Dtype() == tensor.Float32:
		convolve(c, G.WhichBLAS().Sgemm, y.Float32s(), plain(x).Float32s(), plain(w).Float32s())
	default:
		convolve(c, G.WhichBLAS().Dgemm, y.Float64s(), plain(x).Float64s(), plain(w).Float64s())
	}
	return y, nil
}

// planConvolution also returns the shape of the result.
func planConvolution(a attributes, x, w tensor.Shape) (c convolution, result []int, err error) {
	axes, groups := len(x)-2, a.integer("group")
	switch {
	case axes < 1 || axes > 2 || len(w) != len(x):
		return c, nil, errors.Errorf("X has shape %v and W %v, want a convolution in one or two dimensions", x, w)
	case x[1]%groups != 0 || x[1]/groups != w[1] || w[0]%groups != 0:
		return c, nil, errors.Errorf("X has shape %v and W %v, whose channels do not make %d groups", x, w, groups)
	case a.list("kernel_shape") != nil && !slices.Equal(a.list("kernel_shape"), w[2:]):
		return c, nil, errors.Errorf("kernel_shape is %v, but W has shape %v", a.list("kernel_shape"), w)
	}
	for name, want := range map[string]int{"strides": axes, "dilations": axes, "pads": 2 * axes} {
		if list := a.list(name); list != nil && len(list) != want {
			return c, nil, errors.Errorf("%s is %v, want %d numbers", name, list, want)
		}
	}

	slides, result := []slide{{length: 1, places: 1, taps: 1}}, []int{x[0], w[0]}
	for axis := 0; axis < axes; axis++ {
		s, err := slideOf(a, axis, axes, x[2+axis], w[2+axis])
		if err != nil {
			return c, nil, err
		}
		slides, result = append(slides, s), append(result, s.places)
	}
	c = convolution{images: x[0], groups: groups, inputs: w[1], outputs: w[0] / groups, down: slides[axes-1], across: slides[axes]}
	return c, result, checkSize(result)
}

func slideOf(a attributes, axis, axes, length, taps int) (slide, error) {
	s := slide{length: length, taps: taps}
	s.stride, s.dilation = elementOr(a.list("strides"), axis, 1), elementOr(a.list("dilations"), axis, 1)
	reach, stride := int64(taps-1)*int64(s.dilation)+1, int64(s.stride)
	before, after := int64(elementOr(a.list("pads"), axis, 0)), int64(elementOr(a.list("pads"), axes+axis, 0))
	if mode := a.text("auto_pad"); mode == "SAME_UPPER" || mode == "SAME_LOWER" {
		places := (int64(length) + stride - 1) / stride
		total := max((places-1)*stride+reach-int64(length), 0)
		before, after = total/2, total-total/2
		if mode == "SAME_LOWER" {
			before, after = after, before
		}
	}
	padded := before + int64(length) + after
	if padded < reach || padded > maxElements {
		return s, errors.Errorf("axis %d of X has length %d with its padding, want from the kernel's %d to %d",
			2+axis, padded, reach, maxElements)
	}
	s.pad, s.places = int(before), int((padded-reach)/stride+1)
	return s, nil
}

// A gemm is the BLAS's general matrix product.
type gemm[T float32 | float64] func(ta, tb blas.Transpose, m, n, k int,
	alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

// convolve adds to y. For each image and group, it writes the window at each place as a
// row, a batch of places at a time, and multiplies the filters by those. With columns, Gonum's
// BLAS would skip a weight of 0, and lose the NaN that it makes with an infinity.
func convolve[T float32 | float64](c convolution, multiply gemm[T], y, x, w []T) {
	places, taps := c.down.places*c.across.places, c.inputs*c.down.taps*c.across.taps
	batch := min(places, max(1<<20/taps, 1))
	windows := make([]T, batch*taps)
	for part := 0; part < c.images*c.groups; part++ {
		image, filters := x[part*c.inputs*c.down.length*c.across.length:], w[part%c.groups*c.outputs*taps:]
		for first := 0; first < places; first += batch {
			count := min(batch, places-first)
			unfold(c, windows, image, first, count)
			results := y[part*c.outputs*places+first:]
			multiply(blas.NoTrans, blas.Trans, c.outputs, count, taps, 1, filters, taps, windows, taps, 1, results, places)
		}
	}
}

// unfold is im2col, for count places from first on.
func unfold[T float32 | float64](c convolution, windows, image []T, first, count int) {
	next := 0
	for place := first; place < first+count; place++ {
		top, left := place/c.across.places, place%c.across.places
		for line := 0; line < c.inputs*c.down.taps; line++ {
			channel, row := line/c.down.taps, c.down.index(top, line%c.down.taps)
			for tap := 0; tap < c.across.taps; tap++ {
				windows[next] = 0
				if column := c.across.index(left, tap); row >= 0 && column >= 0 {
					windows[next] = image[(channel*c.down.length+row)*c.across.length+column]
				}
				next++
			}
		}
	}
}
