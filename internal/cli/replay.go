package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/app"
	"tarn/internal/ingest"
	"tarn/internal/schema"
)

type replayCommand struct {
	From  moment `required:"" placeholder:"TIME" help:"First arrival: a day, or a time such as 2024-04-01T10:00:00Z."`
	To    moment `required:"" placeholder:"TIME" help:"End of the arrivals: a day, which is included, or a time, which is not."`
	Table string `placeholder:"TABLE" help:"Take only the events that were sent to this table."`
	Into  string `placeholder:"TABLE" help:"Fill this table instead of the events' own."`
}

func (replayCommand) Help() string {
	return "Events that a table has already are passed over, so a replay can be repeated, also while the server runs."
}

// moment is a day or a time. Without a zone of its own it is in that of --timezone.
type moment struct{ text, layout string }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", time.DateTime, "2006-01-02 15:04"} {
		if _, err := time.Parse(layout, string(text)); err == nil {
			*m = moment{string(text), layout}
			return nil
		}
	}
	return fmt.Errorf("%q is neither a day such as 2024-04-01 nor a time such as 2024-04-01T10:00:00Z", text)
}

func (m moment) in(zone *time.Location) time.Time {
	t, _ := time.ParseInLocation(m.layout, m.text, zone) // it has been parsed before
	return t
}

func (c *replayCommand) Run(ctx context.Context, g *globals) error {
	zone, err := schema.Zone(g.Timezone)
	if err != nil {
		return err
	}
	request := ingest.ReplayRequest{From: c.From.in(zone), To: c.To.in(zone), Table: c.Table, Into: c.Into}
	if c.To.layout == time.DateOnly {
		request.To = request.To.AddDate(0, 0, 1)
	}
	if !request.From.Before(request.To) {
		return errors.New("--from must come before --to")
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.Replay(ctx, request)
		if err != nil && r.Rows > 0 {
			notef("note: %d row(s) are committed, and the same command goes on behind them", r.Rows)
		}
		switch {
		case err != nil:
			return err
		case r.Events == 0:
			notef("note: the archive has no events that arrived then; new ones reach it within a minute")
		case r.Pending > 0:
			notef("note: %d event(s) are left to `tarn serve`, which has yet to ingest them", r.Pending)
		}
		err = g.print(r, []string{"events", "rows", "rejected", "duplicates", "pending"}, []any{r.Events, r.Rows, r.Rejected, r.Duplicates, r.Pending})
		if err != nil || r.Rejected == 0 {
			return err
		}
		return errSetAside
	})
}
