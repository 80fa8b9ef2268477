package activation_test

import (
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"pgregory.net/rapid"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

// The names are from each framework's list of ops.
func TestNames(t *testing.T) {
	type pair struct{ op, grad activation.Names }
	want := map[string]pair{
		"LeakyReLU(0.3)":      {activation.Names{"leakyrelu", "LeakyRelu", "LeakyRelu"}, activation.Names{"lrelu_bp", "", "LeakyReluGrad"}},
		"ReLU6":               {activation.Names{"relu6", "", "Relu6"}, activation.Names{"relu6_bp", "", "Relu6Grad"}},
		"ReLU6(1)":            {op: activation.Names{ND4J: "relu6"}},
		"Softplus":            {activation.Names{"softplus", "Softplus", "Softplus"}, activation.Names{"softplus_bp", "", "SoftplusGrad"}},
		"Softplus(2)":         {},
		"ReLU":                {activation.Names{"relu", "Relu", "Relu"}, activation.Names{"relu_bp", "", "ReluGrad"}},
		"ThresholdedReLU(2)":  {activation.Names{"thresholdedrelu", "ThresholdedRelu", ""}, activation.Names{ND4J: "thresholdedrelu_bp"}},
		"Threshold":           {activation.Names{"thresholdedrelu", "ThresholdedRelu", ""}, activation.Names{ND4J: "thresholdedrelu_bp"}},
		"Threshold(1, 5)":     {},
		"HardTanh":            {activation.Names{"hardtanh", "Clip", ""}, activation.Names{ND4J: "hardtanh_bp"}},
		"HardTanh(-2, 2)":     {op: activation.Names{ONNX: "Clip"}},
		"HardSigmoid":         {activation.Names{"hardsigmoid", "HardSigmoid", ""}, activation.Names{ND4J: "hardsigmoid_bp"}},
		"HardSigmoid(0.1667)": {op: activation.Names{ONNX: "HardSigmoid"}},
		"HardSwish":           {op: activation.Names{ONNX: "HardSwish"}},
		"ELU":                 {activation.Names{"elu", "Elu", "Elu"}, activation.Names{"elu_bp", "", "EluGrad"}},
		"ELU(2)":              {activation.Names{"elu", "Elu", ""}, activation.Names{ND4J: "elu_bp"}},
		"CELU(2)":             {op: activation.Names{ONNX: "Celu"}},
		"SELU":                {activation.Names{"selu", "Selu", "Selu"}, activation.Names{"selu_bp", "", "SeluGrad"}},
		"SELU(1, 1)":          {op: activation.Names{ONNX: "Selu"}},
		"Sigmoid":             {activation.Names{"sigmoid", "Sigmoid", "Sigmoid"}, activation.Names{"sigmoid_bp", "", "SigmoidGrad"}},
		"LogSigmoid":          {op: activation.Names{ND4J: "logsigmoid"}},
		"Tanh":                {activation.Names{"tanh", "Tanh", "Tanh"}, activation.Names{"tanh_bp", "", "TanhGrad"}},
		"Softsign":            {activation.Names{"softsign", "Softsign", "Softsign"}, activation.Names{"softsign_bp", "", "SoftsignGrad"}},
		"SiLU":                {op: activation.Names{"swish", "Swish", ""}},
		"Swish(2)":            {op: activation.Names{ONNX: "Swish"}},
		"Mish":                {op: activation.Names{"mish", "Mish", ""}},
		"GELU":                {op: activation.Names{ONNX: "Gelu"}},
		"QuickGELU":           {op: activation.Names{ND4J: "gelu"}},
		"Identity":            {op: activation.Names{"identity", "Identity", "Identity"}},
		"HardShrink":          {op: activation.Names{ONNX: "Shrink"}},
		"SoftShrink":          {op: activation.Names{ONNX: "Shrink"}},
		"Cube":                {op: activation.Names{ND4J: "cube"}},
		"RationalTanh":        {op: activation.Names{ND4J: "rationaltanh"}},
		"RectifiedTanh":       {op: activation.Names{ND4J: "rectifiedtanh"}},
		"Exponential":         {op: activation.Names{"exp", "Exp", "Exp"}},
		"Softmax":             {op: activation.Names{"softmax", "Softmax", "Softmax"}},
		"Softmax(0)":          {op: activation.Names{"softmax", "Softmax", ""}},
		"LogSoftmax":          {op: activation.Names{"log_softmax", "LogSoftmax", "LogSoftmax"}},

		"GELUTanh": {}, "TanhShrink": {}, "SquaredReLU": {}, "Squareplus": {}, "SparsePlus": {}, "SparseSigmoid": {},
	}
	var covered []string
	for text, names := range want {
		o := optest.Named(text)
		covered = append(covered, optest.Name(o))
		if o.Names() != names.op || o.Grad().Names() != names.grad {
			t.Errorf("%s has the names %+v and %+v, want %+v", text, o.Names(), o.Grad().Names(), names)
		}
	}
	slices.Sort(covered)
	if !slices.Equal(slices.Compact(covered), activation.Known()) {
		t.Errorf("this test has %v, want %v", covered, activation.Known())
	}
	p := activation.NewPReLUOp()
	if got := [...]activation.Names{p.Names(), p.Grad().Names(), p.SlopeGrad().Names()}; got != [...]activation.Names{{"prelu", "PRelu", ""}, {ND4J: "prelu_bp"}, {ND4J: "prelu_bp"}} {
		t.Errorf("PReLU has the names %+v", got)
	}
}

func TestEveryActivationHasARow(t *testing.T) {
	names := []string{"Softmax", "LogSoftmax"} // These two are not in the table, and have their own tests.
	for _, r := range optest.Defaults[float64]() {
		names = append(names, optest.Name(r.Op))
	}
	slices.Sort(names)
	if !slices.Equal(names, activation.Known()) {
		t.Errorf("the table has %v, want %v", names, activation.Known())
	}
}

// Users have stored these texts. Lines may be added to the file, and never changed.
// The values are from mpmath.
func TestStoredTextsKeepTheirMeaning(t *testing.T) {
	file, err := os.ReadFile("testdata/texts.json")
	optest.Check(t, err)
	var stored []struct {
		Op     activation.Op
		Prints string
		Values []float64
	}
	optest.Check(t, json.Unmarshal(file, &stored))
	var covered []string
	for _, s := range stored {
		covered = append(covered, optest.Name(s.Op))
		if s.Op.String() != s.Prints {
			t.Errorf("got %v, want %s", s.Op, s.Prints)
		}
		optest.WantClose(t, s.Prints, optest.Do(t, s.Op, optest.Dense([]float64{-2.5, 0.25, 1.5})), s.Values, 1e-14)
	}
	slices.Sort(covered)
	if !slices.Equal(slices.Compact(covered), activation.Known()) {
		t.Errorf("the file has %v, want %v", covered, activation.Known())
	}
}

func TestTextAsUsersTypeIt(t *testing.T) {
	for _, text := range []string{
		"hardtanh(-2,3)", " HARD_TANH ( -2 , HI = 3.0 )\r\n", "\ufeffhard-tanh(hi=+3e0,\tlo=-2)", "Hard\u00a0Tanh(lo=-2,\u00a0hi=3)\u200b",
	} {
		if o, err := activation.ByName(text); err != nil || o.String() != "HardTanh(lo=-2, hi=3)" {
			t.Errorf("ByName(%q) = %v, %v", text, o, err)
		}
	}
	for text, want := range map[string]string{"clip(0)": "HardTanh(lo=0, hi=1)", "clip(hi=6)": "HardTanh(lo=-1, hi=6)", "clip(6, 1)": "HardTanh(lo=6, hi=1)"} {
		if got := optest.Named(text).String(); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
	if optest.Named("relu") != optest.Named("ReLU()") {
		t.Error("one name gives two ops")
	}
}

func TestBadTexts(t *testing.T) {
	const own = "its parameters and their defaults are (lo=-1, hi=1)"
	for text, says := range map[string][]string{
		"rleu":                    {`unknown activation "rleu"`, " leakyrelu,"},
		"(1)":                     {"unknown activation"},
		"PRelu":                   {"NewPReLUOp"},
		"rrelu(0.1, 0.3)":         {"use the function RReLU"},
		"relu(1)":                 {"ReLU has no parameters"},
		"hardtanh(1":              {"closing parenthesis"},
		"hardtanh(1) x":           {"closing parenthesis"},
		"hardtanh(low=1)":         {`no parameter is named "low"`, own},
		"hardtanh(1, lo=1)":       {"lo is given twice", own},
		"hardtanh(hi=1, 0)":       {"has no name", own},
		"hardtanh(1, 2, 3)":       {"got 3 parameters", own},
		"hardtanh(1,)":            {`hi is ""`, own},
		"hardtanh(nan)":           {"lo is NaN", own},
		"hardtanh(1e999)":         {"want a float64", own},
		"hardtanh(\u22121)":       {`"\u22121"`, own},
		"clip(6)":                 {"lo=6 and hi=1 make a constant; give both bounds", own},
		"clip(1)":                 {"make a constant"},
		"hardtanh(hi=-2)":         {"lo=-1 and hi=-2 make a constant"},
		"softmax(0.5)":            {"whole number", "(axis=-1)"},
		"squareplus(0)":           {"between 1e-12 and 1e12"},
		strings.Repeat("x", 2000): {"at most 1024"},
	} {
		_, err := activation.ByName(text)
		optest.WantError(t, err, append(says, "activation: ByName: ")...)
		o := activation.NewReLUOp()
		optest.WantError(t, o.UnmarshalText([]byte(text)), says...)
		if o.String() != "ReLU" {
			t.Errorf("%q changed the op to %v", text, o)
		}
	}
	_, err := activation.ByName("")
	optest.WantError(t, err, "unknown activation")
	for _, o := range []G.Op{activation.NewPReLUOp(), optest.ACON, activation.NewReLUOp().Grad()} {
		_, err = json.Marshal(map[string]G.Op{"op": o})
		optest.WantError(t, err, "activation: "+o.String()+": only an Op has a text")
	}
	_, err = json.Marshal(optest.Snake)
	optest.WantError(t, err, "activation: Snake: an op from Define has no text")
	_, err = json.Marshal(activation.Define("ReLU", nil))
	optest.WantError(t, err, "has no text")
	_, err = activation.NewELUOp(optest.NaN).MarshalText()
	optest.WantError(t, err, "alpha is NaN")
}

func TestTextRoundTrip(t *testing.T) {
	number := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{optest.Inf, -optest.Inf, math.Copysign(0, -1), 1.0 / 6, 5e-324, 1}))
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		for _, o := range []activation.Op{
			activation.NewLeakyReLUOp(a), activation.NewReLU6Op(a), activation.NewSoftplusOp(a), activation.NewThresholdedReLUOp(a), activation.NewHardTanhOp(a, b), activation.NewHardSigmoidOp(a, b), activation.NewELUOp(a),
			activation.NewCELUOp(a), activation.NewSELUOp(a, b), activation.NewSwishOp(a), activation.NewHardShrinkOp(a), activation.NewSoftShrinkOp(a), activation.NewSoftmaxOp(-1), activation.NewLogSoftmaxOp(0), activation.NewSiLUOp(),
		} {
			x := optest.Dense([]float64{-2, 0, 0.3, a, b})
			want, bad := o.Do(x)
			text, err := json.Marshal(o)
			if (err != nil) != (bad != nil) {
				t.Fatalf("%v: running gives %v, and storing %v", o, bad, err)
			}
			if err != nil {
				continue
			}
			var stored, flagged activation.Op
			optest.Check(t, json.Unmarshal(text, &stored))
			flags := flag.NewFlagSet("", flag.ContinueOnError)
			flags.SetOutput(io.Discard)
			flags.TextVar(&flagged, "op", activation.Op{}, "")
			optest.Check(t, flags.Parse([]string{"-op", o.String()}))
			for _, back := range []activation.Op{stored, flagged} {
				optest.WantSame(t, o.String(), optest.Do(t, back, x), optest.Elements(want))
				if back.Hashcode() != o.Hashcode() {
					t.Fatalf("%v came back as %v", o, back)
				}
			}
		}
	})
	o := activation.NewReLUOp()
	text, err := json.Marshal(activation.Op{})
	optest.Check(t, err)
	optest.Check(t, json.Unmarshal(text, &o))
	if string(text) != `""` || o != (activation.Op{}) {
		t.Errorf("the zero Op is %s, which gives %v", text, o)
	}
}

// FuzzByName checks that any op that ByName accepts is written as a text that reads back as the
// same op.
func FuzzByName(f *testing.F) {
	for _, text := range []string{"relu", "HardTanh(lo=-2, hi=3)", "leaky_relu(0.2)", "swish(beta=-0)", "softmax(-0)", "selu(,)", "elu(0x1p-3"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := activation.ByName(text)
		if err != nil {
			optest.WantError(t, err, "activation: ByName: ")
			return
		}
		stored, err := o.MarshalText()
		optest.Check(t, err)
		if back := optest.Named(string(stored)); back.String() != o.String() {
			t.Errorf("%q gives %v, and that gives %v", text, o, back)
		}
	})
}

// The first release wrote every Op as {}. Reading {} must leave the op unchanged, as it did then.
func TestConfigOfTheFirstRelease(t *testing.T) {
	type config struct {
		Act   activation.Op
		Units int
	}
	for _, stored := range []string{`{"Act":{},"Units":64}`, "{\"Act\": {\r\n},\"Units\":64}", `{"Act":null,"Units":64}`} {
		for _, before := range []activation.Op{{}, activation.NewELUOp(2)} {
			c := config{Act: before}
			optest.Check(t, json.Unmarshal([]byte(stored), &c))
			if c != (config{Act: before, Units: 64}) {
				t.Errorf("%s gives %v", stored, c)
			}
		}
	}
	for _, stored := range []string{`{"Act":{"alpha":2}}`, `{"Act":2}`, `{"Act":[]}`} {
		optest.WantError(t, json.Unmarshal([]byte(stored), new(config)), "activation: UnmarshalJSON: got ", "want a text such as")
	}
	var embeds struct {
		activation.Op
		Units int
	}
	optest.WantError(t, json.Unmarshal([]byte(`{"Units":64}`), &embeds), "give that field a name")
}

func TestSpellingsOfHuggingFace(t *testing.T) {
	for spelling, want := range map[string]string{
		"gelu": "GELU", "gelu_python": "GELU", "gelu_new": "GELUTanh", "gelu_fast": "GELUTanh", "gelu_accurate": "GELUTanh",
		"gelu_pytorch_tanh": "GELUTanh", "gelu_python_tanh": "GELUTanh", "quick_gelu": "QuickGELU", "relu2": "SquaredReLU",
		"linear": "Identity", "swish": "SiLU", "Shrink": "HardShrink",
	} {
		if got := optest.Name(optest.Named(spelling)); got != want {
			t.Errorf("%s is %s, want %s", spelling, got, want)
		}
	}
}
