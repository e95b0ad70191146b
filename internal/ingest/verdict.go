package ingest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
	"tarn/internal/wrangle"
)

// judge evaluates the rules for a batch, which it hands to the engine as a scratch file.
func (r *rules) judge(ctx context.Context) func(*columnar.Batch) (wrangle.Verdict, error) {
	return func(batch *columnar.Batch) (wrangle.Verdict, error) {
		out, err := os.CreateTemp(r.lake.ScratchDir(), "rules-*.parquet")
		if err != nil {
			return wrangle.Verdict{}, err
		}
		defer os.Remove(out.Name())
		inputs := &columnar.Batch{Rows: batch.Rows}
		for _, c := range r.inputs {
			inputs.Vectors = append(inputs.Vectors, batch.Vectors[r.def.Index(c.Name)])
		}
		writer := columnar.NewWriter(out, &schema.Table{Columns: r.inputs})
		failure := writer.Write(inputs)
		summary, err := writer.Close()
		if err := errors.Join(failure, err, out.Close()); err != nil {
			return wrangle.Verdict{}, err
		}
		h := r.newHearing(&lake.File{Name: path.Join(storage.ScratchDir, filepath.Base(out.Name())), Bytes: summary.Bytes})
		err = r.engine.WithSession(ctx, r.def.Timezone, func(s *engine.Session) error { return h.hold(ctx, s, batch.Rows) })
		return h.Verdict, err
	}
}

// hearing collects the verdict on one batch, row by row.
type hearing struct {
	wrangle.Verdict
	*rules
	file *lake.File
	// columns are the derived ones and then the reason. derived holds the former for the rows that pass.
	columns []schema.Column
	derived *columnar.Batch
	next    int
}

func (r *rules) newHearing(file *lake.File) *hearing {
	h := &hearing{rules: r, file: file, Verdict: wrangle.Verdict{Reasons: map[int]string{}, Derived: map[int]*columnar.Vector{}}}
	for _, d := range r.def.Declared.Derive {
		h.columns = append(h.columns, r.def.Columns[r.def.Index(d.Column)])
	}
	h.derived = columnar.NewBatch(h.columns)
	for i, c := range h.columns {
		h.derived.Vectors[i].Texts.Exact = slices.Contains(r.def.Indexed, c.Name)
		h.Derived[r.def.Index(c.Name)] = &h.derived.Vectors[i]
	}
	h.columns = append(h.columns, schema.Column{Name: "tarn:reason", Type: schema.Text})
	return h
}

// hold asks about all rows at once. After an error it asks about fewer, until it has the one row that raises it.
func (h *hearing) hold(ctx context.Context, s *engine.Session, rows int) error {
	var list []string
	for _, c := range h.columns {
		if list = append(list, engine.Ident(c.Name)); !c.Type.Fixed() {
			list[len(list)-1] += "::VARCHAR"
		}
	}
	for span := rows; h.next < rows; {
		span = min(span, rows-h.next)
		end := h.next + span
		where := fmt.Sprintf("%s >= %d AND %[1]s < %[3]d", positionColumn, h.next, end)
		query := h.query(strings.Join(list, ", "), []*lake.File{h.file}, where) + " ORDER BY " + positionColumn
		err := lake.SelectBatches(ctx, s, query, columnar.NewBatch(h.columns), h.take)
		switch {
		case err == nil && h.next != end:
			return fmt.Errorf("the rules of %s do not give one result for each row", h.table)
		case err == nil:
			span *= 2
		case !isRuleError(err):
			return err
		case span > 1:
			span /= 2
		default:
			h.Reasons[h.next] = "a rule raises an error for this row: " + firstLine(err)
			h.next++
		}
	}
	return nil
}

func (h *hearing) take(batch *columnar.Batch) error {
	last, taken := len(h.columns)-1, make([]int, len(h.columns))
	for row := range batch.Rows {
		passes := batch.Vectors[last].Valid[row] == 0
		if passes {
			h.derived.Grow(1)
		}
		for i := range batch.Vectors {
			v, at := &batch.Vectors[i], taken[i]
			taken[i] += int(v.Valid[row])
			switch {
			case v.Valid[row] == 0:
			case i == last:
				h.Reasons[h.next] = string(v.Texts.At(v.Codes[at]))
			case !passes:
			case v.Type.Fixed():
				h.derived.Vectors[i].SetNumber(h.derived.Rows-1, v.Numbers[at])
			case h.columns[i].Name != h.def.Roles.User || !schema.NoUser(v.Texts.At(v.Codes[at])):
				h.derived.Vectors[i].SetText(h.derived.Rows-1, v.Texts.At(v.Codes[at]))
			}
		}
		h.next++
	}
	return nil
}
