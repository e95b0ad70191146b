package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"tarn/bench/peer"
)

// A table is a table that the real binary loaded into a lake of its own.
type table struct {
	bench *bench
	lake  string
	name  string

	loadTime   time.Duration // of the fastest run, from the process's start to its exit
	peakMemory int64         // of the hungriest run
}

// load loads a file of so many rows into an empty lake, which replaces the one before it.
func (b *bench) load(name, path string, rows int, flags ...string) (t *table, err error) {
	t = &table{bench: b, name: name}
	t.loadTime, err = b.best("Tarn loads "+filepath.Base(path), func() (time.Duration, error) {
		if t.lake, err = b.fresh("lake"); err != nil {
			return 0, err
		}
		var loaded struct{ Rows int }
		used, err := t.tarn(&loaded, append([]string{"load", name, path}, flags...)...)
		if err == nil && loaded.Rows != rows {
			err = fmt.Errorf("%d rows were loaded of %d", loaded.Rows, rows)
		}
		t.peakMemory = max(t.peakMemory, used.peakMemory)
		return used.wall, err
	})
	return t, err
}

// tarn runs the binary on the table's lake.
func (t *table) tarn(out any, args ...string) (usage, error) {
	cmd, err := t.bench.command("cmd/tarn", append(args, "--lake", t.lake, "--format", "json")...)
	if err != nil {
		return usage{}, err
	}
	return run(cmd, out)
}

// sql returns a query's answer, and its time without the start of the process.
func (t *table) sql(query string) (peer.Result, error) {
	var answer struct {
		Rows  peer.Rows
		Stats timed
	}
	_, err := t.tarn(&answer, "sql", query, "--no-cache", "--no-rollups")
	return peer.Result{Elapsed: answer.Stats.elapsed(), Rows: answer.Rows}, err
}

// agrees fails unless a query gives on a peer what it gives on Tarn.
func (t *table) agrees(peerName string, e engine, query string) error {
	theirs, err := e.last(query)
	if err != nil {
		return err
	}
	ours, err := t.sql(query)
	if err != nil {
		return err
	}
	return agree(peerName, ours.Rows, theirs.Rows)
}

type tableInfo struct {
	Bytes    int64
	Metadata string `json:"metadata_location"`
}

func (t *table) show() (info tableInfo, err error) {
	_, err = t.tarn(&info, "table", "show", t.name)
	return info, err
}

// dataFolder holds the table's Parquet files.
func (i tableInfo) dataFolder() string {
	return filepath.Join(strings.TrimPrefix(i.Metadata, "file://"), "..", "..", "data")
}

// timed is the part of Tarn's answers that says how long they took.
type timed struct {
	Milliseconds float64 `json:"elapsed_ms"`
}

func (t timed) elapsed() time.Duration {
	return time.Duration(t.Milliseconds * float64(time.Millisecond))
}
