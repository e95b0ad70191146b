package wrangle

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// trial is one file and how to wrangle it.
type trial struct {
	name, content string
	reading       Reading
	roles         schema.Roles
	def           *schema.Table
}

// wrangled holds each value as text. Nulls, and _source, are left out.
type wrangled struct {
	def           *schema.Table
	rows, rejects []map[string]string
	notes         []string
}

func (w wrangled) types() map[string]string {
	types := map[string]string{}
	for _, c := range w.def.Columns[:len(w.def.Columns)-2] {
		types[c.Name] = c.Type.String()
	}
	return types
}

func (w wrangled) column(name string) (values []string) {
	for _, row := range w.rows {
		value, ok := row[name]
		if !ok {
			value = "NULL"
		}
		values = append(values, value)
	}
	return values
}

var lookUp = schema.Roles{Time: NoColumn, User: NoColumn, App: NoColumn, Event: NoColumn}

func (tr trial) must(t testing.TB) wrangled {
	t.Helper()
	out, err := tr.run(t)
	require.NoError(t, err)
	return out
}

func (tr trial) run(t testing.TB) (out wrangled, err error) {
	dir := t.TempDir()
	path := filepath.Join(dir, tr.name)
	require.NoError(t, os.WriteFile(path, []byte(tr.content), 0o600))
	w, err := New(Options{Reading: tr.reading, Def: tr.def, Workers: 1, ScratchDir: dir})
	if err != nil {
		return out, err
	}
	defer w.Close()
	content, err := source.File{Path: path, Stamp: "file"}.Open(new(atomic.Int64))
	if err != nil {
		return out, err
	}
	defer content.Close()
	origin := w.NewOrigin(tr.name, nil)
	reader, worker, chosen := w.Reader(origin, content, 0), w.Worker(), tr.def != nil
	defer reader.Close()
	for chunk, more := new(Chunk), true; more; {
		if more, err = reader.Next(chunk); err != nil {
			return out, err
		}
		if !chosen {
			if err := w.ChooseTime(chunk, tr.roles); err == nil {
				worker, chosen = w.Worker(), true
			} else if !errors.Is(err, ErrNoRecords) {
				return out, err
			}
		}
		if err := worker.Parse(chunk); err != nil {
			return out, err
		}
	}
	if err := w.Finish(); err != nil {
		return out, err
	}
	layout, err := w.Fit(Target{Def: tr.def, LastID: 100, Roles: tr.roles, Exact: func(schema.Column) bool { return true }})
	if err != nil {
		return out, err
	}
	return wrangled{
		def: layout.Def, notes: append(origin.Notes, layout.Notes...),
		rows: convertAll(t, layout, w.Pieces()), rejects: convertAll(t, w.RejectsLayout(), w.RejectedPieces()),
	}, nil
}

func convertAll(t testing.TB, layout *Layout, pieces []Piece) (rows []map[string]string) {
	converter := layout.Converter()
	for _, piece := range pieces {
		require.NoError(t, converter.Convert(piece, func(batch *columnar.Batch) error {
			next := make([]int, len(batch.Vectors))
			for row := range batch.Rows {
				values := map[string]string{}
				for i, c := range layout.Def.Columns {
					if v := &batch.Vectors[i]; v.Valid[row] != 0 && c.Name != schema.SourceColumn {
						values[c.Name] = shown(v, next[i])
						next[i]++
					}
				}
				rows = append(rows, values)
			}
			return nil
		}))
	}
	return rows
}

func shown(v *columnar.Vector, i int) string {
	switch v.Type {
	case schema.Bool:
		return strconv.FormatBool(v.Numbers[i] == 1)
	case schema.Long:
		return strconv.FormatInt(v.Numbers[i], 10)
	case schema.Double:
		return strconv.FormatFloat(math.Float64frombits(uint64(v.Numbers[i])), 'f', -1, 64)
	case schema.Date:
		return schema.Daily.Label(int32(v.Numbers[i]))
	case schema.Timestamp:
		return string(appendText(nil, kindTimestamp, appendWordCell(nil, 0, 0, v.Numbers[i])[cellHeader:]))
	default:
		return string(v.Texts.At(v.Codes[i]))
	}
}
