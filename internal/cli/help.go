package cli

import (
	_ "embed"
	"strings"

	"github.com/alecthomas/kong"
)

// examples has a command line or more for each command.
//
//go:embed examples.txt
var examples string

func newParser(c *commands) *kong.Kong {
	return kong.Must(c, kong.Name("tarn"), kong.Vars{"version": version()},
		kong.Description("Tarn keeps events as open Parquet, sizes audiences and runs SQL."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.Help(helpWithExamples))
}

// helpWithExamples puts them last, where they stay on the screen, and as they are, so that they can be copied.
func helpWithExamples(options kong.HelpOptions, ctx *kong.Context) error {
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil || ctx.Selected() == nil {
		return err
	}
	_, err := ctx.Stdout.Write([]byte("\nExamples:\n  " + strings.Join(examplesOf(ctx.Selected()), "\n  ") + "\n"))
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
