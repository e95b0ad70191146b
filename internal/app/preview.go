package app

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"tarn/internal/engine"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

// previewBytes is how much of a result a preview reads before it stops the query.
const previewBytes = 8 << 20

// Preview is the start of a result.
type Preview struct {
	Columns []string
	Rows    [][]engine.Cell
	// Total counts the rows. Where Summary is nil the query was stopped, and there are more.
	Total   int
	Summary *query.Summary
}

// Preview answers one SELECT with at most so many of its rows.
func (w *Workers) Preview(ctx context.Context, scope query.Scope, request query.Request, rows int) (*Preview, error) {
	reply, err := w.SQL(ctx, scope, request, Encoding{Format: output.JSON})
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	p, limited := &Preview{}, &io.LimitedReader{R: reply, N: previewBytes}
	if err := p.read(json.NewDecoder(limited), rows); err != nil && limited.N > 0 {
		return nil, err
	}
	return p, nil
}

func (p *Preview) read(in *json.Decoder, rows int) error {
	if _, err := in.Token(); err != nil {
		return err
	}
	summary := map[string]json.RawMessage{}
	for in.More() {
		name, err := in.Token()
		switch name, _ := name.(string); {
		case err != nil:
		case name == "columns":
			err = in.Decode(&p.Columns)
		case name == "rows":
			err = p.readRows(in, rows)
		default:
			var value json.RawMessage
			err = in.Decode(&value)
			summary[name] = value
		}
		if err != nil {
			return err
		}
	}
	if _, err := in.Token(); err != nil {
		return err
	}
	text, err := json.Marshal(summary)
	return errors.Join(err, json.Unmarshal(text, &p.Summary))
}

func (p *Preview) readRows(in *json.Decoder, rows int) error {
	_, err := in.Token()
	for ; err == nil && in.More(); p.Total++ {
		var row []json.RawMessage
		if err := in.Decode(&row); err != nil {
			return err
		}
		if len(p.Rows) < rows {
			p.Rows = append(p.Rows, cellsOfJSON(row))
		}
	}
	if err == nil {
		_, err = in.Token()
	}
	return err
}

// cellsOfJSON takes values that are known to be valid.
func cellsOfJSON(row []json.RawMessage) []engine.Cell {
	cells := make([]engine.Cell, len(row))
	for i, value := range row {
		switch value[0] {
		case 'n':
		case '"':
			cells[i].Kind = engine.Text
			_ = json.Unmarshal(value, &cells[i].Text)
		case 't', 'f', '[', '{':
			cells[i] = engine.Cell{Kind: engine.JSON, Text: string(value)}
		default:
			cells[i] = engine.Cell{Kind: engine.Number, Text: string(value)}
		}
	}
	return cells
}
