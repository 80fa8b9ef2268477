package activation_test

import (
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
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
			files[filepath.ToSlash(path)] = string(text)
		}
	}
	return files
}

func skipOutsideACheckout(t *testing.T) {
	if _, err := os.Stat("go.work"); err != nil {
		t.Skip("needs the nested modules, which only a checkout has")
	}
}

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// squeeze makes all white space alike, so that indentation does not matter in a comparison.
func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// swapProgram returns Example_swap as a main package, as pkg.go.dev would offer it to run.
func swapProgram(t *testing.T) string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "example_swap_test.go", nil, parser.ParseComments)
	optest.Check(t, err)
	example := doc.Examples(file)[0]
	if example.Play == nil {
		t.Fatal("Example_swap uses a name that its file does not declare")
	}
	var program strings.Builder
	optest.Check(t, format.Node(&program, files, example.Play))
	return program.String()
}

func TestReadmeStartsWithAWholeProgram(t *testing.T) {
	got, want := goBlock.FindStringSubmatch(readAll(t, "README.md")["README.md"])[1], swapProgram(t)
	if squeeze(got) != squeeze(want) {
		t.Errorf("the README's first Go block is\n%s\nwant\n%s", got, want)
	}
}

// Each Go block of the manual is a quotation from a file that compiles.
func TestManualQuotesRealCode(t *testing.T) {
	skipOutsideACheckout(t)
	code := squeeze(swapProgram(t))
	for _, source := range readAll(t, "*.go", "onnxops/*.go", "internal/asmgen/recipes_*.go", "internal/engine/*.go", "internal/calculus/*.go", "internal/optest/*.go", "examples/internal/*/*.go") {
		code += squeeze(source)
	}
	blocks := 0
	for path, page := range readAll(t, "README.md", "docs/*.md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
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
	pages := readAll(t, "README.md", "docs/*.md")
	for where, text := range map[string]string{
		"README.md or docs/text.md": pages["README.md"] + pages["docs/text.md"],
		"docs/accuracy.md":          pages["docs/accuracy.md"],
	} {
		for _, name := range activation.Known() {
			if !regexp.MustCompile("(?m)^\\| `?" + name + `\b`).MatchString(text) {
				t.Errorf("there is no table row for %s in %s", name, where)
			}
		}
	}
}

// hasHeading reports whether a Markdown page has a heading for which GitHub makes the given anchor.
func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestManualHasNoBrokenLinks(t *testing.T) {
	skipOutsideACheckout(t)
	pages := readAll(t, "*.md", "docs/*.md")
	for from, page := range pages {
		// A link with a colon leads to another site.
		for _, link := range regexp.MustCompile(`\]\(([^():#]*)(?:#([^()]*))?\)`).FindAllStringSubmatch(page, -1) {
			to, anchor := from, link[2]
			if link[1] != "" {
				to = filepath.ToSlash(filepath.Join(filepath.Dir(from), link[1]))
			}
			if _, err := os.Stat(to); err != nil {
				t.Errorf("%s links to a missing file: %v", from, err)
			} else if anchor != "" && !hasHeading(pages[to], anchor) {
				t.Errorf("%s links to #%s, but %s has no such heading", from, anchor, to)
			}
		}
	}
}
