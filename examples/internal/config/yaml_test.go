// Package config_test checks that a YAML library can read and write an Op. The test is in this
// module so that the root module does not depend on that library.
package config_test

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/activation/activation"
)

type config struct {
	Activation activation.Op  `yaml:"activation,omitempty"`
	Gate       *activation.Op `yaml:"gate,omitempty"`
}

func TestOmitemptyLeavesOutOnlyTheZeroOp(t *testing.T) {
	gate := activation.NewSiLUOp()
	for want, c := range map[string]config{
		"activation: LeakyReLU(alpha=0.2)\ngate: SiLU\n": {Activation: activation.NewLeakyReLUOp(0.2), Gate: &gate},
		"{}\n": {},
	} {
		text, err := yaml.Marshal(c)
		if err != nil || string(text) != want {
			t.Errorf("got %q and the error %v, want %q", text, err, want)
		}
	}
}

func TestReading(t *testing.T) {
	const before, hint = "ReLU", `want a text such as "LeakyReLU(alpha=0.2)"`
	for value, want := range map[string]string{
		"leaky_relu(0.2)":            "LeakyReLU(alpha=0.2)",
		"' Hard_Tanh(-2, hi=3)'\r\n": "HardTanh(lo=-2, hi=3)",
		"|\n  gelu\n":                "GELU",
		"{}":                         before, // The first release wrote every Op this way.
		"null":                       before,
		"{leaky_relu: 0.2}":          hint,
		"\n  name: relu":             hint,
		"\n  relu:":                  hint,
		"[relu]":                     hint,
		"[]":                         hint,
		"0.2":                        `unknown activation "0.2"`,
	} {
		c := config{Activation: activation.NewReLUOp()}
		err := yaml.Unmarshal([]byte("activation: "+value), &c)
		got := c.Activation.String()
		if err == nil && got != want || err != nil && (got != before || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %v and the error %v, want %s", value, got, err, want)
		}
	}
}
