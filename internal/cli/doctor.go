package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/doctor"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

type doctorCommand struct {
	Target string `arg:"" optional:"" help:"A table, a folder or an s3:// prefix. The default is every table. Write ./NAME for a folder that has a table's name."`
	Time   string `placeholder:"COL" help:"In a folder, the column of the rows' own time. The default is a guess."`
	DDL    string `name:"ddl" xor:"catalog" placeholder:"FILE" help:"Check the folder against Athena's CREATE EXTERNAL TABLE in this file."`
	Glue   string `xor:"catalog" placeholder:"DATABASE.TABLE" help:"Check the folder against this table in Glue. The default folder is its location."`
}

func (doctorCommand) Help() string {
	return "It changes nothing, and a folder needs no lake. The exit status is 3 if there are findings."
}

// shell spells commands so that they work on the same lake.
func (g *globals) shell() doctor.Shell {
	if g.Lake == cmp.Or(os.Getenv("TARN_LAKE"), "./tarn-data") {
		return doctor.Shell{}
	}
	return doctor.Shell{Lake: g.Lake}
}

func (c *doctorCommand) Run(ctx context.Context, g *globals) error {
	report, err := c.examine(ctx, g)
	if err != nil {
		return err
	}
	printNotes(report.Notes)
	if g.Format == output.Table {
		fmt.Print(output.HarmlessLines(describeReport(report)))
	} else {
		var rows [][]any
		for _, f := range report.Findings {
			rows = append(rows, []any{f.Table, string(f.Kind), f.Evidence, f.Fix})
		}
		err = g.print(report, []string{"table", "kind", "evidence", "fix"}, rows...)
	}
	if err == nil && len(report.Findings) > 0 {
		return errSetAside
	}
	return err
}

func (c *doctorCommand) examine(ctx context.Context, g *globals) (report *doctor.Report, err error) {
	ofFolder := c.DDL != "" || c.Glue != "" || c.Time != ""
	if _, err := os.Stat(filepath.Join(c.Target, "tarn.db")); err == nil && c.Target != "" { // the folder is a lake
		g.Lake, c.Target = c.Target, ""
	}
	if !ofFolder && !strings.ContainsAny(c.Target, "/.") {
		err = g.with(ctx, app.Open, func(a *app.App) (err error) {
			report, err = a.Doctor(ctx, nil, c.Target, g.shell())
			return err
		})
		_, unknown := errors.AsType[*schema.NotFoundError](err)
		if _, missing := os.Stat(c.Target); !unknown || missing != nil {
			return report, err
		}
	}
	request := doctor.FolderRequest{Shell: g.shell(), Path: c.Target, Time: c.Time, Timezone: g.Timezone, Now: time.Now()}
	if request.Catalog, err = c.catalog(ctx); err != nil {
		return nil, err
	}
	if request.Path == "" && request.Catalog == nil {
		return nil, errors.New("--time is for a folder: name one")
	} else if request.Path == "" {
		request.Path = request.Catalog.Location
	}
	return doctor.Folder(ctx, request)
}

func (c *doctorCommand) catalog(ctx context.Context) (*doctor.Catalog, error) {
	if c.Glue != "" {
		return doctor.ReadGlue(ctx, c.Glue)
	} else if c.DDL == "" {
		return nil, nil
	}
	file, err := os.Open(c.DDL)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, schema.MaxDDLBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > schema.MaxDDLBytes {
		return nil, fmt.Errorf("%s is longer than %s", c.DDL, humanize.IBytes(schema.MaxDDLBytes))
	}
	catalog, err := doctor.ParseDDL(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.DDL, err)
	}
	return catalog, nil
}

// describeReport gives a fix once, after all the findings that it mends.
func describeReport(r *doctor.Report) string {
	var text strings.Builder
	for i, f := range r.Findings {
		fmt.Fprintf(&text, "%s: %s\n  %s\n", output.Harmless(f.Table), f.Kind, output.Harmless(f.Evidence))
		switch {
		case i+1 < len(r.Findings) && r.Findings[i+1].Fix == f.Fix:
		case f.InAthena:
			fmt.Fprintf(&text, "\n  fix, in Athena: %s\n", f.Fix)
		default:
			fmt.Fprintf(&text, "\n  fix: %s\n", output.Harmless(f.Fix))
		}
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "%d finding(s) in %s file(s)", len(r.Findings), humanize.Comma(int64(r.Files)))
	if r.Opened > 0 && r.Opened < r.Files {
		fmt.Fprintf(&text, ", of which %s were read", humanize.Comma(int64(r.Opened)))
	}
	return text.String() + ".\n"
}
