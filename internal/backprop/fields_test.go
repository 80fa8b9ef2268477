package backprop

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// The table reads unexported fields, and says which of Gorgonia's own derivatives are
// wrong. Another version needs every entry checked again.
func TestTableIsForTheRequiredGorgonia(t *testing.T) {
	module, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if want := "\tgorgonia.org/gorgonia " + gorgoniaVersion + "\n"; !strings.Contains(string(module), want) {
		t.Errorf("go.mod does not require Gorgonia %s", gorgoniaVersion)
	}
}

func TestOtherFieldsAreAnError(t *testing.T) {
	type concatOp struct{ axis int }
	type sumOp struct{ along []int }
	type repeatOp struct{ along string }
	if err := checkFields(stockOps["concatOp"].fields, reflect.TypeOf(concatOp{axis: 1})); err != nil {
		t.Error(err)
	}
	for says, other := range map[string]reflect.Type{
		"its sumOp has no field d of type int":        reflect.TypeOf(sumOp{along: nil}),
		"its repeatOp has no field along of type int": reflect.TypeOf(repeatOp{along: ""}),
	} {
		err := checkFields(stockOps[other.Name()].fields, other)
		if err == nil || !strings.Contains(err.Error(), "Gorgonia is not v0.9.18") || !strings.Contains(err.Error(), says) {
			t.Errorf("got the error %v, want one with %q", err, says)
		}
	}
}
