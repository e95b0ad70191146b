package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tarn/bench/peer"
)

const (
	lateClicks = 10_000
	// clickedDigest is the same for engines that have given the same auctions the same clicks.
	clickedDigest = "SELECT count(*), count(clicked_at), min(id) FILTER (WHERE clicked_at IS NOT NULL), sum(date_diff('second', timestamp, clicked_at))::DOUBLE FROM auctions"
)

// lateSuite attributes clicks that are scattered over all days, and so over nearly every row group.
func lateSuite(b *bench) ([]figure, error) {
	d := b.largeAuctions()
	late, err := b.lateClicks(d, b.scaled(lateClicks), "true", 3)
	if err != nil {
		return nil, err
	}
	t, ours, err := late.attribute("Tarn attributes scattered clicks")
	if err != nil {
		return nil, err
	}
	digest, err := t.sql(clickedDigest)
	if err != nil {
		return nil, err
	}
	rewrite, err := late.rewriteInDuckDB(digest.Rows)
	if err != nil {
		return nil, err
	}
	mutation, err := late.mutateInClickHouse(digest.Rows)
	if err != nil {
		return nil, err
	}
	lookUp, err := late.lookUp(t)
	name := fmt.Sprintf("%s late clicks over %s auctions", count(late.count), count(d.options.Rows))
	return append([]figure{
		faster(name, ours, "DuckDB rewrites the days", rewrite, 10),
		faster(name, ours, "ClickHouse's mutation", mutation, noGoal),
	}, lookUp...), err
}

// clicks are a file of clicks for some auctions of a dataset.
type clicks struct {
	*bench
	dataset
	path          string
	count, window int // the latter in days
}

// auctionsWithIDs is like lakeOf, for a table with an id.
func (b *bench) auctionsWithIDs(d dataset) (*table, error) {
	lake, err := b.copyOfDataset(d, "lake-with-ids", func(dir string) error {
		return (&table{bench: b, name: d.kind, lake: dir}).stream(d.kind, d.options, append(d.loadFlags, "--id", "id")...)
	})
	return &table{bench: b, name: d.kind, lake: lake}, err
}

// lateClicks draws clicks among the auctions that meet a condition. Each is up to the window late.
func (b *bench) lateClicks(d dataset, n int, where string, window int) (*clicks, error) {
	t, err := b.auctionsWithIDs(d)
	if err != nil {
		return nil, err
	}
	c := &clicks{bench: b, dataset: d, path: filepath.Join(t.lake, "clicks.csv"), count: n, window: window}
	_, err = t.tarn(nil, "sql", "--output", c.path, fmt.Sprintf(`SELECT id AS auction_id, strftime(timestamp + to_seconds(hash(id, 1) %% %d), '%%Y-%%m-%%d %%H:%%M:%%S.%%g') AS timestamp
		FROM (SELECT id, timestamp FROM auctions WHERE %s ORDER BY hash(id) LIMIT %d)`, window*86400, where, n))
	return c, err
}

// prepare gives a new lake of the auctions that awaits the clicks.
func (c *clicks) prepare() (*table, error) {
	t, err := c.auctionsWithIDs(c.dataset)
	if err != nil {
		return nil, err
	}
	return t, t.awaitClicks("auction_id", c.window)
}

// awaitClicks attributes the table clicks, whose column key has this table's id, and runs that for a click that matches nothing.
func (t *table) awaitClicks(key string, windowDays int) error {
	stray, definitions := filepath.Join(t.lake, "stray.csv"), filepath.Join(t.lake, "clicked.yaml")
	err := errors.Join(os.WriteFile(stray, []byte(key+",timestamp\nnone,2025-01-15 00:00:00\n"), 0o644), os.WriteFile(definitions, fmt.Appendf(nil,
		"attributions: {clicked: {from: clicks, to: %s, match: {%s: id}, window: %dd, set: {clicked_at: timestamp}}}", t.name, key, windowDays), 0o644))
	for _, args := range [][]string{{"load", "clicks", stray}, {"apply", definitions}} {
		if err == nil {
			_, err = t.tarn(nil, args...)
		}
	}
	return err
}

// attribute times a whole load of the clicks, from the process's start to its exit.
func (c *clicks) attribute(what string) (t *table, elapsed time.Duration, err error) {
	elapsed, err = c.best(what, func() (time.Duration, error) {
		if t, err = c.prepare(); err != nil {
			return 0, err
		}
		used, err := t.tarn(nil, "load", "clicks", c.path)
		return used.wall, err
	})
	if err != nil {
		return nil, 0, err
	}
	clicked, err := t.sql("SELECT count(clicked_at) FROM auctions")
	if err != nil {
		return nil, 0, err
	}
	return t, elapsed, agree("the file of clicks", clicked.Rows, peer.Rows{{float64(c.count)}})
}

// rewriteInDuckDB is run once, since it is long. It copies file by file, and need not keep the rows' order.
func (c *clicks) rewriteInDuckDB(want peer.Rows) (elapsed time.Duration, err error) {
	t, err := c.auctionsWithIDs(c.dataset)
	if err != nil {
		return 0, err
	}
	info, err := t.show()
	if err != nil {
		return 0, err
	}
	files, globErr := filepath.Glob(filepath.Join(info.dataFolder(), "*.parquet"))
	out, err := os.MkdirTemp(c.scratch, "rewritten-")
	if err = cmp.Or(globErr, err); err != nil {
		return 0, err
	}
	statements := []string{"SET preserve_insertion_order = false",
		"CREATE TABLE clicks AS SELECT auction_id, clicked_at: timestamp::TIMESTAMPTZ FROM read_csv(" + quote(c.path) + ", all_varchar = true)"}
	for _, file := range files {
		statements = append(statements, fmt.Sprintf(`COPY (SELECT a.*, clicked_at FROM %s a LEFT JOIN clicks ON auction_id = id) TO %s (COMPRESSION zstd, COMPRESSION_LEVEL 1)`,
			quote(file), quote(filepath.Join(out, filepath.Base(file)))))
	}
	results, err := c.bareDuckDB()(statements...)
	if err != nil {
		return 0, err
	}
	for _, result := range results {
		elapsed += result.Elapsed
	}
	got, err := c.duckDB("auctions", out).last(clickedDigest)
	return elapsed, cmp.Or(err, agree("DuckDB", want, got.Rows), os.RemoveAll(out))
}

// mutateInClickHouse times a mutation, which writes only the one column anew.
func (c *clicks) mutateInClickHouse(want peer.Rows) (time.Duration, error) {
	const moment = "Nullable(DateTime64(3, 'UTC'))"
	return c.best("ClickHouse's mutation", func() (time.Duration, error) {
		ch, err := c.clickHouseOf(c.dataset)
		if err != nil {
			return 0, err
		}
		results, err := ch("ALTER TABLE auctions ADD COLUMN clicked_at "+moment,
			"CREATE TABLE clicks (auction_id String, timestamp "+moment+") ENGINE Join(ANY, LEFT, auction_id)",
			"INSERT INTO clicks SELECT * FROM file("+quote(c.path)+", CSVWithNames, "+quote("auction_id String, timestamp "+moment)+")",
			`ALTER TABLE auctions UPDATE clicked_at = joinGet('default.clicks', 'timestamp', id) WHERE id IN (SELECT auction_id FROM clicks)
				SETTINGS mutations_sync = 1, allow_nondeterministic_mutations = 1`,
			"SELECT count(), count(clicked_at), minIf(id, clicked_at IS NOT NULL), sum(dateDiff('second', timestamp, clicked_at)) FROM auctions")
		if err != nil {
			return 0, err
		}
		return results[2].Elapsed + results[3].Elapsed, agree("ClickHouse", want, results[4].Rows)
	})
}

// lookUp asks for some clicked auctions, whose old and new rows are both stored. It counts the row groups of the files
// that Tarn reads which their bloom filters do not rule out.
func (c *clicks) lookUp(t *table) ([]figure, error) {
	ids, err := t.sql("SELECT auction_id FROM clicks WHERE auction_id <> 'none' ORDER BY hash(auction_id, 2) LIMIT 10")
	if err != nil {
		return nil, err
	}
	var times []time.Duration
	var probes []string
	for _, row := range ids.Rows {
		var answer struct {
			Rows    peer.Rows
			Stats   timed
			Explain []struct{ Files []string }
		}
		id := quote(fmt.Sprint(row[0]))
		if _, err := t.tarn(&answer, "sql", "--explain", "--no-cache", "SELECT id, app, clicked_at FROM auctions WHERE id = "+id); err != nil {
			return nil, err
		}
		if len(answer.Rows) != 1 || answer.Rows[0][0] != row[0] || answer.Rows[0][2] == nil {
			return nil, fmt.Errorf("the id %s gives the rows %v", id, answer.Rows)
		}
		var paths []string
		for _, name := range answer.Explain[0].Files {
			paths = append(paths, quote(filepath.Join(t.lake, name)))
		}
		times = append(times, answer.Stats.elapsed())
		probes = append(probes, fmt.Sprintf("(SELECT count(*) FROM parquet_bloom_probe([%s], 'id', %s) WHERE NOT bloom_filter_excludes)", strings.Join(paths, ", "), id))
	}
	result, err := c.bareDuckDB().last("SELECT greatest(" + strings.Join(probes, ", ") + ")")
	if err != nil {
		return nil, err
	}
	most, err := result.Rows.Number()
	return []figure{
		{name: fmt.Sprintf("row groups for a look-up by id, most of %d", len(probes)), tarn: fmt.Sprint(most), goal: "at most 2", met: most <= 2},
		{name: "a look-up by id, median", tarn: duration(middle(times))},
	}, err
}
