package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/query/output"
	"tarn/internal/verify"
)

type verifyCommand struct {
	Tables []string `arg:"" optional:"" name:"table" help:"Check only these tables, with their companions. The default is all, the stream and the archive."`
	DryRun bool     `xor:"mending" help:"Only look: build nothing again."`
	Repair bool     `xor:"mending" help:"Also give up what damaged files held, so that their tables work again."`
	consent
}

func (verifyCommand) Help() string {
	return "It reads every file, builds damaged sketches, samples, rollups and indexes again, and exits with 3 if it found anything."
}

func (c *verifyCommand) Run(ctx context.Context, g *globals) error {
	request := app.VerifyRequest{Tables: c.Tables, DryRun: c.DryRun}
	if c.Repair {
		request.GiveUp = c.confirm
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		report, err := a.Verify(ctx, request)
		if err == nil {
			err = printVerified(g, report)
		}
		if err != nil {
			return err
		}
		notef("Checked %s files (%s) in %d tables: %d problem(s).",
			humanize.Comma(int64(report.Files)), humanize.Bytes(uint64(report.Bytes)), report.Tables, len(report.Findings))
		if len(report.Findings) > 0 {
			return errSetAside
		}
		return nil
	})
}

func (c *verifyCommand) confirm(findings []verify.Finding) error {
	var what strings.Builder
	what.WriteString("This gives up for good:")
	for _, f := range findings {
		fmt.Fprintf(&what, "\n  %s: %s", f.File, f.Lost)
	}
	return confirm(what.String(), c.Yes)
}

func printVerified(g *globals, report *verify.Report) error {
	if g.Format != output.Table {
		var rows [][]any
		for _, f := range report.Findings {
			rows = append(rows, []any{f.Table, f.File, string(f.Kind), f.Problem, f.Lost, f.LostRows, f.Fix, f.Repaired})
		}
		return g.print(report, []string{"table", "file", "kind", "problem", "lost", "lost_rows", "fix", "repaired"}, rows...)
	}
	var text strings.Builder
	for _, f := range report.Findings {
		fmt.Fprintf(&text, "%s: %s\n", f.File, f.Problem)
		if f.Lost != "" {
			fmt.Fprintf(&text, "  lost: %s\n", f.Lost)
		}
		if f.Repaired {
			text.WriteString("  repaired" + f.Afterwards() + "\n")
		} else {
			fmt.Fprintf(&text, "  fix: %s\n", f.Fix)
		}
	}
	_, err := os.Stdout.WriteString(harmless(text.String()))
	return err
}
