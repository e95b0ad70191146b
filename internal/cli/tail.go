package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"tarn/internal/app"
	"tarn/internal/query/output"
)

type tailCommand struct {
	Table   string            `arg:"" optional:"" help:"Only this table's events."`
	App     string            `placeholder:"NAME" help:"Only this app's."`
	Event   []string          `placeholder:"NAME" sep:"none" help:"Only events of this name. Repeat it for any of several."`
	Where   map[string]string `placeholder:"PATH=VALUE" mapsep:"none" help:"Only events with this value, such as properties.plan=pro."`
	Rejects bool              `help:"What could not be decoded, instead."`
	From    string            `default:"now" placeholder:"POSITION" help:"now, start (of the archive), or the position to go on after; with remote streams, the cursor."`
	Limit   uint              `short:"n" placeholder:"N" help:"Stop after this many events."`
}

func (tailCommand) Help() string {
	return "Each event is a line of JSON. With --format json they form one array, which ends when the command does."
}

func (c *tailCommand) Run(ctx context.Context, g *globals) error {
	if g.Format == output.CSV {
		return errors.New("events have no fixed columns, so tail cannot write CSV")
	}
	filter := app.Filter{Table: c.Table, App: c.App, Events: c.Event, Where: c.Where, Rejects: c.Rejects}
	return g.with(ctx, app.Open, func(a *app.App) error {
		after, err := a.TailPosition(ctx, c.From)
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(os.Stdout, 64<<10) // it keeps its first error for Flush
		encoder, printed := json.NewEncoder(out), uint(0)
		encoder.SetEscapeHTML(false)
		punctuate := func(mark string) {
			if g.Format == output.JSON {
				_, _ = out.WriteString(mark)
			}
		}
		punctuate("[")
		err = a.Tail(ctx, filter, after, app.Consumer{
			Event: func(e app.LiveEvent) error {
				if printed++; printed > 1 {
					punctuate(",")
				}
				if err := encoder.Encode(e); err != nil || printed != c.Limit {
					return err
				}
				return io.EOF
			},
			Flush:   func(app.Cursor) error { return out.Flush() },
			Cursors: true,
		})
		if ctx.Err() != nil || errors.Is(err, io.EOF) && printed == c.Limit { // both are how a tail ends
			err = nil
		}
		punctuate("]\n")
		return errors.Join(err, out.Flush())
	})
}
