package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const sizingEvents = 400_000

// sizingSuite gives what docs/scaling.md reckons with: each role's events for a second of CPU, and the bytes that an
// event takes in each place. The roles run one after the other, on events that all differ.
func sizingSuite(b *bench) ([]figure, error) {
	collector, err := b.serveLake("--roles", "collect")
	if err != nil {
		return nil, err
	}
	run := &liveRun{liveLake: collector, batches: max(4, b.scaled(sizingEvents/liveBatch))} // all are due at once
	events := run.batches * liveBatch
	var clients errgroup.Group
	if run.pool, err = messages(events); err == nil {
		for range liveClients {
			clients.Go(run.send)
		}
	}
	if err := errors.Join(err, clients.Wait(), collector.stop()); err != nil {
		return nil, err
	}
	var figures []figure
	perCore := func(name string, cpu time.Duration) {
		figures = append(figures, figure{name: name + ", events for a second of CPU", tarn: count(int(float64(events) / cpu.Seconds()))})
	}
	perEvent := func(name string, folders string) {
		bytes, sizeErr := bytesUnder(filepath.Join(collector.lake, folders))
		figures, err = append(figures, figure{name: "Bytes of a 2.2 KB event in " + name, tarn: count(int(bytes) / events)}), errors.Join(err, sizeErr)
	}
	perCore("A collector, in batches of 20", cpuTime(collector.cmd.ProcessState))
	perEvent("the stream", "stream")

	ingester, serveErr := collector.serve("--roles", "ingest")
	if serveErr != nil {
		return nil, serveErr
	}
	if err := errors.Join(ingester.awaitArchived(events), ingester.stop()); err != nil {
		return nil, err
	}
	perCore("An ingester, with the archive", cpuTime(ingester.cmd.ProcessState))
	var upkeep time.Duration
	for _, args := range [][]string{{"table", "compact", "events"}, {"sketch", "backfill", "events"}} {
		used, err := ingester.tarn(nil, args...)
		if err != nil {
			return nil, err
		}
		upkeep += used.cpu
	}
	perCore("One compaction, and the sketches", upkeep)
	info, showErr := ingester.show()
	figures = append(figures, figure{name: "Bytes of a 2.2 KB event in the table", tarn: count(int(info.Bytes) / events)})
	perEvent("the sketches and the sample", "tables/events_*/data")
	perEvent("the archive", "archive")
	perEvent("the id index", "ids")
	return figures, errors.Join(err, showErr)
}

// awaitArchived returns once the table has so many rows, and the archive has stopped growing.
func (l *liveLake) awaitArchived(rows int) error {
	var before int64
	for end := time.Now().Add(livePatience); time.Now().Before(end); time.Sleep(time.Second) {
		stored, _ := l.sql("SELECT count(*) FROM events") // the first commit makes the table
		archived, err := bytesUnder(filepath.Join(l.lake, "archive"))
		if err == nil && archived == before && fmt.Sprint(stored.Rows) == fmt.Sprint([][]any{{float64(rows)}}) {
			return nil
		}
		before = archived
	}
	return fmt.Errorf("not all of %d events were ingested", rows)
}

// bytesUnder adds up the files below the folders that match a pattern.
func bytesUnder(pattern string) (sum int64, err error) {
	folders, err := filepath.Glob(pattern)
	for _, folder := range folders {
		err = errors.Join(err, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				sum += info.Size()
			}
			return err
		}))
	}
	return sum, err
}
