package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"tarn/internal/sample"
)

// largeAudienceSuite asks for the same audience among ten times the events and users, in the same days.
func largeAudienceSuite(b *bench) ([]figure, error) {
	rows := b.scaled(eventRows)
	tenth, err := b.streamEvents(sample.Options{Rows: rows})
	if err != nil {
		return nil, err
	}
	truth, err := tenth.exactAudience()
	if err != nil {
		return nil, err
	}
	tenthTime, err := tenth.warmAudience(truth)
	if err != nil {
		return nil, err
	}

	events, err := b.streamEvents(sample.Options{Rows: 10 * rows})
	if err != nil {
		return nil, err
	}
	info, err := events.show()
	if err != nil {
		return nil, err
	}
	// The JSON is kept nowhere. ClickHouse stores columns apart, so those that no query reads would change no time.
	const columns = "timestamp, user_id, app_id, event, context_country"
	peer, err := b.clickHouseAudience(fmt.Sprintf("INSERT INTO events (%s) SELECT %[1]s FROM file(%s, Parquet)",
		columns, quote(filepath.Join(info.dataFolder(), "*.parquet"))))
	if err != nil {
		return nil, err
	}
	elapsed, err := events.warmAudience(peer.truth)
	name := "Audience of three criteria, " + count(10*rows) + " events, through HTTP"
	return []figure{
		faster(name, elapsed, peer.name, peer.elapsed, 50),
		slower(name, elapsed, "Tarn on a tenth", tenthTime, 1.5),
		under("Peak memory, "+count(10*rows)+" events from a pipe", events.peakMemory),
	}, err
}

// streamEvents pipes sample events into an empty lake, which replaces the one before it.
func (b *bench) streamEvents(o sample.Options) (t *table, err error) {
	t = &table{bench: b, name: "events"}
	if t.lake, err = b.fresh("lake"); err != nil {
		return nil, err
	}
	return t, t.stream("events", o, "--index", strings.Join(sample.EventAttributes, ","))
}
