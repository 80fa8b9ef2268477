// Package cli is what the examples' command lines share.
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

// NewFlags returns flags whose -h prints the usage line and what the command does.
func NewFlags(usage, about string) *flag.FlagSet {
	flags := flag.NewFlagSet(usage, flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: %s\n\n%s\n\n", usage, about)
		flags.PrintDefaults()
	}
	return flags
}

// Parse reads a command line that has so many arguments after its flags, and exits if it cannot.
func Parse(flags *flag.FlagSet, args []string, operands int) {
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() != operands {
		fmt.Fprintf(flags.Output(), "got the arguments %q, want %d\n", flags.Args(), operands)
		flags.Usage()
		os.Exit(2)
	}
}
