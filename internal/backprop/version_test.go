package backprop

import (
	"os"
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
