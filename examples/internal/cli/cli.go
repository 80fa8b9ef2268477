// Package cli has the command-line handling that the examples have in common.
package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Main runs a command, and exits with a message if it fails.
func Main(run func(args []string, out io.Writer) error) {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

// NewFlags returns a flag set whose -h prints the usage line, the text about, and the flags.
func NewFlags(usage, about string) *flag.FlagSet {
	flags := flag.NewFlagSet(usage, flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: %s\n\n%s\n\n", usage, about)
		flags.PrintDefaults()
	}
	return flags
}

// Parse parses args, in which the given number of operands must follow the flags. On any error it
// prints the usage, and exits.
func Parse(flags *flag.FlagSet, args []string, operands int) {
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() != operands {
		fmt.Fprintf(flags.Output(), "got the arguments %q, want %d\n", flags.Args(), operands)
		flags.Usage()
		os.Exit(2)
	}
}
