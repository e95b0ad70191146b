package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"tarn/internal/sample"
)

const (
	visitRows = 5_000_000
	// Each browser has this many events, of which the last but one is an identify for every other browser.
	visitEvents  = 5
	linkPatience = 3 * time.Minute
)

// visits are tracking messages of 30 days. Browsers with even numbers see the prices, log in and buy; the others only look.
func visits(w io.Writer, o sample.Options) error {
	out, start := bufio.NewWriter(w), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	for row := range o.Rows {
		browser, step, fields := row/visitEvents, row%visitEvents, `"type":"track","event":"pricing"`
		if browser%2 == 0 && step == visitEvents-2 {
			fields = fmt.Sprintf(`"type":"identify","userId":"user-%d"`, browser)
		} else if browser%2 == 0 && step == visitEvents-1 {
			fields = fmt.Sprintf(`"type":"track","event":"bought","userId":"user-%d"`, browser)
		}
		when := start.Add(30 * 24 * time.Hour / time.Duration(o.Rows) * time.Duration(row))
		fmt.Fprintf(out, `{"messageId":"m%d",%s,"anonymousId":%q,"timestamp":%q}`+"\n", row, fields, browserID(browser), when.Format(time.RFC3339Nano))
	}
	return out.Flush()
}

// browserID is in no order, as real ones are.
func browserID(n int) string { return fmt.Sprintf("%032x", uint64(n)*0x9e3779b97f4a7c15) }

// identitySuite times a login from its request until a sequence counts that browser's earlier events.
func identitySuite(b *bench) ([]figure, error) {
	lake, err := b.fresh("lake")
	if err != nil {
		return nil, err
	}
	t, buyers := &table{bench: b, name: "events", lake: lake}, max(b.runs, b.scaled(visitRows/visitEvents/2))
	var shop struct{ Key string }
	if _, err := t.tarn(&shop, "key", "create", "--role", "write", "--app", "shop"); err != nil {
		return nil, err
	}
	rows, started := 2*buyers*visitEvents, time.Now()
	if err := t.stream("visits", sample.Options{Rows: rows}, "--as", "segment", "--app-id", "shop"); err != nil {
		return nil, err
	}
	loading := time.Since(started)
	l, err := t.serve()
	if err != nil {
		return nil, err
	}
	l.write = shop
	var slowest time.Duration
	for run := 0; run < b.runs && err == nil; run++ {
		var took time.Duration
		took, err = l.logIn(2*run+1, buyers+run+1)
		slowest = max(slowest, took)
	}
	return []figure{
		{name: fmt.Sprintf("Load %s tracking events, and apply their %s links", count(rows), count(buyers)), tarn: duration(loading)},
		{name: "From an identify until a sequence counts it, slowest run", tarn: duration(slowest), goal: "at most 1 min", met: slowest <= time.Minute},
	}, errors.Join(err, l.stop())
}

// logIn makes a buyer of a browser, and waits until there are so many who saw the prices first.
func (l *liveLake) logIn(browser, buyers int) (time.Duration, error) {
	c, err := l.dial()
	if err != nil {
		return 0, err
	}
	defer c.Close()
	started := time.Now()
	body := fmt.Appendf(nil, `{"batch":[{"type":"identify","userId":"user-%d","anonymousId":%q},{"type":"track","event":"bought","userId":"user-%[1]d"}]}`, browser, browserID(browser))
	if err := c.do(appendPost(nil, "/v1/batch", l.write.Key, body)); err != nil {
		return 0, err
	}
	question := appendPost(nil, "/api/audience", l.read.Key, []byte(`{"table":"events","exact":true,"audience":{"sequence":[{"event":"pricing"},{"event":"bought"}]}}`))
	var answer struct{ Estimate int }
	for ; time.Since(started) < linkPatience; time.Sleep(livePoll) {
		if err := c.do(question); err != nil {
			return 0, err
		}
		if err := json.Unmarshal(c.answer.Body(), &answer); err != nil || answer.Estimate == buyers {
			return time.Since(started), err
		}
	}
	return 0, fmt.Errorf("the sequence has %d users, and should have %d", answer.Estimate, buyers)
}
