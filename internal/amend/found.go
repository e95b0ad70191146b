package amend

import (
	"context"
	"database/sql"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// syncingFiles is how many files of deletes may wait for the disk at once.
const syncingFiles = 16

// Found is some live rows of a table.
type Found struct {
	Rows int64

	files     []*lake.File
	positions [][]int64 // for each file, ascending
}

// Find runs a query that gives rows of these files by lake.FileColumn and lake.PositionColumn.
func Find(ctx context.Context, s *engine.Session, files []*lake.File, query string) (*Found, error) {
	found := &Found{files: files, positions: make([][]int64, len(files))}
	return found, s.Query(ctx, fmt.Sprintf("SELECT %s FROM (%s) ORDER BY 1, 2", address, query), func(rows *sql.Rows) error {
		for ; rows.Next(); found.Rows++ {
			var file, position int64
			if err := rows.Scan(&file, &position); err != nil {
				return err
			}
			earlier := found.positions[file]
			if len(earlier) > 0 && earlier[len(earlier)-1] == position {
				return fmt.Errorf("row %d of %s would be changed twice", position, files[file].Name)
			}
			found.positions[file] = append(earlier, position)
		}
		return nil
	})
}

func (f *Found) touched() (files []*lake.File) {
	for i, positions := range f.positions {
		if len(positions) > 0 {
			files = append(files, f.files[i])
		}
	}
	return files
}

// Read gives a SELECT of these columns of the rows, and of their addresses. Call discard after its last use.
func (f *Found) Read(ctx context.Context, t *lake.Table, columns []schema.Column) (relation string, discard func(), err error) {
	if f.Rows == 0 {
		return t.Relation(nil, lake.RelationOptions{Columns: columns, Positions: true}), func() {}, nil
	}
	return t.Pick(ctx, f.files, f.positions, columns)
}

// Delete adds the rows' removal to a change for the state t.
func (f *Found) Delete(t *lake.Table, change *lake.Change) error {
	var writers errgroup.Group
	writers.SetLimit(syncingFiles)
	parts := make([]lake.Change, len(f.files))
	for i, positions := range f.positions {
		if len(positions) > 0 {
			writers.Go(func() (err error) {
				parts[i], err = t.DeleteAt(f.files[i], positions)
				return err
			})
		}
	}
	err := writers.Wait()
	for _, part := range parts {
		change.Add, change.Remove = append(change.Add, part.Add...), append(change.Remove, part.Remove...)
	}
	return err
}
