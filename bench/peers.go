package main

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tarn/bench/peer"
)

// An engine runs statements in a new process, and returns the result of each.
type engine func(statements ...string) ([]peer.Result, error)

// last returns the result of the last statement. Those before it prepare.
func (e engine) last(statements ...string) (peer.Result, error) {
	results, err := e(statements...)
	if err != nil {
		return peer.Result{}, err
	}
	return results[len(results)-1], nil
}

// warm returns a query's answer and its best time in a process that has run it before.
func (b *bench) warm(what string, e engine, query string) (peer.Result, error) {
	results, err := e(slices.Repeat([]string{query}, 1+b.runs)...)
	if err != nil {
		return peer.Result{}, err
	}
	elapsed, err := b.best(what, func() (time.Duration, error) {
		results = results[1:]
		return results[0].Elapsed, nil
	})
	return peer.Result{Elapsed: elapsed, Rows: results[0].Rows}, err
}

func converse(cmd *exec.Cmd, statements []string) ([]peer.Result, error) {
	request, err := json.Marshal(statements)
	if err != nil {
		return nil, err
	}
	cmd.Stdin = bytes.NewReader(request)
	var results []peer.Result
	_, err = run(cmd, &results)
	return results, err
}

// bareDuckDB has no tables.
func (b *bench) bareDuckDB() engine {
	return func(statements ...string) ([]peer.Result, error) {
		cmd, err := b.command(duckDB)
		if err != nil {
			return nil, err
		}
		cmd.Dir = b.scratch // where DuckDB spills
		return converse(cmd, statements)
	}
}

const duckDB = "bench/duckdb"

// duckDB runs queries that see the Parquet files under a folder as a table.
func (b *bench) duckDB(table, folder string) engine {
	// A view would open the files before the clock starts.
	with := "WITH " + table + " AS (FROM read_parquet(" + quote(filepath.Join(folder, "**", "*.parquet")) + ", hive_partitioning = false)) "
	return func(queries ...string) ([]peer.Result, error) {
		statements := make([]string, len(queries))
		for i, query := range queries {
			statements[i] = with + query
		}
		return b.bareDuckDB()(statements...)
	}
}

// quote makes a SQL string.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
