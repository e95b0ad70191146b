package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/derive"
	"tarn/internal/schema"
)

type sketchCommand struct {
	Backfill sketchBackfillCommand `cmd:"" help:"Build or repair a table's sketches and user sample, newest month first."`
	Import   sketchImportCommand   `cmd:"" help:"Bring in Theta sketches from Parquet files, with or without their events."`
	Export   sketchExportCommand   `cmd:"" help:"Write daily sketches as Parquet, in folders date=DAY/app_id=APP."`
	Keep     sketchKeepCommand     `cmd:"" help:"Keep the sketches of old days, and remove their rows."`
}

// dayFlag is a day, if one was given.
type dayFlag struct {
	number int32
	given  bool
}

// UnmarshalText is called by kong.
func (d *dayFlag) UnmarshalText(text []byte) (err error) {
	d.given = true
	d.number, err = derive.ParseDay(string(text))
	return err
}

type dayRange struct {
	From dayFlag `placeholder:"DAY" help:"The first day. The default is the table's first."`
	To   dayFlag `placeholder:"DAY" help:"The last day. The default is the table's last."`
}

func (r *dayRange) days() derive.Days {
	days := derive.AllDays
	if r.From.given {
		days.First = r.From.number
	}
	if r.To.given {
		days.Last = r.To.number
	}
	return days
}

// Validate is called by kong.
func (r *dayRange) Validate() error {
	if days := r.days(); days.First > days.Last {
		return errors.New("--from is after --to")
	}
	return nil
}

type sketchBackfillCommand struct {
	tableArgument
	dayRange
}

func (c *sketchBackfillCommand) Run(ctx context.Context, g *globals) error {
	type month struct {
		Table string `json:"table"`
		Month string `json:"month"`
	}
	built, started := []month{}, time.Now()
	var rows [][]any
	// A month can take minutes, so its line also tells a log where an interrupted run will resume.
	report := func(p derive.Progress) {
		if p.Done == 0 {
			notef("%s: months to build: %d", p.Table, p.Total)
			return
		}
		notef("%s: %s built, %d of %d, after %s", p.Table, p.Month, p.Done, p.Total, time.Since(started).Round(100*time.Millisecond))
		built, rows = append(built, month{p.Table, p.Month}), append(rows, []any{p.Table, p.Month})
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		if err := a.BackfillSketches(ctx, c.Table, c.days(), report); err != nil {
			return err
		}
		if len(built) == 0 {
			notef("nothing to build: those days are up to date")
		}
		return g.print(map[string]any{"table": strings.ToLower(c.Table), "built": built}, []string{"table", "month"}, rows...)
	})
}

func (g *globals) printTransfer(t derive.Transfer, err error) error {
	if err != nil {
		return err
	}
	return g.print(t, []string{"table", "files", "sketches", "first_day", "last_day"}, []any{t.Table, t.Files, t.Sketches, t.FirstDay, t.LastDay})
}

type sketchImportCommand struct {
	tableArgument
	Paths []string `arg:"" name:"path" help:"Parquet files, folders or globs."`
}

func (c *sketchImportCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Create, func(a *app.App) error {
		return g.printTransfer(a.ImportSketches(ctx, c.Table, g.Timezone, c.Paths))
	})
}

type sketchExportCommand struct {
	tableArgument
	Dir string `arg:"" help:"The folder to write to."`
	dayRange
}

func (c *sketchExportCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		return g.printTransfer(a.ExportSketches(ctx, c.Table, c.days(), c.Dir))
	})
}

type sketchKeepCommand struct {
	tableArgument
	To dayFlag `required:"" placeholder:"DAY" help:"The last day whose rows go."`
	consent
}

func (c *sketchKeepCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.KeepSketches(ctx, c.Table, c.To.number, func(r derive.Retirement) error {
			return confirm(fmt.Sprintf("This destroys %s rows of %s, up to %s, for good. Their sketches stay.",
				humanize.Comma(r.Rows), r.Table, schema.Daily.Label(c.To.number)), c.Yes)
		})
		if err != nil {
			return err
		}
		return g.print(r, []string{"table", "days", "rows_removed"}, []any{r.Table, r.Days, r.Rows})
	})
}
