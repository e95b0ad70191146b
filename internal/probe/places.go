package probe

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/internal/archive"
	"tarn/internal/decode"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// InArchive looks at what an archive gains after some positions, and reads each file once.
func InArchive(a *archive.Archive, after ...decode.Position) Lookup {
	done := map[string]decode.Position{}
	for _, at := range after {
		done[at.Partition] = at
	}
	return func(ctx context.Context, since time.Time) (ids []string, err error) {
		err = a.Since(ctx, since, done, func(e decode.Event) error {
			if e.Table == schema.ProbeTable && e.Reason == "" {
				ids = append(ids, e.ID)
			}
			return nil
		})
		return ids, err
	}
}

// InLake looks in the probe's table, the way that queries do, whenever it has changed.
func InLake(l *lake.Lake, e *engine.Engine) Lookup {
	var seen int64
	return func(ctx context.Context, since time.Time) (ids []string, err error) {
		t, err := l.Find(ctx, schema.ProbeTable)
		if t == nil || t.SnapshotID == seen {
			return nil, err
		}
		query := fmt.Sprintf("SELECT id FROM (%s)", t.Relation(filesSince(t, since), lake.RelationOptions{}))
		if err = e.Query(ctx, engine.Statement{SQL: query}, engine.Into(&ids)); err == nil {
			seen = t.SnapshotID
		}
		return ids, err
	}
}

func filesSince(t *lake.Table, since time.Time) []*lake.File {
	column := t.Def.Columns[t.Def.Index(t.Def.Roles.Time)]
	return t.Prune(lake.Compare{Column: column, Op: lake.GreaterEqual, Value: lake.Value{Int: since.UnixMicro()}})
}

// Forget removes the files of the probe's table in which no probe looks any more.
func Forget(ctx context.Context, l *lake.Lake, now time.Time) error {
	_, err := l.Commit(ctx, schema.ProbeTable, func(t *lake.Table) (*lake.Change, error) {
		if t == nil {
			return nil, nil
		}
		wanted := filesSince(t, now.Add(-Memory))
		old := slices.DeleteFunc(slices.Clone(t.Files), func(f *lake.File) bool { return slices.Contains(wanted, f) })
		if len(old) == 0 {
			return nil, nil
		}
		return &lake.Change{Action: "expire", Remove: old}, nil
	})
	return err
}
