package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/internal/archive"
	"tarn/internal/decode"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// replayPatience is how long a replay waits for a table's turn, which a large load may have.
const replayPatience = time.Hour

// ReplayRequest chooses archived events by their arrival, From included and To not.
type ReplayRequest struct {
	From, To time.Time
	// Table, if set, chooses the events that were sent to it. Into takes them in place of their own tables.
	Table, Into string
}

// ReplayResult says what became of the chosen events. Those that a table has already count in Events alone.
type ReplayResult struct {
	Events int64 `json:"events"`
	Counts
	// Pending counts the events that live ingestion has yet to reach, and that are left to it.
	Pending int64    `json:"pending"`
	Tables  []string `json:"tables"`
}

type replay struct {
	ReplayRequest
	ReplayResult
	lake   *lake.Lake
	engine *engine.Engine
	source stream.Source
	batch  *batch
}

// Replay brings archived events into the tables that lack them. It commits as it goes, and can be run again.
func Replay(ctx context.Context, l *lake.Lake, eng *engine.Engine, a *archive.Archive, source stream.Source, request ReplayRequest) (result ReplayResult, err error) {
	r := &replay{ReplayRequest: request, ReplayResult: ReplayResult{Tables: []string{}}, lake: l, engine: eng, source: source, batch: newBatch("")}
	for _, name := range []*string{&r.Table, &r.Into} {
		if *name != "" {
			if *name, err = schema.TableName(*name); err != nil {
				return result, err
			}
		}
	}
	if err = a.Range(ctx, source, r.From, r.To, func(e decode.Event) error { return r.add(ctx, e) }); err == nil {
		err = r.commit(ctx)
	}
	for _, table := range r.Tables {
		if err == nil {
			err = derive.RefreshSketches(ctx, l, eng, table)
		}
	}
	return r.ReplayResult, err
}

func (r *replay) add(ctx context.Context, e decode.Event) error {
	if e.Table == schema.ProbeTable || r.Table != "" && e.Table != r.Table {
		return nil
	}
	// A batch keeps to one day, as allowances and the window for retries do.
	b := r.batch
	if e.Position.Partition != b.partition || e.Position.Record != b.last && (b.full() || e.Received.Sub(b.oldest) > 24*time.Hour) {
		if err := r.commit(ctx); err != nil {
			return err
		}
		r.batch = newBatch(e.Position.Partition)
		r.batch.into = r.Into
	}
	r.Events++
	return r.batch.add(e)
}

func (r *replay) commit(ctx context.Context) error {
	r.batch.seal()
	for table, records := range r.batch.tables {
		records, err := r.withoutPending(ctx, table, records)
		if err != nil {
			return err
		}
		d := &delivery{lake: r.lake, engine: r.engine, route: replayRoute{r.lake, r.engine}, table: table, records: records, patience: replayPatience}
		counts, err := d.run(ctx)
		if r.Counts.add(counts); err != nil {
			return fmt.Errorf("replay into %s: %w", table, err)
		}
		if at, known := slices.BinarySearch(r.Tables, table); !known {
			r.Tables = slices.Insert(r.Tables, at, table)
		}
		if t, _ := r.lake.Find(ctx, table); t != nil {
			_ = t.TidyIDs(ctx) // it only saves time
		}
	}
	return nil
}

// withoutPending leaves out the records that live ingestion will bring, since that goes by its offset alone.
func (r *replay) withoutPending(ctx context.Context, table string, records []*record) ([]*record, error) {
	partition := r.batch.partition
	ingested, err := r.lake.DB().Ingested(ctx, partition)
	if err != nil {
		return nil, err
	}
	last, err := r.source.Last(ctx, partition)
	if err != nil {
		return nil, err
	}
	t, err := r.lake.Find(ctx, table)
	if err != nil {
		return nil, err
	}
	due, err := liveRoute{lake: r.lake, table: table}.due(ctx, t, records)
	pending := map[*record]bool{}
	for _, it := range due {
		if it.table == table && it.position > stream.Position(ingested) && it.position <= last {
			pending[it], r.Pending = true, r.Pending+int64(len(it.Numbers)+len(it.Rejects))
		}
	}
	return slices.DeleteFunc(records, func(it *record) bool { return pending[it] }), err
}

// replayRoute knows what a table has by the _source of its rows, and of those that were deleted.
type replayRoute struct {
	lake   *lake.Lake
	engine *engine.Engine
}

func (r replayRoute) due(ctx context.Context, t *lake.Table, records []*record) ([]*record, error) {
	if t == nil || len(records) == 0 {
		return records, nil
	}
	column, first, last := t.Def.Columns[t.Def.Index(schema.SourceColumn)], records[0].Source, records[len(records)-1].Source
	files := t.Prune(lake.And{
		lake.Compare{Column: column, Op: lake.GreaterEqual, Value: lake.Value{Text: first}},
		lake.Compare{Column: column, Op: lake.LessEqual, Value: lake.Value{Text: last}},
	})
	query := fmt.Sprintf("SELECT DISTINCT %s FROM (%s) WHERE %[1]s BETWEEN %[3]s AND %[4]s", schema.SourceColumn,
		t.Relation(files, lake.RelationOptions{Columns: []schema.Column{column}}), engine.Literal(first), engine.Literal(last))
	buried, err := selectBuriedSources(ctx, r.lake, r.engine, t, records)
	if err != nil {
		return nil, err
	} else if buried != "" {
		query += " UNION ALL " + buried
	}
	present := map[string]bool{}
	err = r.engine.Query(ctx, engine.Statement{SQL: query}, engine.EachValue(func(source string) error {
		present[source] = true
		return nil
	}))
	return slices.DeleteFunc(slices.Clone(records), func(it *record) bool { return present[it.Source] }), err
}

func (replayRoute) change([]*record) *lake.Change {
	return &lake.Change{Action: "replay", Properties: map[string]string{}}
}
