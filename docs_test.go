package activation_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/optest"
)

func readAll(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		optest.Check(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			optest.Check(t, err)
			files[path] = string(text)
		}
	}
	return files
}

// Each Go block of the manual is a quotation from a file that compiles.
func TestManualQuotesRealCode(t *testing.T) {
	if _, err := os.Stat("go.work"); err != nil {
		t.Skip("needs the nested modules, which only a checkout has")
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var code string
	for _, source := range readAll(t, "*.go", "onnxops/*.go", "internal/asmgen/book*.go", "internal/engine/*.go", "internal/calculus/*.go", "internal/optest/*.go", "examples/internal/*/*.go") {
		code += squeeze(source)
	}
	blocks := 0
	for path, page := range readAll(t, "README.md", "docs/*.md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
			blocks++
			if !strings.Contains(code, squeeze(block[1])) {
				t.Errorf("%s has code that no Go file has:\n%s", path, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("found no Go blocks")
	}
}

func TestManualListsEveryActivation(t *testing.T) {
	for path, page := range readAll(t, "README.md", "docs/accuracy.md") {
		for _, name := range activation.Known() {
			if !regexp.MustCompile("(?m)^\\| `?" + name + `\b`).MatchString(page) {
				t.Errorf("%s has no table row for %s", path, name)
			}
		}
	}
}
