package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// tree is an audience's definition.
type tree = map[string]any

// An asker sizes audiences through HTTP, on one connection.
type asker struct {
	*liveLake
	client *client
	cache  bool
}

// ask serves the table's lake for as long as use runs.
func (t *table) ask(use func(*asker) error, flags ...string) (err error) {
	a := &asker{}
	if a.liveLake, err = t.serve(flags...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.stop()) }()
	if a.client, err = a.dial(); err != nil {
		return err
	}
	defer a.client.Close()
	return use(a)
}

// askFiles is ask for figures about files, which copies of their columns in memory would hide.
func (t *table) askFiles(use func(*asker) error) error {
	flags, err := t.bench.queryRole("query: {hot_columns: false}")
	if err != nil {
		return err
	}
	return t.ask(use, flags...)
}

// size returns an answer, and the time from sending the request to having read it.
func (a *asker) size(definition tree) (size audienceSize, elapsed time.Duration, err error) {
	body, err := json.Marshal(tree{"table": a.name, "audience": definition, "no_cache": !a.cache})
	if err != nil {
		return size, 0, err
	}
	request, start := appendPost(nil, "/api/audience", a.read.Key, body), time.Now()
	if err := a.client.do(request); err != nil {
		return size, 0, fmt.Errorf("%s: %w", body, err)
	}
	elapsed = time.Since(start)
	return size, elapsed, json.Unmarshal(a.client.answer.Body(), &size)
}

// timed is the time of one request, whose answer it checks.
func (a *asker) timed(definition tree, truth float64) (time.Duration, error) {
	size, elapsed, err := a.size(definition)
	if err != nil {
		return 0, err
	}
	return elapsed, size.check(truth)
}

// warm is the median time of a request that is sent again and again.
func (a *asker) warm(what string, definition tree, truth float64) (time.Duration, error) {
	return a.bench.best(what, func() (_ time.Duration, err error) {
		times := make([]time.Duration, 51)
		for i := range times {
			if times[i], err = a.timed(definition, truth); err != nil {
				return 0, err
			}
		}
		return middle(times), nil
	})
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
