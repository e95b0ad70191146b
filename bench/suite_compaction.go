package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/bench/peer"
	"tarn/internal/sample"
)

const (
	// Hours times buckets make just over 50,000 files.
	scatteredDays, scatteredBuckets = 30, 70
	scatteredFileRows               = 10
	// compactionPause lies between two batches of live events, which makes 1,000 events a second.
	compactionPause    = 20 * time.Millisecond
	compactionPatience = 10 * time.Minute
)

// compactionSuite lets a server merge a table of tiny files while events come in and a query counts every row.
func compactionSuite(b *bench) ([]figure, error) {
	days, buckets := b.scaled(scatteredDays), min(scatteredBuckets, 2+b.scaled(scatteredBuckets*scatteredDays))
	run := &compactionRun{old: days * 24 * buckets * scatteredFileRows}
	dir, err := b.copyOfKept(fmt.Sprintf("scattered-%d.lake", run.old), func(dir string) error {
		t := &table{bench: b, name: "events", lake: dir}
		if err := t.repartition(fmt.Sprintf("hour, bucket(%d, id)", buckets)); err != nil {
			return err
		}
		return t.stream("messages", sample.Options{Rows: run.old, Days: days}, "--as", "segment", "--app-id", "shop")
	})
	if err != nil {
		return nil, err
	}
	t := &table{bench: b, name: "events", lake: dir}
	before, err := t.files()
	if err != nil {
		return nil, err
	}
	// A query that opens every file takes long, until they are merged.
	patient, err := b.queryRole("query: {timeout: 10m}")
	if err != nil {
		return nil, err
	}
	// Queries get a server of their own, since a process's peak memory counts that of its children.
	if run.reader, err = t.serve(patient...); err != nil {
		return nil, err
	}
	if run.liveLake, err = t.serve("--roles", "collect,ingest,jobs"); err != nil {
		return nil, errors.Join(err, run.reader.stop())
	}
	if err := errors.Join(run.measure(), run.stop(), run.reader.stop()); err != nil {
		return nil, err
	}
	rows := float64(run.old + run.sent)
	stored, err := t.sql("SELECT count(*), count(DISTINCT id) FROM events")
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("Compacting %s files during ingestion", count(before.Files))
	return []figure{
		under(name+": peak memory of the server", peakMemory(run.cmd.ProcessState)),
		{name: "Its time", tarn: duration(run.elapsed), peer: count(run.sent) + " events came in"},
		{name: "Peak memory of a query over all those files", tarn: size(peakMemory(run.reader.cmd.ProcessState))},
		{name: "Queries meanwhile that saw every row once", tarn: fmt.Sprintf("%d of %[1]d", run.queries), goal: "all", met: run.queries > 0},
	}, agree("the clients", stored.Rows, peer.Rows{{rows, rows}})
}

func (t *table) repartition(partition string) error {
	path, err := t.bench.fresh("layout.yaml")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, "tables: {%s: {partition: %q}}", t.name, partition), 0o644); err != nil {
		return err
	}
	_, err = t.tarn(nil, "apply", path)
	return err
}

type fileCounts struct {
	Files     int
	ToRewrite int `json:"files_to_rewrite"`
}

func (t *table) files() (counts fileCounts, err error) {
	_, err = t.tarn(&counts, "table", "show", t.name)
	return counts, err
}

type compactionRun struct {
	*liveLake
	reader             *liveLake
	old, sent, queries int
	elapsed            time.Duration
	done               atomic.Bool
}

func (r *compactionRun) measure() error {
	var workers errgroup.Group
	for _, work := range []func() error{r.send, r.ask, r.compact} {
		workers.Go(func() error {
			defer r.done.Store(true)
			return work()
		})
	}
	return workers.Wait()
}

func (r *compactionRun) compact() error {
	start := time.Now()
	if err := r.repartition("day"); err != nil {
		return err
	}
	for !r.done.Load() {
		counts, err := r.files()
		if r.elapsed = time.Since(start); err != nil || counts.ToRewrite == 0 {
			return err
		} else if r.elapsed > compactionPatience {
			return fmt.Errorf("%d files are left", counts.ToRewrite)
		}
		log.Printf("after %s, %s small files are left", duration(r.elapsed), count(counts.ToRewrite))
		time.Sleep(time.Second + time.Duration(counts.ToRewrite)*300*time.Microsecond) // asking takes a core's time
	}
	return nil
}

func (r *compactionRun) send() (err error) {
	source := &liveRun{}
	if source.pool, err = messages(100 * liveBatch); err != nil {
		return err
	}
	c, err := r.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	for ticks := time.Tick(compactionPause); !r.done.Load(); <-ticks {
		if err := c.do(appendPost(nil, "/v1/batch", r.write.Key, source.appendBatch(nil, r.sent/liveBatch))); err != nil {
			return err
		}
		r.sent += liveBatch
	}
	return nil
}

// ask fails on the first answer that lacks an old row, has fewer new ones than the last, or has any twice.
func (r *compactionRun) ask() error {
	c, err := r.reader.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	const query = `{"no_cache":true,"no_rollups":true,"sql":"SELECT count(*) FILTER (timestamp < now() - INTERVAL 1 DAY), count(*), count(DISTINCT id) FROM events"}`
	for seen := 0; r.queries == 0 || !r.done.Load(); r.queries++ {
		start := time.Now()
		if err := c.do(appendPost(nil, "/api/sql", r.read.Key, []byte(query))); err != nil {
			return err
		}
		var answer struct{ Rows [1][3]int }
		if err := json.Unmarshal(c.answer.Body(), &answer); err != nil {
			return err
		}
		old, all, distinct := answer.Rows[0][0], answer.Rows[0][1], answer.Rows[0][2]
		if old != r.old || all != distinct || all < seen {
			return fmt.Errorf("a query saw %d of %d old rows, and %d ids in %d rows after %d", old, r.old, distinct, all, seen)
		}
		seen = all
		time.Sleep(min(time.Since(start), 5*time.Second))
	}
	return nil
}
