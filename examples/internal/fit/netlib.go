//go:build netlib

package fit

import (
	"gonum.org/v1/netlib/blas/netlib"
	G "gorgonia.org/gorgonia"
)

// With the build tag netlib, matrix products use a C BLAS such as OpenBLAS, through cgo.
func init() { G.Use(netlib.Implementation{}) }
