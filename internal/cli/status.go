package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		s, err := a.Status(ctx)
		if err != nil {
			return err
		}
		var lines statusLines
		if len(s.Servers) == 0 {
			lines.add("server", "none is running")
		}
		for _, r := range s.Servers {
			lines.addServer(r)
		}
		lines.add("lag", "lake %s, archive %s", seconds(s.LakeLagSeconds), seconds(s.ArchiveLagSeconds))
		for _, problem := range s.Alerts() {
			lines.alert("%s", problem)
		}
		lines.add("rejects", "%s", tally(s.Rejects))
		lines.add("stored", "stream %s, archive %s, tables %s", byteSize(s.StreamBytes), byteSize(s.ArchiveBytes), byteSize(s.TableBytes))
		lines.add("disk", "%s free of %s", byteSize(s.DiskFreeBytes), byteSize(s.DiskTotalBytes))
		if err := g.print(s, []string{"part", "state"}, lines.rows...); err != nil || !lines.troubled {
			return err
		}
		return errSetAside
	})
}

type statusLines struct {
	rows     [][]any
	troubled bool
}

func (l *statusLines) add(part, format string, args ...any) {
	l.rows = append(l.rows, []any{part, fmt.Sprintf(format, args...)})
}

func (l *statusLines) alert(format string, args ...any) {
	l.troubled = true
	l.add("ALERT", format, args...)
}

func (l *statusLines) addServer(r app.Report) {
	n := humanize.Comma
	l.add("server", "%s, pid %d on %s, up %s, roles %s, load %.2f", r.URL, r.PID, r.Host, r.Time.Sub(r.Started).Round(time.Second), r.Roles, r.Load)
	if c := r.Collect; c != nil {
		l.add("collect", "%.1f requests/s, %s accepted, refused: %s", c.PerSecond, n(c.Accepted), tally(c.Refused))
		if c.SpillBytes > 0 {
			l.add("spill", "%s wait on the collector's disk", byteSize(c.SpillBytes))
		}
	}
	if i := r.Ingest; i != nil {
		l.add("ingest", "%.1f events/s, %s rows, %s rejects, %s duplicates, %s failures", i.PerSecond, n(i.Rows), n(i.Rejects), n(i.Duplicates), n(i.Failures))
		if len(i.Partitions) > 0 {
			l.add("partitions", "%s", strings.Join(i.Partitions, ", "))
		}
	}
	if p := r.Probe; p != nil {
		l.add("probe", "freshness %s, %.1f%% missing of %d due", seconds(p.FreshnessSeconds), p.MissingPercent, p.Due)
	}
	for _, w := range r.Webhooks {
		l.add("webhook", "%s: %s delivered, %s failures, lag %s", w.Name, n(w.Delivered), n(w.Failures), seconds(w.LagSeconds))
	}
	l.add("api", "%s requests, %s errors, %.1f ms on average", n(r.API.Requests), n(r.API.Errors), r.API.MeanMS)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(100 * time.Millisecond)
}

func byteSize(n int64) string { return humanize.Bytes(uint64(n)) }

// tally lists the counts that are not 0.
func tally(counts map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 0 {
			parts = append(parts, name+" "+humanize.Comma(counts[name]))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}
