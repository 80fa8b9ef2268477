package activation

import (
	"fmt"
	"math"
	"strings"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// A parameter is a number that an op carries.
type parameter struct {
	name   string
	value  float64
	domain domain
}

// A domain is what a parameter must be once it is rounded to the dtype of x.
type domain string

const (
	number   domain = "a number"
	finite   domain = "finite"
	nonzero  domain = "finite and not 0"
	positive domain = "positive and finite"
)

func (d domain) contains(v float64) bool {
	switch {
	case math.IsNaN(v):
		return false
	case d == number:
		return true
	case math.IsInf(v, 0):
		return false
	default:
		return d == finite || v > 0 || d == nonzero && v < 0
	}
}

func checkParameters[T kernel.Float](params []parameter) error {
	for _, p := range params {
		switch {
		case !p.domain.contains(p.value):
			return errors.Errorf("%s is %v, want it to be %s", p.name, p.value, p.domain)
		case !p.domain.contains(float64(T(p.value))):
			return errors.Errorf("%s is %v, which is %v in %[3]T; want it to be %s", p.name, p.value, T(p.value), p.domain)
		}
	}
	return nil
}

// formatParams prints the values exactly, and then any more settings.
func formatParams(params []parameter, more ...string) string {
	var parts []string
	for _, p := range params {
		parts = append(parts, fmt.Sprintf("%s=%v", p.name, p.value))
	}
	if parts = append(parts, more...); len(parts) == 0 {
		return ""
	}
	return "(" + strings.Join(parts, ", ") + ")"
}
