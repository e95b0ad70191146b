package layout

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// The limits on a trial. docs/definitions/layouts.md states them for users.
const (
	// maxCandidates bounds the copies, which all exist at once so that their queries can take turns.
	maxCandidates = 32
	// maxTrialFiles bounds the files of one copy.
	maxTrialFiles = 20_000
)

// TryRequest asks how a table would do under each combination of some partitionings and orders.
type TryRequest struct {
	Table string
	// Partitions and Sorts are each a list with commas. Without any, the table's own is taken.
	Partitions, Sorts []string
	// Queries are replayed in Timezone. Without any, the logged ones are.
	Queries  []string
	Timezone string
	// Rows bounds the slice, which is of the latest whole partitions, and has at least one.
	Rows      int64
	Audiences query.Audiences
	// Scope is set for queries from a stranger.
	Scope *query.Scope
	// Report is told of each step.
	Report func(step string)
}

// Tried is the outcome of a trial.
type Tried struct {
	Table string `json:"table"`
	// Rows, FirstDay and LastDay describe the slice.
	Rows     int64      `json:"rows"`
	FirstDay string     `json:"first_day,omitempty"`
	LastDay  string     `json:"last_day,omitempty"`
	Queries  []Replayed `json:"queries"`
	// Layouts start with the table's own.
	Layouts []*Candidate `json:"layouts"`
	Notes   []string     `json:"notes,omitempty"`
}

// Candidate is one layout, and how it did.
type Candidate struct {
	Partition []string `json:"partition"`
	Sort      []string `json:"sort"`
	Current   bool     `json:"current"`
	Files     int      `json:"files"`
	Bytes     int64    `json:"bytes"`
	// Tiny says that `tarn apply` would want --force for it.
	Tiny    bool    `json:"tiny"`
	WriteMS float64 `json:"write_ms"`
	// Cost is the mean of Queries, by their weights.
	Cost
	Queries []Cost `json:"queries"`

	def  *schema.Table
	copy *lake.Table
}

func (c *Candidate) String() string {
	return fmt.Sprintf("partition [%s], sort [%s]", strings.Join(c.Partition, ", "), strings.Join(c.Sort, ", "))
}

// Try copies a slice of a table into each layout, and replays queries on the copies. It leaves nothing behind.
func Try(ctx context.Context, l *lake.Lake, eng *engine.Engine, r TryRequest) (_ *Tried, err error) {
	defer l.Lease()()
	t, err := l.Table(ctx, r.Table)
	switch {
	case err != nil:
		return nil, err
	case schema.IsCompanion(t.Name):
		return nil, fmt.Errorf("Tarn lays %s out itself", t.Name) //nolint:staticcheck // a name
	case t.Rows() == 0:
		return nil, fmt.Errorf("the table %s has no rows to try a layout with", t.Name)
	}
	slice := l.Draft(t.Name, t.Def, latest(t, r.Rows))
	tried := &Tried{Table: t.Name, Rows: slice.Rows()}
	if grain := t.Def.Partition; grain != schema.Unpartitioned {
		tried.FirstDay, tried.LastDay = grain.Label(slice.Files[0].Partition), grain.Label(slice.Files[len(slice.Files)-1].Partition)
	}
	if err := tried.chooseLayouts(ctx, eng, t, slice, r); err != nil {
		return nil, err
	}
	if err := tried.chooseQueries(ctx, l, eng, slice, r); err != nil {
		return nil, err
	}
	trial, err := l.NewTrial(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()
	replay := replayer{lake: l, engine: eng, audiences: r.Audiences, scope: r.Scope}
	for i, c := range tried.Layouts {
		r.Report(fmt.Sprintf("copy %d of %d: %s", i+1, len(tried.Layouts), c))
		start := time.Now()
		if c.copy, err = trial.Copy(ctx, t, slice.Files, c.def); err != nil {
			return nil, err
		}
		c.WriteMS, c.Files, c.Bytes = milliseconds(time.Since(start)), len(c.copy.Files), c.copy.Bytes()
		if i == 0 { // a mistake in a query shows before the other copies are made
			if err := replay.check(ctx, tried, len(r.Queries) > 0); err != nil {
				return nil, err
			}
		}
	}
	r.Report(fmt.Sprintf("replay %d query(s)", len(tried.Queries)))
	return tried, replay.measure(ctx, tried)
}

func milliseconds(d time.Duration) float64 { return math.Round(d.Seconds()*1e4) / 10 }

// latest is the files of the last partitions that have up to so many rows, or of the last one.
func latest(t *lake.Table, most int64) []*lake.File {
	first, rows := len(t.Files), int64(0)
	for first > 0 {
		files := t.Partitions(t.Files[first-1].Partition, t.Files[first-1].Partition)
		before := rows
		for _, f := range files {
			rows += f.LiveRows()
		}
		// A few stray rows in the future make no slice.
		if rows > most && before > most/100 {
			break
		}
		first -= len(files)
	}
	return t.Files[first:]
}

func (tried *Tried) chooseLayouts(ctx context.Context, eng *engine.Engine, t, slice *lake.Table, r TryRequest) error {
	ownPartition, ownSort := strings.Join(schema.FieldNames(t.Def.PartitionFields()), ","), strings.Join(t.Def.Sort, ",")
	pairs := [][2]string{{ownPartition, ownSort}}
	for _, partition := range orElse(r.Partitions, ownPartition) {
		for _, sort := range orElse(r.Sorts, ownSort) {
			pairs = append(pairs, [2]string{partition, sort})
		}
	}
	if len(pairs) > 1+maxCandidates {
		return fmt.Errorf("each --partition is tried with each --sort, which makes %d layouts: try %d at most", len(pairs)-1, maxCandidates)
	}
	judged := map[string]verdict{} // by partitioning
	for i, pair := range pairs {
		fields, order, err := parse(t.Def, pair[:1], pair[1:])
		if err != nil {
			return err
		}
		def := t.Def.Clone()
		def.Lay(fields, order)
		def.SetPartition(def.PartitionFields()) // the copy has no files of an earlier layout
		c := &Candidate{Partition: schema.FieldNames(def.PartitionFields()), Sort: append([]string{}, def.Sort...), Current: i == 0, def: def}
		if slices.ContainsFunc(tried.Layouts, func(other *Candidate) bool { return other.String() == c.String() }) {
			continue
		}
		v, known := judged[pair[0]]
		if !known {
			if v, err = foresee(ctx, eng, t, slice, def); err != nil {
				return err
			}
			judged[pair[0]] = v
		}
		if c.Tiny = v.tiny; v.slice.Files > maxTrialFiles && !c.Current {
			tried.note(fmt.Sprintf("%s was not tried: the slice alone would have %s", c, v.slice))
			continue
		}
		tried.Layouts = append(tried.Layouts, c)
	}
	return nil
}

// verdict is what is known of a partitioning before it is tried.
type verdict struct {
	slice FileSizes
	tiny  bool
}

func foresee(ctx context.Context, eng *engine.Engine, t, slice *lake.Table, def *schema.Table) (v verdict, err error) {
	err = CheckSizes(ctx, eng, t, def)
	if _, v.tiny = errors.AsType[*TinyError](err); err == nil || v.tiny {
		v.slice, err = Estimate(ctx, eng, slice, def.PartitionFields())
	}
	return v, err
}

func orElse(list []string, fallback string) []string {
	if len(list) == 0 {
		return []string{fallback}
	}
	return list
}
