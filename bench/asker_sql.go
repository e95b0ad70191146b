package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"time"

	"tarn/bench/peer"
)

// A sqlAnswer is what /api/sql gives, and the time from sending the request to having read it.
type sqlAnswer struct {
	Rows  peer.Rows
	Stats struct {
		Rollup    *string
		Cached    bool
		FilesRead int `json:"files_read"`
	}
	elapsed time.Duration
}

// query never reuses a result.
func (a *asker) query(sql string, rollups bool) (answer sqlAnswer, err error) {
	body, err := json.Marshal(tree{"sql": sql, "no_cache": true, "no_rollups": !rollups})
	if err != nil {
		return answer, err
	}
	request, start := appendPost(nil, "/api/sql", a.read.Key, body), time.Now()
	if err := a.client.do(request); err != nil {
		return answer, fmt.Errorf("%s: %w", sql, err)
	}
	answer.elapsed = time.Since(start)
	if err = json.Unmarshal(a.client.answer.Body(), &answer); err == nil && answer.Stats.Cached {
		err = fmt.Errorf("%s: the result was reused", sql)
	}
	return answer, err
}

// rounds asks all the queries in turn for as long as more says, and gives each one's last answer and its median time.
func (a *asker) rounds(queries []string, more func(done int) bool) ([]sqlAnswer, error) {
	answers, times := make([]sqlAnswer, len(queries)), make([][]time.Duration, len(queries))
	for done := 0; more(done); done++ {
		for i, sql := range queries {
			var err error
			if answers[i], err = a.query(sql, true); err != nil {
				return nil, err
			}
			times[i] = append(times[i], answers[i].elapsed)
		}
	}
	for i := range answers {
		answers[i].elapsed = middle(times[i])
	}
	return answers, nil
}

func times(n int) func(int) bool { return func(done int) bool { return done < n } }

// warmAll gives each query's answer and its best time in a process that has run it before.
func (b *bench) warmAll(e engine, queries []string) ([]peer.Result, error) {
	var statements []string
	for range 1 + b.runs {
		statements = append(statements, queries...)
	}
	results, err := e(statements...)
	if err != nil {
		return nil, err
	}
	best := results[len(queries):][:len(queries)]
	for i, result := range results[len(queries):] {
		best[i%len(queries)].Elapsed = min(best[i%len(queries)].Elapsed, result.Elapsed)
	}
	return best, nil
}

// geometricMeans logs each query's times, and gives the mean of Tarn's and of the peer's.
func geometricMeans(queries []string, ours []sqlAnswer, theirs []peer.Result) (ourMean, theirMean time.Duration) {
	var ourLogs, theirLogs float64
	for i, sql := range queries {
		way := "scan"
		if ours[i].Stats.Rollup != nil {
			way = "rollup"
		}
		log.Printf("%9s %-6s beside %9s: %.90s", duration(ours[i].elapsed), way, duration(theirs[i].Elapsed), sql)
		ourLogs, theirLogs = ourLogs+math.Log(float64(ours[i].elapsed)), theirLogs+math.Log(float64(theirs[i].Elapsed))
	}
	n := float64(len(queries))
	return time.Duration(math.Exp(ourLogs / n)), time.Duration(math.Exp(theirLogs / n))
}

// agreeNearly is agree, but lets numbers differ as sums in another order do.
func agreeNearly(peerName string, ours, theirs peer.Rows) error {
	rounded := make(peer.Rows, len(theirs))
	for i, row := range theirs {
		for j, value := range row {
			if i < len(ours) && j < len(ours[i]) && near(ours[i][j], value) {
				value = ours[i][j]
			}
			rounded[i] = append(rounded[i], value)
		}
	}
	return agree(peerName, ours, rounded)
}

func near(a, b any) bool {
	x, isNumber := a.(float64)
	y, isNumberToo := b.(float64)
	return isNumber && isNumberToo && math.Abs(x-y) <= 1e-9*math.Abs(y)
}
