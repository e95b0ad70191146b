package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// examples has a command line or more for each command.
//
//go:embed examples.txt
var examples string

// firstSteps are the examples of tarn itself.
var firstSteps = []string{
	"tarn demo",
	"tarn load events logs/",
	"tarn audience size events '{event: purchase, last: 30d}'",
	"tarn sql 'SELECT event, count(*) FROM events GROUP BY event'",
}

// withFlags takes the words help and version, and no words at all, for those flags.
func withFlags(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help" || args[0] == "version":
		return append(slices.Clone(args[1:]), "--"+args[0])
	}
	return args
}

// commandOf is as much of a command as was understood before an error of usage.
func commandOf(err error) string {
	if wrong, ok := errors.AsType[*kong.ParseError](err); ok && wrong.Context != nil && wrong.Context.Selected() != nil {
		return wrong.Context.Selected().FullPath()
	}
	return "tarn"
}

func newParser(c *commands) *kong.Kong {
	return kong.Must(c, kong.Name("tarn"), kong.Vars{"version": version()},
		kong.Description("Tarn keeps events as open Parquet, sizes audiences and runs SQL."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.Help(helpWithExamples))
}

// helpWithExamples puts them last, where they stay on the screen, and as they are, so that they can be copied.
func helpWithExamples(options kong.HelpOptions, ctx *kong.Context) error {
	lines := firstSteps
	if ctx.Selected() != nil {
		lines = examplesOf(ctx.Selected())
	}
	options.NoExpandSubcommands = ctx.Selected() == nil
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	_, err := fmt.Fprintf(ctx.Stdout, "\nExamples:\n  %s\n", strings.Join(lines, "\n  "))
	return err
}

func examplesOf(command *kong.Node) (lines []string) {
	for line := range strings.SplitSeq(examples, "\n") {
		if strings.HasPrefix(line+" ", command.FullPath()+" ") {
			lines = append(lines, line)
		}
	}
	return lines
}
