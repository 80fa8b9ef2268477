package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// checkConv checks Conv's attributes, as far as that is possible without the shapes of the inputs.
func checkConv(a attributes, _ *onnx.NodeProto) error {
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

// conv computes Conv. It fills the result with the bias, and adds the convolution to that.
func conv(c call) (*tensor.Dense, error) {
	a, x, w, bias := c.attributes, c.inputs[0], c.inputs[1], c.inputs[2]
	windows, shape, err := planConvolution(a, x.Shape(), w.Shape())
	if err != nil {
		return nil, err
	}
	var y *tensor.Dense
	switch {
	case bias == nil:
		y = tensor.NewDense(x.Dtype(), shape)
	case !slices.Equal(bias.Shape(), shape[1:2]):
		return nil, errors.Errorf("B has shape %v, want (%d)", bias.Shape(), shape[1])
	default:
		eachChannel := kernel.Layout{Strides: []int{0, operand.ViewOf(bias).Strides[0], 0}}
		y = operand.View{Of: bias, Shape: []int{shape[0], shape[1], kernel.Size(shape[2:])}, Layout: eachChannel}.CopyAs(shape...)
	}
	switch {
	case kernel.Size(shape) == 0 || kernel.Size(x.Shape()) == 0:
	case x.Dtype() == tensor.Float32:
		kernel.AddConvolution(G.WhichBLAS(), windows, a.integer("group"), y.Float32s(), elements[float32](x), elements[float32](w))
	default:
		kernel.AddConvolution(G.WhichBLAS(), windows, a.integer("group"), y.Float64s(), elements[float64](x), elements[float64](w))
	}
	return y, nil
}

// planConvolution checks the shapes of X and W against the attributes. It returns how the filters
// slide over X, and the shape of the result.
//
// A kernel.Windows describes two-dimensional images, and has no groups. So each group of channels
// counts as a separate image, and a one-dimensional input as an image of height 1.
func planConvolution(a attributes, x, w tensor.Shape) (c kernel.Windows, result []int, err error) {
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

	slides, result := []kernel.Slide{{Length: 1, Places: 1, Taps: 1, Stride: 1}}, []int{x[0], w[0]}
	for axis := 0; axis < axes; axis++ {
		s, err := slideOf(a, axis, axes, x[2+axis], w[2+axis])
		if err != nil {
			return c, nil, err
		}
		slides, result = append(slides, s), append(result, s.Places)
	}
	c = kernel.Windows{Images: x[0] * groups, Channels: w[1], Down: slides[axes-1], Across: slides[axes]}
	return c, result, checkSize(result)
}

// slideOf returns how a kernel with the given number of taps slides along one spatial axis of the
// given length. axes is the number of spatial axes.
func slideOf(a attributes, axis, axes, length, taps int) (kernel.Slide, error) {
	s := kernel.Slide{Length: length, Taps: taps}
	s.Stride, s.Dilation = elementOr(a.list("strides"), axis, 1), elementOr(a.list("dilations"), axis, 1)
	// extent is the distance that the dilated kernel covers.
	extent, stride := int64(taps-1)*int64(s.Dilation)+1, int64(s.Stride)
	before, after := int64(elementOr(a.list("pads"), axis, 0)), int64(elementOr(a.list("pads"), axes+axis, 0))
	if mode := a.text("auto_pad"); mode == "SAME_UPPER" || mode == "SAME_LOWER" {
		// Pad so that the result has ceil(length/stride) elements. If the total padding is odd,
		// SAME_UPPER puts the extra element at the end, and SAME_LOWER at the start.
		places := (int64(length) + stride - 1) / stride
		total := max((places-1)*stride+extent-int64(length), 0)
		before, after = total/2, total-total/2
		if mode == "SAME_LOWER" {
			before, after = after, before
		}
	}
	padded := before + int64(length) + after
	if padded < extent || padded > maxElements {
		return s, errors.Errorf("axis %d of X has length %d with its padding, want from the kernel's %d to %d",
			2+axis, padded, extent, maxElements)
	}
	s.Pad, s.Places = int(before), int((padded-extent)/stride+1)
	return s, nil
}
