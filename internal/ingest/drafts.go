package ingest

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Planned gives a table as the entries that were planned will leave it, with the files that it has now, or nil.
func (a *Applier) Planned(ctx context.Context, name string) (*lake.Table, error) {
	t, err := a.Lake.Find(ctx, name)
	if planned := a.planned[name]; planned != nil && t != nil {
		return a.Lake.Draft(name, planned.Def, t.Files), nil
	} else if planned != nil {
		return planned, err
	}
	return t, err
}

// Mentions reports whether an expression over a table may read a column.
func Mentions(ctx context.Context, s *engine.Session, table, sql, column string) bool {
	e, _ := inspect(ctx, s, table, sql) // one that cannot run reads nothing
	return slices.ContainsFunc(e.paths, func(path []string) bool { return schema.ColumnName(strings.Join(path, ".")) == column })
}
