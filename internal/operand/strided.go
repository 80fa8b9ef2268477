package operand

import "github.com/activation/activation/internal/kernel"

// Gather returns a copy of o's elements as T, in row-major order.
func Gather[T kernel.Float](o *Operand) []T {
	dst := make([]T, o.size)
	if o.Double {
		gather(dst, memory[float64](o), o)
	} else {
		gather(dst, memory[float32](o), o)
	}
	return dst
}

func gather[T, S kernel.Float](dst []T, src []S, o *Operand) {
	o.rows(func(first, at, n, step int) {
		row := dst[first : first+n]
		for i := range row {
			row[i] = T(src[at+i*step])
		}
	})
}

// Scatter sets o's elements to src, and leaves any gaps between them alone.
// T is o's dtype.
func Scatter[T kernel.Float](o *Operand, src []T) {
	dst := memory[T](o)
	o.rows(func(first, at, n, step int) {
		for i, v := range src[first : first+n] {
			dst[at+i*step] = v
		}
	})
}

// Add adds p's elements to o's, in place. They have as many, and share none.
func (o *Operand) Add(p *Operand) {
	if o.Double {
		add[float64](o, p)
	} else {
		add[float32](o, p)
	}
}

func add[T kernel.Float](o, p *Operand) {
	src, ok := Plain[T](p)
	if !ok {
		src = Gather[T](p)
	}
	dst := memory[T](o)
	o.rows(func(first, at, n, step int) {
		for i, v := range src[first : first+n] {
			dst[at+i*step] += v
		}
	})
}

// rows calls visit for each row of o: the n elements from number first on, which
// lie step apart in memory from offset at.
func (o *Operand) rows(visit func(first, at, n, step int)) {
	if !o.strided {
		visit(0, 0, o.size, 1)
		return
	}
	shape := o.Shape()
	last := len(shape) - 1
	for shape[last] == 1 {
		last--
	}
	first := 0
	var walk func(axis, at int)
	walk = func(axis, at int) {
		n, step := shape[axis], stride(o.dense.Strides(), shape, axis)
		if axis == last {
			visit(first, at, n, step)
			first += n
			return
		}
		for i := 0; i < n; i++ {
			walk(axis+1, at+i*step)
		}
	}
	walk(0, 0)
}
