package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"tarn/internal/app"
	"tarn/internal/ingest"
	"tarn/internal/query/output"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

type loadCommand struct {
	Table string   `arg:"" help:"The table. The first load makes it."`
	Paths []string `arg:"" name:"path" help:"Files, folders, globs, templates, s3:// paths, or - for standard input."`

	Time  string   `group:"Roles" placeholder:"COL" help:"Column of the event's time, or none for a look-up table."`
	User  string   `group:"Roles" placeholder:"COL" help:"Column of the user id, or none to turn sketches off."`
	App   string   `group:"Roles" placeholder:"COL" help:"Column of the app, or none."`
	Event string   `group:"Roles" placeholder:"COL" help:"Column of the event's name, or none."`
	ID    []string `group:"Roles" placeholder:"COL" help:"Columns that identify a row. A known id is a duplicate, or with other content is set aside."`
	Index []string `group:"Roles" placeholder:"COL" help:"Attributes that get sketches, or none. By default Tarn picks up to eight."`

	TimeFormat    string          `group:"Reading" placeholder:"F" help:"Format of the times: a pattern such as '%d.%m.%Y %H:%M', or dmy, mdy, days, excel, seconds, millis, micros or nanos."`
	InputTimezone string          `group:"Reading" placeholder:"ZONE" help:"Zone of times that name none. The default is the table's."`
	Encoding      string          `group:"Reading" placeholder:"NAME" help:"Encoding of text that is not UTF-8, such as windows-1252."`
	Columns       []string        `group:"Reading" placeholder:"NAME" help:"Column names for a CSV file without a header."`
	Header        int             `group:"Reading" placeholder:"LINE" help:"Line of a CSV file that holds the column names."`
	Decimal       wrangle.Decimal `group:"Reading" placeholder:"MARK" enum:",point,comma,none" default:"" help:"Decimal mark in a CSV file: point, comma, or none to keep values with commas as text."`
	As            string          `group:"Reading" placeholder:"segment" help:"Read Segment's messages or batches into the collector's columns."`
	AppID         string          `group:"Reading" name:"app-id" placeholder:"NAME" help:"With --as segment, the events' app_id."`

	Replace bool `xor:"mode" help:"If a loaded file has changed, swap its rows for the new ones."`
	Append  bool `xor:"mode" help:"If a loaded file has changed, keep its old rows too."`
	Upsert  bool `xor:"mode" help:"Let a row with a known id replace the stored one."`
	DryRun  bool `help:"Show roles, types and first rows, and change nothing."`
}

func (c *loadCommand) reading() wrangle.Reading {
	return wrangle.Reading{TimeFormat: c.TimeFormat, Zone: c.InputTimezone, Encoding: c.Encoding, Columns: c.Columns, Header: c.Header, Decimal: c.Decimal,
		As: c.As, AppID: c.AppID}
}

func (c *loadCommand) Validate() error { return c.reading().Check() }

// loadMemory is where the garbage collector starts to work harder, to keep a load under 1 GB.
const loadMemory = 700 << 20

func limitLoadMemory() { debug.SetMemoryLimit(min(loadMemory, debug.SetMemoryLimit(-1))) }

func (c *loadCommand) Run(ctx context.Context, g *globals) error {
	if _, err := schema.TableName(c.Table); err != nil {
		return err
	}
	listing, err := source.Find(ctx, c.Paths)
	if err != nil {
		return err
	}
	if len(listing.Ignored) > 0 {
		notef("note: passed over %d file(s) that cannot be data, such as %s", len(listing.Ignored), listing.Ignored[0])
	}
	if len(listing.Files) == 0 {
		return errors.New("there are no files in " + strings.Join(c.Paths, ", "))
	}
	request := ingest.Request{
		Table: c.Table, Files: listing.Files, Roles: schema.Roles{Time: c.Time, User: c.User, App: c.App, Event: c.Event, ID: strings.Join(c.ID, ",")},
		Timezone: g.Timezone, Index: c.Index, Reading: c.reading(), DryRun: c.DryRun, Progress: &ingest.Progress{},
	}
	if slices.Equal(c.Index, []string{wrangle.NoColumn}) {
		request.Index = []string{}
	}
	open := app.Create
	switch {
	case c.Replace:
		request.Mode = ingest.Replace
	case c.Append:
		request.Mode = ingest.Append
	case c.Upsert:
		request.Mode = ingest.Upsert
	}
	if c.DryRun {
		open = app.Open
	}
	limitLoadMemory()
	return g.with(ctx, open, func(a *app.App) error {
		stop := showProgress(request.Progress)
		result, err := a.Load(ctx, request)
		if stop(); err != nil {
			return err
		}
		if err := printLoad(g, result); err != nil || result.Rejected == 0 {
			return err
		}
		return errSetAside
	})
}

func printLoad(g *globals, r *ingest.Result) error {
	if r.Def != nil && (r.Defined || r.Preview != nil) {
		notef("roles: %s", describeRoles(r.Def.Roles))
		if len(r.Def.Indexed) > 0 {
			notef("sketches by: %s", strings.Join(r.Def.Indexed, ", "))
		}
	}
	printNotes(r.Notes)
	if p := r.Preview; p != nil && g.Format == output.Table {
		var rows [][]any
		for i, column := range p.Columns {
			row := []any{column.Name, column.Type.String()}
			for _, values := range p.Rows {
				row = append(row, values[i])
			}
			rows = append(rows, row)
		}
		columns := []string{"column", "type"}
		for i := range p.Rows {
			columns = append(columns, fmt.Sprintf("row %d", i+1))
		}
		if err := output.Print(os.Stdout, g.Format, columns, rows); err != nil {
			return err
		}
		fmt.Println()
	}
	if r.Preview != nil {
		defer notef("This was a dry run: nothing was changed.")
	} else if r.Replaced > 0 {
		notef("note: removed the %d row(s) that these replace", r.Replaced)
	}
	return g.print(r, []string{"table", "rows", "rejected", "duplicates", "skipped_files"},
		[]any{r.Table, r.Rows, r.Rejected, r.Duplicates, r.SkippedFiles})
}

func describeRoles(roles schema.Roles) string {
	none := func(column string) string { return cmp.Or(column, wrangle.NoColumn) }
	text := fmt.Sprintf("time=%s user=%s app=%s event=%s", none(roles.Time), none(roles.User), none(roles.App), none(roles.Event))
	if roles.ID != "" {
		text += " id=" + roles.ID
	}
	return text
}
