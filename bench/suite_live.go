package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/bench/peer"
)

const (
	liveRate    = 3 * 9300 // events a second: 800M a day, three times over
	liveBatch   = 20
	liveSeconds = 40
	liveClients = 64
	// livePoll is the resolution of the delays, which it can only lengthen.
	livePoll = 500 * time.Millisecond
	// livePatience is how long the last events may take before the run fails.
	livePatience = 2 * time.Minute
)

// liveSuite sends events at a fixed rate through the whole path, and watches them appear in SQL.
func liveSuite(b *bench) ([]figure, error) {
	// The server starts first, since a child's peak memory starts at its parent's.
	l, err := b.serveLake()
	if err != nil {
		return nil, err
	}
	run := &liveRun{liveLake: l, batches: max(4, b.scaled(liveSeconds*liveRate/liveBatch))}
	if err := errors.Join(run.measure(), l.stop()); err != nil {
		return nil, err
	}
	events := run.batches * liveBatch
	stored, err := l.sql("SELECT count(*), count(DISTINCT id) FROM events")
	if err != nil {
		return nil, err
	}
	if err := agree("the clients", stored.Rows, peer.Rows{{float64(events), float64(events)}}); err != nil {
		return nil, err
	}

	state := l.cmd.ProcessState
	log.Printf("the server used %s of CPU time", duration(cpuTime(state)))
	quarter := run.batches / 4
	early, late := quantile(run.delays[quarter:2*quarter], 0.5), quantile(run.delays[3*quarter:], 0.5)
	slowest, rate := quantile(run.delays, 0.99), float64(events)/run.sending.Seconds()
	return []figure{
		{name: "Live events acknowledged, " + count(events) + " of 2.2 KB", tarn: count(int(rate)) + "/s", goal: "within 1% of " + count(liveRate) + "/s", met: rate >= 0.99*liveRate},
		{name: "Until 99% of them are queryable", tarn: duration(slowest), goal: "at most 5 s", met: slowest <= 5*time.Second},
		{name: "Median lag in the last quarter", tarn: duration(late), peer: "second quarter " + duration(early), goal: "at most 1 s more", met: late-early <= time.Second},
		under("Peak memory of the server", peakMemory(state)),
	}, nil
}

func quantile(delays []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(delays))[int(q*float64(len(delays)))]
}

type liveRun struct {
	*liveLake
	batches int
	pool    [][]byte
	start   time.Time
	next    atomic.Int64

	sending time.Duration
	// delays run from when each batch was due, so a server that holds its clients back gains nothing.
	delays []time.Duration
}

func (r *liveRun) due(batch int) time.Time {
	return r.start.Add(time.Duration(batch) * liveBatch * time.Second / liveRate)
}

func (r *liveRun) measure() (err error) {
	if r.pool, err = messages(min(r.batches*liveBatch, 3*liveRate)); err != nil { // more than one commit holds
		return err
	}
	r.start = time.Now()
	var clients, watcher errgroup.Group
	var failed atomic.Bool
	watcher.Go(func() error { return r.watch(&failed) })
	for range liveClients {
		clients.Go(r.send)
	}
	err = clients.Wait()
	r.sending = time.Since(r.start)
	failed.Store(err != nil)
	return errors.Join(err, watcher.Wait())
}

func (r *liveRun) send() error {
	c, err := r.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	var body, request []byte
	for err == nil {
		batch := int(r.next.Add(1)) - 1
		if batch >= r.batches {
			break
		}
		time.Sleep(time.Until(r.due(batch)))
		body = r.appendBatch(body[:0], batch)
		request = appendPost(request[:0], "/v1/batch", r.write.Key, body)
		err = c.do(request)
	}
	return err
}

// appendBatch gives each message an id of its own, and the time of now.
func (r *liveRun) appendBatch(b []byte, batch int) []byte {
	now := time.Now().UTC().AppendFormat(nil, "2006-01-02T15:04:05.000")
	b = append(b, `{"batch":[`...)
	for n := batch * liveBatch; n < (batch+1)*liveBatch; n++ {
		at := len(b)
		b = append(append(b, r.pool[n%len(r.pool)]...), ',')
		_, id, _ := bytes.Cut(b[at:], []byte(`"messageId":"`))
		_, when, _ := bytes.Cut(id, []byte(`"timestamp":"`))
		copy(id, fmt.Sprintf("%08x", uint32(n)*2654435761)) // odd, so no two are equal
		copy(when, now)
	}
	return append(b[:len(b)-1], "]}"...)
}

// watch takes a batch for queryable once the table has as many rows as were due up to it.
func (r *liveRun) watch(failed *atomic.Bool) error {
	c, err := r.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	request := appendPost(nil, "/api/sql", r.read.Key, []byte(`{"sql":"SELECT count(*) FROM events"}`))
	for ticks := time.Tick(livePoll); len(r.delays) < r.batches && !failed.Load(); <-ticks {
		if time.Since(r.due(r.batches)) > livePatience {
			return fmt.Errorf("only %d of %d batches became queryable", len(r.delays), r.batches)
		}
		if err := c.do(request); c.answer.StatusCode() == 404 { // the first commit makes the table
			continue
		} else if err != nil {
			return err
		}
		var answer struct{ Rows [1][1]int }
		if err := json.Unmarshal(c.answer.Body(), &answer); err != nil {
			return err
		}
		for len(r.delays) < min(answer.Rows[0][0]/liveBatch, r.batches) {
			r.delays = append(r.delays, time.Since(r.due(len(r.delays))))
		}
	}
	return nil
}
