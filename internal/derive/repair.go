package derive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// errDiscarded says that a month of a derived table was damaged, and is now empty until a refresh rebuilds it.
var errDiscarded = errors.New("damaged files were discarded")

// discarded stands in place of such a month's variant.
const discarded = "discarded"

// isDamage tells a failure of a file's content from one of the process or the machine, such as a full disk.
func isDamage(ctx context.Context, err error) bool {
	_, ofSystem := errors.AsType[*fs.PathError](err)
	return err != nil && ctx.Err() == nil && (!ofSystem || errors.Is(err, fs.ErrNotExist))
}

// discardPartition empties the partition of a derived table that has this file, so that it covers nothing.
func discardPartition(ctx context.Context, l *lake.Lake, table string, f *lake.File) error {
	_, err := l.Commit(ctx, table, func(current *lake.Table) (*lake.Change, error) {
		if !isLive(current, f) {
			return nil, nil
		}
		return discarding(current, f.Partition), nil
	})
	return err
}

func discarding(t *lake.Table, partition int32) *lake.Change {
	return &lake.Change{
		Action: "discard", Remove: t.Partitions(partition, partition),
		Properties: map[string]string{coverageProperty(partition): "", variantProperty(partition): discarded},
	}
}

// discardDamaged reads every derived file of the refresher's months. It drops a table whose metadata is damaged.
func (r refresher) discardDamaged(ctx context.Context) error {
	for table, suffix := range companionSuffixes[:kept] {
		state, err := r.lake.Find(ctx, r.table+suffix)
		if isDamage(ctx, err) {
			err = r.lake.Drop(ctx, r.table+suffix)
		}
		if err != nil {
			return err
		} else if state == nil {
			continue
		}
		for _, f := range state.Files {
			if !r.days.touches(f.Partition) && state.Def.Partition != schema.Unpartitioned {
				continue
			}
			if err = r.readWhole(ctx, table, state, f); isDamage(ctx, err) {
				err = discardPartition(ctx, r.lake, state.Name, f)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r refresher) readWhole(ctx context.Context, table int, state *lake.Table, f *lake.File) error {
	files := []*lake.File{f}
	if table == sampled {
		query := fmt.Sprintf("SELECT max(hash(COLUMNS(*))) FROM (%s)", state.Relation(files, lake.RelationOptions{}))
		return r.engine.Exec(ctx, engine.Statement{SQL: query})
	}
	var users sketch.Accumulator
	return eachSketch(ctx, r.lake, files, func(_ key, encoded []byte) error {
		users.Reset(sketch.Entries)
		return users.AddEncoded(encoded)
	})
}
