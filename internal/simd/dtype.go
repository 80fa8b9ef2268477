package simd

import "unsafe"

// Float is the set of element types.
type Float interface{ float32 | float64 }

// SizeOf returns the size of a T in bytes.
func SizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// IsDouble reports whether T is float64.
func IsDouble[T Float]() bool { return SizeOf[T]() == 8 }

// Past returns the address n elements after p.
func Past[T Float](p *T, n int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), n*SizeOf[T]())) }

// ForDtype returns whichever of its two arguments has the type V. Generic code uses it to pick the
// float32 or the float64 version of something, because Go has no switch on a type parameter.
// For example, ForDtype[*[]T](&slice32, &slice64) returns &slice32 if T is float32.
func ForDtype[V, F32, F64 any](f32 F32, f64 F64) V {
	if v, ok := any(f32).(V); ok {
		return v
	}
	return any(f64).(V)
}
