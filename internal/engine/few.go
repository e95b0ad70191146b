package engine

import (
	"context"
	"slices"
	"strconv"
)

// fewRows is low enough for DuckDB to apply it as a LIMIT on all its threads.
const fewRows = 5000

// Filtered is Relay for a SELECT that has no LIMIT, and may well give only a few rows. Those are found on all threads and
// with less planning. If there are more, the query starts anew, so it should not sort or group.
func (s *Session) Filtered(ctx context.Context, query string, sink RowSink) error {
	bare, err := s.bare(ctx, query)
	if err != nil {
		return err
	}
	var held heldResult
	if err := s.Stream(ctx, bare+"\nLIMIT "+strconv.Itoa(fewRows+1), &held); err != nil && ctx.Err() != nil {
		return err
	} else if err != nil || len(held.rows) > fewRows { // an error should quote the query as it was written
		return s.Relay(ctx, query, sink)
	}
	err = sink.Begin(held.columns)
	for i := 0; i < len(held.rows) && err == nil; i++ {
		err = sink.Row(held.rows[i])
	}
	return err
}

type heldResult struct {
	columns []string
	rows    [][]Cell
}

func (h *heldResult) Begin(columns []string) error {
	h.columns = columns
	return nil
}

func (h *heldResult) Row(cells []Cell) error {
	h.rows = append(h.rows, slices.Clone(cells))
	return nil
}
