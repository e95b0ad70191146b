package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"tarn/bench/peer"
	"tarn/internal/collect"
	embedded "tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/sample"
	"tarn/internal/stream"
)

const (
	trickleSeconds = 3600
	trickleRate    = 100 // events a second
	// trickleRest is how long the table then gets no events.
	trickleRest  = 2 * time.Minute
	trickleQuery = "SELECT event, count(*), count(DISTINCT person_id) FROM events GROUP BY 1 ORDER BY 1"
)

// trickleSuite makes an hour's commits, with the upkeep that falls due between them, and compares the table with a
// bulk load of its rows. It drives the server's own ingester and scheduler by a clock that does not wait.
func trickleSuite(b *bench) ([]figure, error) {
	seconds := max(20, b.scaled(trickleSeconds))
	t := &trickle{table: &table{bench: b, name: "events"}}
	if err := t.open(); err != nil {
		return nil, err
	}
	defer t.close()
	started := time.Now()
	if err := t.flow(seconds); err != nil {
		return nil, err
	}
	log.Printf("%d commits of trickle took %s", seconds, duration(time.Since(started)))
	busy, err := t.condition()
	if err != nil {
		return nil, err
	}
	for now, end := time.Now(), time.Now().Add(trickleRest); now.Before(end); now = now.Add(time.Second) {
		if err := t.upkeep.Step(context.Background(), now); err != nil {
			return nil, err
		}
	}
	rested, err := t.condition()
	if err != nil {
		return nil, err
	}
	bulk, err := t.reload(seconds * trickleRate)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s s of trickle, run faster than real time", count(seconds))
	figures := append(busy.against(bulk, name+", still flowing"), rested.against(bulk, "The same after two quiet minutes")...)
	return figures, errors.Join(agree("the bulk load", busy.answer, bulk.answer), agree("the bulk load", rested.answer, bulk.answer))
}

type trickle struct {
	*table
	opened *lake.Lake
	engine *embedded.Engine
	upkeep *jobs.Scheduler
}

func (t *trickle) open() (err error) {
	if t.lake, err = t.bench.fresh("trickle"); err != nil {
		return err
	}
	if t.opened, err = lake.Create(context.Background(), t.lake); err != nil {
		return err
	}
	t.engine = embedded.New(t.opened.ScratchDir())
	t.upkeep = jobs.New(t.opened, t.engine)
	return nil
}

func (t *trickle) close() {
	if err := errors.Join(t.engine.Close(), t.opened.Close()); err != nil {
		log.Print(err)
	}
}

func (t *trickle) flow(seconds int) error {
	ctx, source := context.Background(), stream.NewDisk(t.opened.Local(), "stream")
	out, err := source.Writer()
	if err != nil {
		return err
	}
	defer out.Close()
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		yesterday := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -1)
		w.CloseWithError(sample.Messages(w, sample.Options{Rows: seconds * trickleRate, Start: yesterday, Days: 1}))
	}()
	lines, live := bufio.NewScanner(r), ingest.NewLive(t.opened, t.engine, source)
	// The scheduler's clock runs behind the commits' own, so it never takes the table for quiet.
	start := time.Now().Add(-time.Duration(seconds) * time.Second)
	for second := range seconds {
		body := []byte(`{"batch":[`)
		for i := 0; i < trickleRate && lines.Scan(); i++ {
			body = append(append(body, lines.Bytes()...), ',')
		}
		e := collect.Envelope{Body: append(body[:len(body)-1], "]}"...), Received: time.Now(), Kind: collect.Batch, Table: t.name, App: "shop"}
		err := errors.Join(lines.Err(), out.Append(e.Record()), live.CatchUp(ctx), t.upkeep.Step(ctx, start.Add(time.Duration(second)*time.Second)))
		if err != nil {
			return err
		}
	}
	return nil
}

// reload exports the rows, and loads them into a lake of their own.
func (t *trickle) reload(rows int) (condition, error) {
	path, err := t.bench.fresh("trickle.parquet")
	if err != nil {
		return condition{}, err
	}
	if _, err := t.tarn(nil, "sql", "SELECT * FROM events", "--output", path); err != nil {
		return condition{}, err
	}
	bulk, err := t.bench.load(t.name, path, rows)
	if err != nil {
		return condition{}, err
	}
	return bulk.condition()
}

// condition is what trickle could make worse.
type condition struct {
	files int64
	// metadata is what a reader opens: the table's file, its manifest list and its manifests.
	metadata int64
	query    time.Duration
	answer   peer.Rows
}

func (t *table) condition() (s condition, err error) {
	l, err := lake.Open(context.Background(), t.lake)
	if err != nil {
		return s, err
	}
	defer l.Close()
	state, err := l.Table(context.Background(), t.name)
	if err != nil {
		return s, err
	}
	s.files = int64(len(state.Files))
	for _, name := range state.MetadataFiles() {
		info, err := os.Stat(l.Path(name))
		if err != nil {
			return s, err
		}
		s.metadata += info.Size()
	}
	s.query, err = t.bench.best("Tarn queries "+filepath.Base(t.lake), func() (time.Duration, error) {
		result, err := t.sql(trickleQuery)
		s.answer = result.Rows
		return result.Elapsed, err
	})
	return s, err
}

func (s condition) against(bulk condition, name string) []figure {
	const goal = 2
	files := figure{
		name: name + ": files", tarn: fmt.Sprint(s.files), peer: fmt.Sprint("bulk load ", bulk.files),
		ratio: fmt.Sprintf("%.2fx as many", float64(s.files)/float64(bulk.files)),
	}
	return []figure{
		files.aiming(goal, "at most %gx", s.files <= goal*bulk.files),
		smaller("Its metadata", s.metadata, "bulk load", bulk.metadata, 100*goal),
		slower("A group-by on it", s.query, "bulk load", bulk.query, goal),
	}
}
