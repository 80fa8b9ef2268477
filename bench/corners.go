package main

import (
	"strconv"

	"github.com/activation/activation/internal/simd"
)

// This file has the tables that compare ours with ours, or with portable Go.

func (b *bench) orders() error {
	b.table("Higher derivatives: time over the gradient's", "Op", "Dtype", "Order 2", "Order 3", "Order 4")
	err := b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		o, ok := opNamed(op)
		if !ok || passes != gradient {
			return nil
		}
		c, err := newJob(op, passes, dtype, inCache, 1).prepare()
		if err != nil {
			return err
		}
		all := []contender{timed(c.ours), nil, nil, nil}
		for order := 2; order <= 4; order++ {
			d, err := derivative(o, order)
			if err != nil {
				return err
			}
			if d != nil {
				all[order-1] = timed(into(d, c.out, c.grad, c.grad, c.x))
			}
		}
		t, err := b.race(all...)
		if err == nil && t[1] != 0 {
			b.row(op, dtype, ratio(t[1], t[0]), ratio(t[2], t[0]), ratio(t[3], t[0]))
		}
		return err
	})
	if err != nil {
		return err
	}
	b.table("SiLU written with Define: time over the built-in's", "Pass", "Dtype", "Ratio")
	return b.eachKernel([]string{"SiLU"}, func(op, passes, dtype string) error {
		t, err := b.ourTimes(newJob(op, passes, dtype, inCache, 1), newJob("defined SiLU", passes, dtype, inCache, 1))
		if err == nil {
			b.row(passes, dtype, ratio(t[1], t[0]))
		}
		return err
	})
}

func (b *bench) portable() error {
	paths := simd.Paths()
	defer simd.Use(simd.Use(paths[len(paths)-1]))
	b.table("Portable Go: a plain loop's time over ours", "Op", "Pass", "Dtype", "Ours, ns an element", "Plain loop")
	return b.eachKernel(elementwise(), func(op, passes, dtype string) error {
		c, err := newJob(op, passes, dtype, inCache, 1).prepare()
		if err != nil || c.loop == nil {
			return err
		}
		t, err := b.race(timed(c.ours), timed(c.loop))
		if err == nil {
			b.row(op, passes, dtype, figure(t[0]/inCache), ratio(t[1], t[0]))
		}
		return err
	})
}

func (b *bench) views() error {
	widths := []int{16, 64, 128, 512}
	heads := []string{"Op", "Pass", "Dtype"}
	for _, width := range widths {
		heads = append(heads, strconv.Itoa(width)+" columns")
	}
	b.table("A view of a quarter of the columns: time over a plain tensor's", heads...)
	return b.eachKernel([]string{"ReLU", "Sigmoid", "Tanh"}, func(op, passes, dtype string) error {
		cells := []string{op, passes, dtype}
		for _, width := range widths {
			plain := job{Op: op, Passes: passes, Dtype: dtype, Shape: []int{inCache / width, width}, Slope: []int{1}, Threads: 1}
			view := plain
			view.columns = true
			t, err := b.ourTimes(plain, view)
			if err != nil {
				return err
			}
			cells = append(cells, ratio(t[1], t[0]))
		}
		b.row(cells...)
		return nil
	})
}
