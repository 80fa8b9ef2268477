package backprop_test

import (
	"fmt"
	"math"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// A stockUse is one of Gorgonia's ops with one choice of shapes and options.
type stockUse struct {
	options   string
	shapes    [][]int
	net       optest.Net
	want      func(in []optest.Array) optest.Array
	firstOnly bool // it has no second derivative
}

// stockUses lists, for each op, every option and axis on the small shapes of each rank.
var stockUses = map[string]func() []stockUse{
	"Sum":  func() []stockUse { return reductions(G.Sum, optest.Total) },
	"Mean": func() []stockUse { return reductions(G.Mean, optest.Mean) },
	"Max":  func() []stockUse { return reductions(G.Max, slices.Max[[]float64]) },

	"Transpose": transposes, "Slice": slicings, "Concat": concats, "ByIndices": indexings, "Reshape": reshapes,
	"Functions": functions, "Arithmetic": arithmetic, "Broadcast": broadcasts,
	"Mul": products, "BatchedMatMul": batchedProducts, "Tensordot": tensordots,
	"Sparsemax": sparsemaxes, "Norms": normalizations, "CTCLoss": ctcLosses,
	"Conv2d": convolutions, "MaxPool2D": maxPools, "Images": imageOps,
}

// smallShapes returns all the shapes of some ranks whose lengths are 1 to 3.
func smallShapes(lowest, highest int) (shapes [][]int) {
	for rank := lowest; rank <= highest; rank++ {
		optest.Indexes([]int{3, 3, 3, 3, 3}[:rank], func(_ int, index []int) {
			for axis := range index {
				index[axis]++
			}
			shapes = append(shapes, index)
		})
	}
	return shapes
}

// axisLists returns every list of count different axes.
func axisLists(rank, count int) (lists [][]int) {
	if count == 0 {
		return [][]int{nil}
	}
	for _, start := range axisLists(rank, count-1) {
		for axis := 0; axis < rank; axis++ {
			if !slices.Contains(start, axis) {
				lists = append(lists, append(slices.Clone(start), axis))
			}
		}
	}
	return lists
}

func unaryUse(options string, shape []int, f func(*G.Node) (*G.Node, error), want func(optest.Array) optest.Array) stockUse {
	return stockUse{
		options: options, shapes: [][]int{shape},
		net:  func(in G.Nodes) (*G.Node, error) { return f(in[0]) },
		want: func(in []optest.Array) optest.Array { return want(in[0]) },
	}
}

func binaryUse(options string, a, b []int, f func(a, b *G.Node) (*G.Node, error), want func(a, b optest.Array) optest.Array) stockUse {
	return stockUse{
		options: options, shapes: [][]int{a, b},
		net:  func(in G.Nodes) (*G.Node, error) { return f(in[0], in[1]) },
		want: func(in []optest.Array) optest.Array { return want(in[0], in[1]) },
	}
}

func reductions(op func(*G.Node, ...int) (*G.Node, error), f func([]float64) float64) (uses []stockUse) {
	for _, shape := range append(smallShapes(1, 4), []int{2, 1, 2, 3, 2}, []int{2, 2, 3, 2, 3}, []int{2, 2, 4, 2}) {
		lists := [][]int{axisLists(len(shape), len(shape))[0], {-1}, {0, 0}}
		for count := 1; count < min(len(shape), 4); count++ {
			lists = append(lists, axisLists(len(shape), count)...)
		}
		for _, axes := range lists {
			uses = append(uses, unaryUse(fmt.Sprint(axes), shape,
				func(x *G.Node) (*G.Node, error) { return op(x, slices.Clone(axes)...) },
				func(x optest.Array) optest.Array { return x.Reduce(axes, f) }))
		}
	}
	return uses
}

func transposes() (uses []stockUse) {
	for _, shape := range append(smallShapes(2, 4), []int{9, 5}, []int{2, 7, 4}, []int{2, 1, 3, 2, 2}) {
		for _, order := range axisLists(len(shape), len(shape)) {
			uses = append(uses, unaryUse(fmt.Sprint(order), shape,
				func(x *G.Node) (*G.Node, error) { return G.Transpose(x, slices.Clone(order)...) },
				func(x optest.Array) optest.Array { return x.Transpose(order) }))
		}
	}
	return uses
}

func slicings() (uses []stockUse) {
	for _, base := range smallShapes(1, 3) {
		for axis := range base {
			for _, bounds := range [][3]int{{0, 1, 1}, {2, 3, 1}, {0, 2, 1}, {1, 9, 1}, {0, 4, 2}, {0, 5, 2}, {1, 5, 3}, {1, 3, 3}, {2, 2, 1}, {0, 5, 1}, {0, 2, 0}, {-2, 5, 1}} {
				axis, start, end, step := axis, bounds[0], bounds[1], bounds[2]
				if base[axis] > 1 && start > 0 {
					continue
				}
				uses = append(uses, unaryUse(fmt.Sprint(axis, bounds), optest.With(base, axis, []int{5, 1, 2}[base[axis]-1]),
					func(x *G.Node) (*G.Node, error) {
						return G.Slice(x, append(make([]tensor.Slice, axis), G.S(start, end, step))...)
					},
					func(x optest.Array) optest.Array {
						var indexes []int
						for i := max(start, 0); i < min(end, x.Shape[axis]); i += max(step, 1) {
							indexes = append(indexes, i)
						}
						return x.Take(axis, indexes)
					}))
			}
		}
	}
	return uses
}

func concats() (uses []stockUse) {
	for _, shape := range smallShapes(1, 4) {
		for axis := -1; axis < len(shape); axis++ {
			axis, along := axis, (axis+len(shape))%len(shape)
			uses = append(uses, unaryUse(fmt.Sprint("alone ", axis), shape,
				func(x *G.Node) (*G.Node, error) { return G.Concat(axis, x) }, func(x optest.Array) optest.Array { return x }))
			for length := 1; length <= 2; length++ {
				uses = append(uses, binaryUse(fmt.Sprint(axis), shape, optest.With(shape, along, length),
					func(a, b *G.Node) (*G.Node, error) { return G.Concat(axis, a, b, a) },
					func(a, b optest.Array) optest.Array { return a.Concat(along, b).Concat(along, a) }))
			}
		}
	}
	return uses
}

func indexings() (uses []stockUse) {
	for _, shape := range smallShapes(1, 4) {
		for axis, n := range shape {
			for _, indexes := range [][]int{{n - 1}, {n - 1, 0}, {n - 1, 0, n - 1, n / 2}} {
				uses = append(uses, unaryUse(fmt.Sprint(axis, indexes), shape,
					func(x *G.Node) (*G.Node, error) {
						return G.ByIndices(x, optest.Input(x.Graph(), "indexes", optest.Ints(indexes)), axis)
					},
					func(x optest.Array) optest.Array { return x.Take(axis, indexes) }))
			}
		}
	}
	return uses
}

func reshapes() (uses []stockUse) {
	same := func(x optest.Array) optest.Array { return x }
	for _, from := range smallShapes(0, 3) {
		uses = append(uses, unaryUse("Dropout", from, func(x *G.Node) (*G.Node, error) { return G.Dropout(x, 0) }, same))
		for _, to := range smallShapes(0, 3) {
			if kernel.Size(from) == kernel.Size(to) {
				uses = append(uses, unaryUse(fmt.Sprint(to), from, func(x *G.Node) (*G.Node, error) { return G.Reshape(x, slices.Clone(to)) }, same))
			}
		}
	}
	return uses
}

// thinShapes are those that Gorgonia tends to mix up, and two that it does not.
var thinShapes = [][]int{nil, {1}, {3}, {1, 1}, {3, 1}, {1, 3}, {2, 3}, {1, 1, 1}, {1, 3, 1}, {2, 1, 3}}

func functions() (uses []stockUse) {
	add := func(name string, op func(*G.Node) (*G.Node, error), f func(float64) float64) {
		for _, shape := range thinShapes {
			uses = append(uses, unaryUse(name, shape, op, func(x optest.Array) optest.Array {
				return optest.Tabulate(x.Shape, func(index []int) float64 { return f(x.At(index...)) })
			}))
		}
	}
	add("Abs", G.Abs, math.Abs)
	add("Sin", G.Sin, math.Sin)
	add("Cos", G.Cos, math.Cos)
	add("Exp", G.Exp, math.Exp)
	add("Expm1", G.Expm1, math.Expm1)
	add("Log", G.Log, math.Log)
	add("Log2", G.Log2, math.Log2)
	add("Log1p", G.Log1p, math.Log1p)
	add("Sqrt", G.Sqrt, math.Sqrt)
	add("Tanh", G.Tanh, math.Tanh)
	add("Neg", G.Neg, func(x float64) float64 { return -x })
	add("Square", G.Square, func(x float64) float64 { return x * x })
	add("Cube", G.Cube, func(x float64) float64 { return x * x * x })
	add("Inverse", G.Inverse, func(x float64) float64 { return 1 / x })
	add("InverseSqrt", G.InverseSqrt, func(x float64) float64 { return 1 / math.Sqrt(x) })
	add("Sigmoid", G.Sigmoid, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) })
	add("Softplus", G.Softplus, func(x float64) float64 { return math.Log1p(math.Exp(x)) })
	return uses
}

func arithmetic() (uses []stockUse) {
	for name, c := range map[string]struct {
		op   func(a, b *G.Node) (*G.Node, error)
		want func(a, b float64) float64
	}{
		"Add": {G.Add, func(a, b float64) float64 { return a + b }}, "Sub": {G.Sub, func(a, b float64) float64 { return a - b }},
		"HadamardProd": {G.HadamardProd, func(a, b float64) float64 { return a * b }}, "Pow": {G.Pow, math.Pow},
		"HadamardDiv": {G.HadamardDiv, func(a, b float64) float64 { return a / b }},
		"MinBetween":  {G.MinBetween, math.Min}, "MaxBetween": {G.MaxBetween, math.Max},
	} {
		for _, a := range thinShapes {
			for _, b := range thinShapes {
				if kernel.Size(a) != kernel.Size(b) && kernel.Size(a) > 1 && kernel.Size(b) > 1 || kernel.Size(a) == 6 && kernel.Size(b) == 6 && len(a) != len(b) {
					continue
				}
				uses = append(uses, binaryUse(name, a, b, c.op, func(a, b optest.Array) optest.Array {
					return optest.Tabulate([]int{max(len(a.Data), len(b.Data))}, func(i []int) float64 {
						return c.want(a.Data[i[0]%len(a.Data)], b.Data[i[0]%len(b.Data)])
					})
				}))
			}
		}
	}
	return uses
}

func broadcasts() (uses []stockUse) {
	for _, shape := range smallShapes(1, 4) {
		for mask := 1; mask < 1<<len(shape); mask++ {
			var pattern []byte
			var without []int
			padded := slices.Clone(shape)
			for axis, n := range shape {
				if mask>>axis&1 == 0 {
					without = append(without, n)
					continue
				}
				pattern, padded[axis] = append(pattern, byte(axis)), 1
			}
			for _, small := range [][]int{padded, without} {
				uses = append(uses, binaryUse(fmt.Sprintf("%d", pattern), shape, small,
					func(a, b *G.Node) (*G.Node, error) { return G.BroadcastHadamardProd(a, b, nil, pattern) },
					func(a, b optest.Array) optest.Array {
						return optest.Tabulate(a.Shape, func(i []int) float64 { return a.At(i...) * b.Reshape(padded...).At(i...) })
					}))
			}
		}
	}
	return uses
}

func products() (uses []stockUse) {
	for _, lengths := range smallShapes(3, 3) {
		m, k, n := lengths[0], lengths[1], lengths[2]
		want := func(a, b optest.Array) optest.Array { return a.Reshape(1, m, k).Times(b.Reshape(1, k, n)) }
		uses = append(uses, binaryUse("matrices", []int{m, k}, []int{k, n}, G.Mul, want))
		if n == 1 {
			uses = append(uses, binaryUse("by a vector", []int{m, k}, []int{k}, G.Mul, want))
		}
		if m == 1 {
			uses = append(uses, binaryUse("a vector by", []int{k}, []int{k, n}, G.Mul, want))
		}
		if m == 1 && n == 1 {
			uses = append(uses, binaryUse("vectors", []int{k}, []int{k}, G.Mul, want))
		}
		if k == 1 {
			uses = append(uses, binaryUse("outer", []int{m}, []int{n}, G.OuterProd, want), binaryUse("outer", []int{m, 1}, []int{1, n}, G.OuterProd, want))
		}
	}
	return uses
}

func batchedProducts() (uses []stockUse) {
	for _, batch := range [][]int{nil, {1}, {2}, {1, 1}, {1, 2}, {2, 1}, {2, 3}} {
		for _, lengths := range smallShapes(3, 3) {
			optest.Indexes([]int{2, 2}, func(_ int, flags []int) {
				stored := func(flag, rows, columns int) []int {
					return append(slices.Clone(batch), optest.Either(flag == 1, columns, rows), optest.Either(flag == 1, rows, columns))
				}
				matrices := func(x optest.Array, flag int) optest.Array {
					last := x.Shape[len(x.Shape)-2:]
					return x.Reshape(len(x.Data)/kernel.Size(last), last[0], last[1]).Transpose([]int{0, 1 + flag, 2 - flag})
				}
				uses = append(uses, binaryUse(fmt.Sprint(flags), stored(flags[0], lengths[0], lengths[1]), stored(flags[1], lengths[1], lengths[2]),
					func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b, flags[0] == 1, flags[1] == 1) },
					func(a, b optest.Array) optest.Array { return matrices(a, flags[0]).Times(matrices(b, flags[1])) }))
			})
		}
	}
	return uses
}

func tensordots() (uses []stockUse) {
	// matrix has a column for each index of the axes.
	matrix := func(x optest.Array, axes []int) optest.Array {
		var order []int
		columns := 1
		for axis, n := range x.Shape {
			if slices.Contains(axes, axis) {
				columns *= n
			} else {
				order = append(order, axis)
			}
		}
		return x.Transpose(append(order, axes...)).Reshape(1, len(x.Data)/columns, columns)
	}
	shapes := [][]int{{1}, {3}, {1, 3}, {3, 1}, {2, 3}, {3, 2}, {3, 3}, {2, 1, 3}, {3, 2, 2}}
	optest.Indexes([]int{len(shapes), len(shapes), 3}, func(_ int, choice []int) {
		a, b := shapes[choice[0]], shapes[choice[1]]
		for _, aAxes := range axisLists(len(a), choice[2]) {
			for _, bAxes := range axisLists(len(b), choice[2]) {
				if !slices.EqualFunc(aAxes, bAxes, func(i, j int) bool { return a[i] == b[j] }) {
					continue
				}
				uses = append(uses, binaryUse(fmt.Sprint(aAxes, bAxes), a, b,
					func(a, b *G.Node) (*G.Node, error) {
						return G.Tensordot(slices.Clone(aAxes), slices.Clone(bAxes), a, b)
					},
					func(a, b optest.Array) optest.Array {
						return matrix(a, aAxes).Times(matrix(b, bAxes).Transpose([]int{0, 2, 1}))
					}))
			}
		}
	})
	return uses
}

func sparsemaxes() (uses []stockUse) {
	for _, shape := range smallShapes(1, 3) {
		for axis := -len(shape); axis < len(shape); axis++ {
			uses = append(uses, unaryUse(fmt.Sprint(axis), shape, func(x *G.Node) (*G.Node, error) { return G.Sparsemax(x, axis) },
				func(x optest.Array) optest.Array { return x.AlongRows(axis, sparsemaxIn) }))
		}
	}
	return uses
}

// constantLike adds an input with the type of x, filled with v.
func constantLike(x *G.Node, name string, v float64) *G.Node {
	return optest.Input(x.Graph(), name, optest.InDtype(x.Dtype(), optest.Array{Shape: x.Shape(), Data: optest.Repeat(v, kernel.Size(x.Shape()))}))
}

func normalizations() (uses []stockUse) {
	for _, shape := range append(smallShapes(2, 4), []int{2, 4, 2, 1, 3}, []int{2, 4, 5}, []int{1, 2, 131}, []int{1, 2, 132}) {
		uses = append(uses, unaryUse("BatchNorm", shape,
			func(x *G.Node) (*G.Node, error) {
				y, _, _, _, err := G.BatchNorm(x, constantLike(x, "scale", 1), constantLike(x, "bias", 0), 0.9, normEpsilon)
				return y, err
			},
			func(x optest.Array) optest.Array {
				samples, channels, order := x.Shape[0], x.Shape[1], []int{1, 0, 2}
				rest := len(x.Data) / samples / channels
				byChannel := x.Reshape(samples, channels, rest).Transpose(order).Reshape(channels, samples*rest)
				return byChannel.AlongRows(1, standardIn).Reshape(channels, samples, rest).Transpose(order)
			}))
		for groups := 1; groups <= 2; groups++ {
			uses = append(uses, unaryUse(fmt.Sprint("GroupNorm ", groups), shape,
				func(x *G.Node) (*G.Node, error) {
					return G.GroupNorm(x, constantLike(x, "scale", 1), constantLike(x, "bias", 0), groups, x.Shape()[1], normEpsilon)
				},
				func(x optest.Array) optest.Array {
					if x.Shape[1]%groups != 0 {
						return optest.Array{}
					}
					return x.Reshape(x.Shape[0]*groups, len(x.Data)/x.Shape[0]/groups).AlongRows(1, standardIn)
				}))
		}
	}
	for i := range uses {
		uses[i].firstOnly = true
	}
	return uses
}

func ctcLosses() (uses []stockUse) {
	for _, c := range []struct {
		frames  []int
		targets [][]int
	}{
		{[]int{1}, [][]int{{1}}}, {[]int{4}, [][]int{{1, 2}}}, {[]int{3, 3}, [][]int{{2}, {1}}}, {[]int{1, 1}, [][]int{{2}, {1}}},
		{[]int{4, 4}, [][]int{{1, 2}, {2, 2}}}, {[]int{5, 3}, [][]int{{1, 1}, {2, 1}}}, {[]int{2, 4, 3}, [][]int{{1}, {2, 1, 2}, {1, 2}}},
	} {
		var inRows, inLine, lengths []int
		longest := len(slices.MaxFunc(c.targets, func(a, b []int) int { return len(a) - len(b) }))
		for _, target := range c.targets {
			inLine, lengths = append(inLine, target...), append(lengths, len(target))
			inRows = append(append(inRows, target...), make([]int, longest-len(target))...)
		}
		optest.Indexes([]int{2, 2}, func(_ int, choice []int) {
			reduction := []G.Reduction{G.ReductionMean, G.ReductionSum}[choice[0]]
			targets := []G.Value{optest.Ints(inRows, len(lengths), longest), optest.Ints(inLine)}[choice[1]]
			use := unaryUse(fmt.Sprint(c, choice), []int{slices.Max(c.frames), len(c.frames), 3},
				func(x *G.Node) (*G.Node, error) {
					g := x.Graph()
					return G.CTCLoss(x, optest.Input(g, "targets", targets), optest.Input(g, "frames", optest.Ints(c.frames)), optest.Input(g, "lengths", optest.Ints(lengths)), reduction)
				},
				func(x optest.Array) optest.Array {
					var loss float64
					for i, target := range c.targets {
						loss += ctcLoss(x, i, c.frames[i], target) / float64(optest.Either(reduction == G.ReductionMean, len(target)*len(lengths), 1))
					}
					return optest.Array{Data: []float64{loss}}
				})
			use.firstOnly = true
			uses = append(uses, use)
		})
	}
	return uses
}

// someWindows visits each choice for one axis of an image, beside a few for the other.
func someWindows(visit func(image []int, w window)) {
	optest.Indexes([]int{3, 3, 3, 2, 2, 2, 2}, func(_ int, c []int) {
		axis, plain := c[5], c[6] == 0
		image, w := []int{optest.Either(plain, 1, 2), optest.Either(plain, 1, 2), 0, 0}, window{}
		image[2+axis], image[3-axis] = []int{1, 2, 5}[c[0]], optest.Either(plain, 1, 3)
		w.size[axis], w.before[axis], w.stride[axis], w.dilation[axis] = c[1]+1, c[2], c[3]+1, c[4]+1
		w.size[1-axis], w.before[1-axis], w.stride[1-axis], w.dilation[1-axis] = optest.Either(plain, 1, 2), optest.Either(plain, 0, 1), optest.Either(plain, 1, 2), 1
		w.after = w.before
		visit(image, w)
	})
}

func convolutions() (uses []stockUse) {
	someWindows(func(image []int, w window) {
		uses = append(uses, binaryUse(fmt.Sprintf("%+v", w), image, []int{image[0], image[1], w.size[0], w.size[1]},
			func(x, filter *G.Node) (*G.Node, error) {
				return G.Conv2d(x, filter, w.size[:], w.before[:], w.stride[:], w.dilation[:])
			}, w.convolve))
	})
	return uses
}

func maxPools() (uses []stockUse) {
	add := func(image []int, w window, pads ...int) {
		uses = append(uses, unaryUse(fmt.Sprintf("%+v", w), image,
			func(x *G.Node) (*G.Node, error) { return G.MaxPool2D(x, w.size[:], pads, w.stride[:]) },
			func(x optest.Array) optest.Array { return w.pool(x, slices.Max[[]float64]) }))
	}
	someWindows(func(image []int, w window) {
		if w.dilation == [2]int{1, 1} {
			add(image, w, w.before[:]...)
			w.after = [2]int{w.before[0] / 2, 1} // of four pads, the second and the fourth come before the image
			add(image, w, w.after[0], w.before[0], w.after[1], w.before[1])
		}
	})
	return uses
}

func imageOps() (uses []stockUse) {
	for _, shape := range smallShapes(2, 4) {
		uses = append(uses, unaryUse("GlobalAveragePool2D", shape, G.GlobalAveragePool2D, func(x optest.Array) optest.Array {
			return x.Reduce([]int{-2, -1}, optest.Mean)
		}))
		for times := 1; times <= 3; times++ {
			uses = append(uses, unaryUse(fmt.Sprint("Upsample2D ", times), shape,
				func(x *G.Node) (*G.Node, error) { return G.Upsample2D(x, times) },
				func(x optest.Array) optest.Array {
					for axis := len(x.Shape) - 2; axis < len(x.Shape); axis++ {
						indexes := make([]int, times*x.Shape[axis])
						for i := range indexes {
							indexes[i] = i / times
						}
						x = x.Take(axis, indexes)
					}
					return x
				}))
		}
	}
	return uses
}
