package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/bench/peer"
)

// A race takes one input through every operation. The peer is DuckDB, on sorted Parquet with a folder for each day.
// Beside a command it is a whole process too, and what it writes is synced as well.
type race struct {
	*table
	shape
	input string
	days  string // the folder of the peer's table
	heats []heat
}

func (b *bench) race(s shape, rows int) (_ []heat, err error) {
	s.options.Rows = rows
	r := &race{table: &table{bench: b, name: "events"}, shape: s}
	if r.input, err = b.input(s.kind, s.options); err != nil {
		return nil, err
	}
	for _, step := range []func() error{r.loads, r.questions, r.profile, r.export, r.job, r.forget, r.attribution, r.collect} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r.heats, nil
}

func (r *race) note(operation string, ours, theirs usage) {
	log.Printf("  %-18s %9s beside %9s; CPU %9s beside %9s", operation, duration(ours.wall), duration(theirs.wall), duration(ours.cpu), duration(theirs.cpu))
	r.heats = append(r.heats, heat{operation, ours.wall, theirs.wall})
}

// command times one of Tarn's, and a process of the peer whose statements write to $out.
func (r *race) command(operation string, answer any, args []string, statements ...string) (out string, err error) {
	if out, err = r.bench.fresh("out-" + strings.ReplaceAll(operation, " ", "-")); err != nil {
		return "", err
	}
	ours, err := r.tarn(answer, args...)
	if err := cmp.Or(err, os.Mkdir(out, 0o755)); err != nil {
		return "", err
	}
	for i := range statements {
		statements[i] = strings.NewReplacer("$events", r.peerEvents(), "'$out", strings.TrimSuffix(quote(out), "'")).Replace(statements[i])
	}
	start, before := time.Now(), childrenCPU()
	if _, err = r.bench.bareDuckDB()(statements...); err == nil {
		err = syncTree(out)
	}
	r.note(operation, ours, usage{wall: time.Since(start), cpu: childrenCPU() - before})
	return out, err
}

func childrenCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used) // its arguments are valid
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func syncTree(folder string) error {
	var syncs errgroup.Group
	syncs.SetLimit(16)
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		syncs.Go(func() error {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close())
		})
		return err
	})
	return errors.Join(err, syncs.Wait())
}

func (r *race) peerEvents() string {
	return "read_parquet(" + quote(filepath.Join(r.days, "*", "*.parquet")) + ", hive_types = {day: DATE})"
}

const (
	asParquet = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
	// copyDays writes the rows of a query, which has the column day, as the peer's table.
	copyDays = "COPY (%s) TO '$out' (" + asParquet + ", PARTITION_BY (day))"
	inOrder  = " ORDER BY day, app_id, event, timestamp"
)

// eventColumns have a dot where the JSON is nested.
var eventColumns = []column{
	{"id", "VARCHAR"}, {"timestamp", "TIMESTAMPTZ"}, {"user_id", "VARCHAR"}, {"app_id", "VARCHAR"}, {"event", "VARCHAR"},
	{"context.country", "VARCHAR"}, {"context.os", "VARCHAR"}, {"context.app_version", "VARCHAR"},
	{"properties.plan", "VARCHAR"}, {"properties.from_push", "BOOLEAN"}, {"properties.duration_ms", "BIGINT"}, {"properties.revenue", "DOUBLE"},
}

func (c column) flat() string { return strings.ReplaceAll(c.name, ".", "_") }

// readers declare the input's types to the peer: as a query of the JSON, and as the columns of a flat file.
func (r *race) readers() (fromJSON, flat string) {
	var list, top, declared []string
	members := map[string][]string{}
	for _, c := range slices.Concat(eventColumns, r.more) {
		list, declared = append(list, c.name+" AS "+c.flat()), append(declared, c.flat()+": "+quote(c.sqlType))
		if parent, member, nested := strings.Cut(c.name, "."); nested {
			members[parent] = append(members[parent], member+" "+c.sqlType)
		} else {
			top = append(top, c.name+": "+quote(c.sqlType))
		}
	}
	for parent, own := range members {
		top = append(top, parent+": "+quote("STRUCT("+strings.Join(own, ", ")+")"))
	}
	return fmt.Sprintf("(SELECT %s FROM read_ndjson(%s, columns = {%s}))", strings.Join(list, ", "), quote(r.input), strings.Join(top, ", ")),
		"{" + strings.Join(declared, ", ") + "}"
}

// digest depends on every value of the plain columns, and of two more.
func (r *race) digest() string {
	var names []string
	for _, c := range slices.Concat(eventColumns, r.more[:min(2, len(r.more))]) {
		names = append(names, c.flat())
	}
	return "SELECT count(*), sum(hash(" + strings.Join(names, ", ") + ") % 1000003)::DOUBLE FROM events"
}

// loads end with the JSON, whose tables the other operations use.
func (r *race) loads() (err error) {
	fromJSON, flat := r.readers()
	csv, parquet := filepath.Join(r.bench.scratch, "shape.csv"), filepath.Join(r.bench.scratch, "shape.parquet")
	made, err := r.bench.bareDuckDB().last("COPY "+fromJSON+" TO "+quote(parquet), "COPY (FROM "+quote(parquet)+") TO "+quote(csv),
		"WITH events AS (FROM "+quote(parquet)+") "+r.digest())
	if err != nil {
		return err
	}
	for _, in := range []struct{ format, path, reader string }{
		{"CSV", csv, "read_csv(" + quote(csv) + ", header = true, auto_detect = false, columns = " + flat + ")"},
		{"Parquet", parquet, quote(parquet)},
		{"JSON", r.input, fromJSON},
	} {
		if r.lake, err = r.bench.fresh("lake"); err != nil {
			return err
		}
		r.days, err = r.command("load "+in.format, nil, []string{"load", "events", in.path},
			fmt.Sprintf(copyDays, "SELECT *, day: make_timestamp(epoch_us(timestamp))::DATE FROM "+in.reader+inOrder))
		if err != nil {
			return err
		}
		ours, err := r.sql(r.digest())
		if err := cmp.Or(err, agree("DuckDB", ours.Rows, made.Rows)); err != nil {
			return fmt.Errorf("load %s: %w", in.format, err)
		}
	}
	return nil
}

func (r *race) profile() error {
	var profile struct {
		Columns []struct {
			Name  string
			Nulls float64
		}
	}
	out, err := r.command("profile", &profile, []string{"table", "profile", "events"}, "COPY (FROM (SUMMARIZE FROM $events)) TO '$out/summary.parquet'")
	if err != nil {
		return err
	}
	summary, err := r.bench.duckDB("summary", out).last("SELECT column_name, null_percentage::DOUBLE FROM summary")
	nulls := map[any]float64{}
	for _, row := range summary.Rows {
		nulls[row[0]], _ = row[1].(float64)
	}
	for _, c := range profile.Columns {
		if percent := 100 * c.Nulls / float64(r.options.Rows); err == nil && max(percent-nulls[c.Name], nulls[c.Name]-percent) > 0.01 {
			err = fmt.Errorf("%s is %g%% null from Tarn and %g%% from DuckDB", c.Name, percent, nulls[c.Name])
		}
	}
	return err
}

func (r *race) export() error {
	dest, err := r.bench.fresh("export")
	if err != nil {
		return err
	}
	out, err := r.command("export", nil, []string{"table", "export", "events", dest, "--by", "none"}, fmt.Sprintf(copyDays, "FROM $events"))
	if err != nil {
		return err
	}
	const with = "WITH events AS (FROM read_parquet(%s, hive_partitioning = false)) %s"
	both, err := r.bench.bareDuckDB()(fmt.Sprintf(with, quote(dest+"/*/*.parquet"), r.digest()), fmt.Sprintf(with, quote(out+"/*/*.parquet"), r.digest()))
	if err != nil {
		return err
	}
	return agree("DuckDB", both[0].Rows, both[1].Rows)
}

func (r *race) job() error {
	const daily = "SELECT app_id, count(*) AS n FROM %s GROUP BY app_id"
	if err := r.applyJobs(fmt.Sprintf("  daily: {interval: day, into: daily, sql: %q}", fmt.Sprintf(daily, "events WHERE timestamp >= $start AND timestamp < $end"))); err != nil {
		return err
	}
	var statements []string
	for day := 1; day <= 7; day++ {
		statements = append(statements, fmt.Sprintf("COPY ("+daily+") TO '$out/%d.parquet' (%s)", fmt.Sprintf("$events WHERE day = '2025-01-%02d'", day), day, asParquet))
	}
	out, err := r.command("a job, 7 days", nil, []string{"job", "run", "daily", "--from", "2025-01-01", "--to", "2025-01-07", "--no-wait"}, statements...)
	if err != nil {
		return err
	}
	return r.agrees("DuckDB", r.bench.duckDB("daily", out), "SELECT count(*), sum(n)::DOUBLE FROM daily")
}

// forget has the peer write the user's days anew. It has no sketches to mend, and searches no other column.
func (r *race) forget() error {
	chosen, err := r.sql("SELECT arg_min(user_id, hash(user_id)) FROM events")
	if err != nil {
		return err
	}
	user := fmt.Sprint(chosen.Rows[0][0])
	_, err = r.command("forget", nil, []string{"forget", user},
		"SET VARIABLE files = (SELECT list(DISTINCT filename) FROM $events WHERE user_id = "+quote(user)+")",
		fmt.Sprintf(copyDays, "FROM read_parquet(getvariable('files')) WHERE user_id <> "+quote(user)))
	if err != nil {
		return err
	}
	return r.agrees("DuckDB", func(queries ...string) ([]peer.Result, error) {
		return r.bench.duckDB("events", r.days)(queries[0] + " WHERE user_id <> " + quote(user))
	}, r.digest())
}

// attribution gives one row in a thousand a click, for which the peer writes its day anew.
func (r *race) attribution() error {
	clicks := filepath.Join(r.bench.scratch, "clicks.csv")
	_, err := r.tarn(nil, "sql", "--output", clicks, fmt.Sprintf(
		"SELECT id AS target, timestamp + INTERVAL 1 HOUR AS timestamp FROM (SELECT id, timestamp FROM events ORDER BY hash(id) LIMIT %d)", r.options.Rows/1000+1))
	if err := cmp.Or(err, r.awaitClicks("target", 1)); err != nil {
		return err
	}
	out, err := r.command("attribution", nil, []string{"load", "clicks", clicks},
		"CREATE TABLE clicks AS SELECT id: target, clicked_at: timestamp::TIMESTAMPTZ FROM read_csv("+quote(clicks)+", all_varchar = true)",
		"SET VARIABLE files = (SELECT list(DISTINCT filename) FROM $events SEMI JOIN clicks USING (id))",
		fmt.Sprintf(copyDays, "FROM read_parquet(getvariable('files')) LEFT JOIN clicks USING (id)"))
	if err != nil {
		return err
	}
	return r.agrees("DuckDB", r.bench.duckDB("events", out), "SELECT id, epoch_ms(clicked_at) FROM events WHERE clicked_at IS NOT NULL ORDER BY id")
}
