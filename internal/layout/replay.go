package layout

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
)

// A query's time is its best of leastRounds, or of up to mostRounds while all rounds together are quick.
const (
	leastRounds, mostRounds = 3, 15
	enoughTime              = 5 * time.Second
)

// Replayed is a query of a trial.
type Replayed struct {
	SQL      string `json:"sql"`
	Timezone string `json:"timezone,omitempty"`
	// Weight is how many runs it stands for.
	Weight float64 `json:"weight"`
}

// Cost is what a query takes.
type Cost struct {
	FilesRead float64 `json:"files_read"`
	// BytesRead is what the engine reads of the files, once it has skipped columns and row groups.
	BytesRead int64   `json:"bytes_read"`
	QueryMS   float64 `json:"query_ms"`
}

type replayer struct {
	lake      *lake.Lake
	engine    *engine.Engine
	audiences query.Audiences
	scope     *query.Scope
}

// discard takes a result, and keeps only how it was made.
type discard struct{ query.Summary }

func (*discard) Begin([]string) error    { return nil }
func (*discard) Row([]engine.Cell) error { return nil }

func (d *discard) End(summary query.Summary) error {
	d.Summary = summary
	return nil
}

func (r replayer) run(ctx context.Context, eng *engine.Engine, q Replayed, table *lake.Table) (cost Cost, reads bool, err error) {
	var result discard
	request := query.Request{SQL: q.SQL, Timezone: q.Timezone, Explain: true, NoRollups: true, StandIn: table, Audiences: r.audiences, Scope: r.scope}
	err = query.Run(ctx, r.lake, eng, request, &result)
	for _, read := range result.Explain {
		if read.Table == table.Name {
			cost.FilesRead, reads = float64(len(read.Files)), true
		}
	}
	cost.QueryMS = result.Stats.ElapsedMS
	return cost, reads, err
}

// check runs each query on the first copy. A logged one that fails is left out, and a given one is an error.
func (r replayer) check(ctx context.Context, tried *Tried, given bool) error {
	queries := []Replayed{}
	for _, q := range tried.Queries {
		cost, reads, err := r.run(ctx, r.engine, q, tried.Layouts[0].copy)
		switch {
		case ctx.Err() != nil || err != nil && given:
			return fmt.Errorf("%s: %w", q.SQL, err)
		case err != nil:
			tried.note("a logged query was left out, since it fails with values drawn from the table: " + q.SQL)
			continue
		case !reads:
			return fmt.Errorf("%s does not read %s", q.SQL, tried.Table)
		case cost.FilesRead == 0 && given:
			tried.note("no file of the slice has rows for " + q.SQL)
		}
		queries = append(queries, q)
	}
	tried.Queries = queries
	return nil
}

func (tried *Tried) note(text string) {
	if !slices.Contains(tried.Notes, text) {
		tried.Notes = append(tried.Notes, text)
	}
}

// measure lets the layouts take turns, so that other work on the machine slows none more than the rest.
func (r replayer) measure(ctx context.Context, tried *Tried) error {
	if err := r.countBytes(ctx, tried); err != nil {
		return err
	}
	for round, start := 0, time.Now(); round < leastRounds || round < mostRounds && time.Since(start) < enoughTime; round++ {
		for i, q := range tried.Queries {
			for _, c := range tried.Layouts {
				cost, _, err := r.run(ctx, r.engine, q, c.copy)
				if err != nil {
					return err
				}
				if round == 0 || cost.QueryMS < c.Queries[i].QueryMS {
					c.Queries[i].QueryMS = cost.QueryMS
				}
			}
		}
	}
	var total float64
	for _, q := range tried.Queries {
		total += q.Weight
	}
	for _, c := range tried.Layouts {
		var files, bytes, ms float64
		for i, q := range tried.Queries {
			cost, share := c.Queries[i], q.Weight/total
			files, bytes, ms = files+share*cost.FilesRead, bytes+share*float64(cost.BytesRead), ms+share*cost.QueryMS
		}
		c.Cost = Cost{FilesRead: math.Round(files*10) / 10, BytesRead: int64(bytes), QueryMS: math.Round(ms*100) / 100}
	}
	return nil
}

// countBytes runs the queries on an engine that caches no file and logs each read.
func (r replayer) countBytes(ctx context.Context, tried *Tried) error {
	eng := engine.New(r.lake.ScratchDir())
	defer eng.Close()
	if err := eng.Exec(ctx, engine.Statement{SQL: "CALL enable_logging('FileSystem', storage = 'memory')"}); err != nil {
		return err
	}
	for _, c := range tried.Layouts {
		c.Queries = []Cost{}
		for _, q := range tried.Queries {
			if err := eng.Exec(ctx, engine.Statement{SQL: "CALL truncate_duckdb_logs()"}); err != nil {
				return err
			}
			cost, _, err := r.run(ctx, eng, q, c.copy)
			if err != nil {
				return err
			}
			const sum = "SELECT coalesce(sum(bytes), 0)::BIGINT FROM duckdb_logs_parsed('FileSystem') WHERE op = 'READ' AND contains(path, "
			err = eng.Query(ctx, engine.Statement{SQL: sum + engine.Literal(lake.TrialName) + ")"}, func(rows *sql.Rows) error {
				rows.Next()
				return rows.Scan(&cost.BytesRead)
			})
			if err != nil {
				return err
			}
			c.Queries = append(c.Queries, cost)
		}
	}
	return nil
}
