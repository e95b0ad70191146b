package layout

import (
	"context"
	"database/sql"
	"fmt"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// pageRows is one of the engine's row groups.
const pageRows = 122_880

// writePages is WriteSelect for a SELECT of the kept result. It reads a page at a time, since the engine holds all that
// a query gives in memory, where a table can spill.
func writePages(ctx context.Context, l *lake.Lake, s *engine.Session, table string, def *schema.Table, rows string) ([]*lake.File, error) {
	w, batch := l.NewWriter(ctx, table, def, lake.Origin{}), columnar.NewBatch(def.Columns)
	for offset, read := 0, 0; read == offset; offset += pageRows {
		page := fmt.Sprintf("%s LIMIT %d OFFSET %d", rows, pageRows, offset)
		batch.Reset()
		err := s.Query(ctx, lake.Scannable(def, page), func(rows *sql.Rows) error {
			return lake.ReadBatches(rows, batch, func(b *columnar.Batch) error {
				read += b.Rows
				return w.Write(b)
			})
		})
		if err != nil {
			w.Abort()
			return nil, err
		}
	}
	return w.Close()
}
