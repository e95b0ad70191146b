// History makes a table of many small files, which no load would: history LAKE FILES. It is a program of its own
// because it links DuckDB.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	table         = "history"
	filesPerDay   = 10
	rowsPerFile   = 20
	filesInCommit = 1000
)

var (
	lastDay = time.Date(2025, time.January, 30, 0, 0, 0, 0, time.UTC)
	def     = &schema.Table{
		Columns: []schema.Column{
			{ID: 3, Name: "timestamp", Type: schema.Timestamp}, {ID: 4, Name: "kind", Type: schema.Long},
			{ID: 5, Name: "amount", Type: schema.Long}, {ID: 1, Name: schema.SourceColumn, Type: schema.Text},
		},
		Roles: schema.Roles{Time: "timestamp"}, Partition: schema.Daily,
	}
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: history LAKE FILES")
	}
	count, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = fill(context.Background(), os.Args[1], count)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func fill(ctx context.Context, dir string, count int) (err error) {
	l, err := lake.Create(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	files := make([]*lake.File, count)
	var writers errgroup.Group
	writers.SetLimit(64) // each mostly waits for its fsync
	for i := range files {
		writers.Go(func() (err error) {
			files[i], err = write(l, count-1-i)
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	for some := range slices.Chunk(files, filesInCommit) {
		if _, err := l.Commit(ctx, table, func(*lake.Table) (*lake.Change, error) { return &lake.Change{Def: def, Add: some}, nil }); err != nil {
			return err
		}
	}
	return nil
}

// write counts files from the last, so that all tables end alike.
func write(l *lake.Lake, age int) (*lake.File, error) {
	at := lastDay.AddDate(0, 0, -age/filesPerDay).Add(time.Duration(age%filesPerDay) * time.Hour).UnixMicro()
	w, err := l.NewFile(table, def, def.Partition.Of(at), lake.Origin{})
	if err != nil {
		return nil, err
	}
	batch := columnar.NewBatch(def.Columns)
	for n := range int64(rowsPerFile) {
		row := batch.Grow(1)
		for column, value := range []int64{at + n, n % 3, n + int64(age)} {
			batch.Vectors[column].SetNumber(row, value)
		}
	}
	if err := w.Write(batch); err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}
