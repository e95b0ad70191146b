package output

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
)

// Saved describes a result that went to a file.
type Saved struct {
	File string `json:"file"`
	Rows int64  `json:"rows"`
	// GuardedCells counts the texts that were changed, so that a spreadsheet does not run them.
	GuardedCells int64 `json:"guarded_cells"`
	query.Summary
}

const parquet Format = "parquet"

var extensions = map[string]Format{".csv": CSV, ".jsonl": JSONLines, ".ndjson": JSONLines, ".json": JSONLines, ".parquet": parquet}

// Save answers a query into a file, in the format of its extension. A query that fails leaves an older file as it was.
// Unless raw is set, no text in CSV is a formula.
func Save(ctx context.Context, l *lake.Lake, e *engine.Engine, request query.Request, path string, raw bool) (Saved, error) {
	format, ok := extensions[strings.ToLower(filepath.Ext(path))]
	if !ok {
		return Saved{}, fmt.Errorf("cannot tell the format of %s: end its name in .csv, .jsonl or .parquet", path)
	}
	// DuckDB would take a relative path that starts with ~ or a scheme for another place.
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Saved{}, err
	}
	draft, err := os.Create(filepath.Join(dir, ".tarn-"+rand.Text()))
	if err != nil {
		return Saved{}, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	file := &fileSink{saved: Saved{File: path}}
	if format == parquet {
		file.saved.Rows, file.saved.Summary, err = query.WriteParquet(ctx, l, e, request, draft.Name())
	} else if file.Sink, err = New(format, draft, io.Discard); err == nil {
		guard := &FormulaGuard{Sink: file.Sink}
		if format == CSV && !raw {
			file.Sink = guard
		}
		err = query.Run(ctx, l, e, request, file)
		file.saved.GuardedCells = guard.Cells
	}
	if err != nil {
		return Saved{}, err
	}
	if err := draft.Sync(); err != nil {
		return Saved{}, fmt.Errorf("write %s: %w", path, err)
	}
	return file.saved, os.Rename(draft.Name(), path)
}

// fileSink notes what passes through it.
type fileSink struct {
	query.Sink
	saved Saved
}

func (s *fileSink) Row(cells []engine.Cell) error {
	s.saved.Rows++
	return s.Sink.Row(cells)
}

func (s *fileSink) End(summary query.Summary) error {
	s.saved.Summary = summary
	return s.Sink.End(summary)
}
