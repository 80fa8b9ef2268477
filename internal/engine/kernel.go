package engine

// A Kernel computes an op's result. Most kernels come from [byDtype]. A few have a type of their
// own, because some caller can do better if it knows what the kernel computes:
//
//   - A [mapKernel] and a [rowKernel] can run on plain slices, without a Call. See slices.go.
//   - A [paramGradKernel] can be fused with another kernel. See fused.go.
type Kernel interface {
	// Run writes every element of the result, which is not zeroed first. The call has passed the
	// op's checks. If Run returns an error, it has written nothing. The exception is the kernel
	// of [scatter], which checks each selection only when it gets to it.
	Run(c *Call) error
}

// A KernelFunc is a function that serves as a Kernel.
type KernelFunc func(c *Call) error

// Run implements [Kernel].
func (f KernelFunc) Run(c *Call) error { return f(c) }

// byDtype returns a kernel that passes the settings to f32 or to f64, whichever matches the dtype
// of the result. The two are instances of one generic function.
func byDtype[Settings any](settings Settings, f32, f64 func(Settings, *Call) error) Kernel {
	return &dtypeKernel[Settings]{settings: settings, f32: f32, f64: f64}
}

type dtypeKernel[Settings any] struct {
	settings Settings
	f32, f64 func(Settings, *Call) error
}

func (k *dtypeKernel[Settings]) Run(c *Call) error {
	if c.out.Double {
		return k.f64(k.settings, c)
	}
	return k.f32(k.settings, c)
}
