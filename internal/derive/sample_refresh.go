package derive

import (
	"context"
	"database/sql"
	"fmt"
	"iter"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

const (
	// sampledRows is about how many source rows go into one file. It bounds the ids in memory.
	sampledRows = 1 << 24
	// maxSampleFiles is how many files a month may have before small ones are merged.
	maxSampleFiles = 6
)

// BuildSample brings the user sample of a table in step with it, however small the table is.
func BuildSample(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	return refresher{lake: l, engine: eng, table: table, days: AllDays}.sample(ctx, 0)
}

func (r refresher) sampleIfLarge(ctx context.Context) error {
	return r.sample(ctx, schema.MinSampledRows)
}

// sample starts a sample for a table of at least so many rows, and keeps up one that has been started.
func (r refresher) sample(ctx context.Context, minRows int64) error {
	source, states, err := r.find(ctx, sampled)
	if err != nil || source == nil || source.Def.Roles.User == "" || states[sampled] == nil && source.Rows() < minRows {
		return err
	}
	return r.follow(ctx, source, sampleCalendar(source).byMonth(source.Files),
		func(u Update) error { return sampleMonthRows(ctx, r.lake, r.engine, source, u) }, follower{sampleTarget(source), states[sampled]})
}

// sampleMonthRows makes the files of an update, and commits it.
func sampleMonthRows(ctx context.Context, l *lake.Lake, eng *engine.Engine, source *lake.Table, u Update) error {
	target := sampleTarget(source)
	for files := range chunks(u.Read, sampledRows) {
		f, err := writeSample(ctx, l, eng, source, target, u.Partition, files)
		if err != nil {
			l.Discard(u.Files...)
			return err
		}
		if f != nil {
			u.Files = append(u.Files, f)
		}
	}
	state, err := target.Commit(ctx, l, source, []Update{u})
	if err == nil {
		_, err = compactMonth(ctx, l, state, u.Partition, maxSampleFiles, func(state *lake.Table, files []*lake.File) (*lake.File, error) {
			return state.Rewrite(ctx, eng, state.Def, files, "")
		})
	}
	return err
}

// chunks yields stretches of files that have up to so many rows, or are one file.
func chunks(files []*lake.File, limit int64) iter.Seq[[]*lake.File] {
	return func(yield func([]*lake.File) bool) {
		for len(files) > 0 {
			n := 1
			for rows := files[0].Rows; n < len(files) && rows+files[n].Rows <= limit; n++ {
				rows += files[n].Rows
			}
			if !yield(files[:n]) {
				return
			}
			files = files[n:]
		}
	}
}

// writeSample gives nil if no user of these files is in the sample. The engine cannot hash as sketches do, so it lists
// the users and is told which of them to take. That way only their rows leave it.
func writeSample(ctx context.Context, l *lake.Lake, eng *engine.Engine, source *lake.Table, target Target, month int32, files []*lake.File) (*lake.File, error) {
	userAt := source.Def.Index(source.Def.Roles.User)
	user := engine.Ident(source.Def.Roles.User)
	var chosen []string
	query := fmt.Sprintf("SELECT DISTINCT %s FROM (%s) WHERE %[1]s <> ''", user, source.Relation(files, lake.RelationOptions{Columns: source.ColumnsIn(user)}))
	err := eng.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		var id sql.RawBytes
		for rows.Next() {
			if err := rows.Scan(&id); err != nil {
				return err
			}
			if sketch.Hash(id) < SampleTheta {
				chosen = append(chosen, string(id))
			}
		}
		return nil
	})
	if err != nil || len(chosen) == 0 {
		return nil, err
	}
	w, err := l.NewFile(target.Name, target.Def, month, lake.Origin{})
	if err != nil {
		return nil, err
	}
	query = source.SelectSorted(target.Def, files, fmt.Sprintf(`%s IN (SELECT unnest(from_json(%s, '["VARCHAR"]')))`, user, engine.Literal(jsonText(chosen))))
	err = eng.WithSession(ctx, "", func(s *engine.Session) error {
		return lake.SelectBatches(ctx, s, query, columnar.NewBatch(target.Def.Columns), func(batch *columnar.Batch) error {
			users, hashes := &batch.Vectors[userAt], &batch.Vectors[len(batch.Vectors)-1]
			for row, code := range users.Codes {
				hashes.SetNumber(row, int64(sketch.Hash(users.Texts.At(code))))
			}
			return w.Write(batch)
		})
	})
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}
