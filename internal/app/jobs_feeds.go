package app

import (
	"context"
	"fmt"
	"time"

	"tarn/internal/jobs/flow"
)

// inFlight is how long after its receipt an event may still be on its way into the stream.
const inFlight = 2 * time.Second

// feeds says how far the collector and each source have brought a table.
func (a *App) feeds(ctx context.Context, table string, now time.Time) (feeds []flow.Feed, err error) {
	oldest, collected, err := a.live().Pending(ctx, table)
	if err != nil {
		return nil, fmt.Errorf("the stream cannot be read: %w", err)
	}
	if !oldest.IsZero() {
		feeds = append(feeds, flow.Feed{Live: true, Through: oldest.Add(-inFlight), Lag: "the collector's events since " + moment(oldest) + " are in the stream, and not yet ingested"})
	} else if collected { // so a quiet collector holds nothing up
		feeds = append(feeds, flow.Feed{Live: true, Through: now.Add(-inFlight), Lag: "the collector's last events of the interval"})
	}
	sources, err := a.Sources(ctx)
	for _, s := range sources {
		if s.Table == table {
			feeds = append(feeds, feedOf(s))
		}
	}
	return feeds, err
}

// feedOf takes a poll to have all files that had settled when it began.
func feedOf(s Source) flow.Feed {
	settings, _ := parseSource(s.Source) // the poll reports it
	settle := time.Duration(settings.settle)
	switch p := s.LastPoll; {
	case p == nil:
		return flow.Feed{Lag: "the first poll of its source " + s.Name}
	case p.Error != "":
		return flow.Feed{Through: p.LoadedAt.Add(-settle), Lag: fmt.Sprintf("its source %s, whose last poll failed: %s", s.Name, p.Error)}
	default:
		return flow.Feed{
			Through: p.At.Add(-settle),
			Lag:     fmt.Sprintf("a poll of its source %s at least %s after the interval; the last was at %s", s.Name, s.Settle, moment(p.At)),
		}
	}
}

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }
