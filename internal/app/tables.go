package app

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// TableSummary is the size of a table.
type TableSummary struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// FirstDay and LastDay are the first and last partition that have rows.
	FirstDay string `json:"first_day,omitempty"`
	LastDay  string `json:"last_day,omitempty"`
}

// TableDetails is all that there is to say about a table.
type TableDetails struct {
	TableSummary
	// DeletedRows are still in the files, until compaction folds their deletes in.
	DeletedRows      int64           `json:"deleted_rows"`
	MetadataLocation string          `json:"metadata_location"`
	Roles            schema.Roles    `json:"roles"`
	Timezone         string          `json:"timezone"`
	Partition        []string        `json:"partition"`
	Sort             []string        `json:"sort"`
	Indexed          []string        `json:"indexed"`
	Columns          []schema.Column `json:"columns"`
	Retain           string          `json:"retain,omitempty"`
	// FilesToRewrite are those of an earlier layout.
	FilesToRewrite int `json:"files_to_rewrite"`
}

func summarize(t *lake.Table) TableSummary {
	s := TableSummary{Table: t.Name, Rows: t.Rows(), Files: len(t.Files), Bytes: t.Bytes()}
	if grain := t.Def.Partition; grain != schema.Unpartitioned && len(t.Files) > 0 {
		s.FirstDay, s.LastDay = grain.Label(t.Files[0].Partition), grain.Label(t.Files[len(t.Files)-1].Partition)
	}
	return s
}

// Tables lists the tables, their rejects, links and kept sketches, and with all also those that Tarn derives.
func (a *App) Tables(ctx context.Context, all bool) ([]TableSummary, error) {
	names, err := a.lake.Tables(ctx)
	if err != nil {
		return nil, err
	}
	summaries := []TableSummary{}
	for _, name := range slices.DeleteFunc(names, schema.IsProbe) {
		if schema.IsCompanion(name) && !all && !strings.HasSuffix(name, schema.RejectsSuffix) && !strings.HasSuffix(name, schema.KeptSketchesSuffix) && !strings.HasSuffix(name, schema.IdentitiesSuffix) {
			continue
		}
		if t, err := a.lake.Find(ctx, name); err != nil {
			return nil, err
		} else if t != nil {
			summaries = append(summaries, summarize(t))
		}
	}
	return summaries, nil
}

// Table describes one table.
func (a *App) Table(ctx context.Context, name string) (TableDetails, error) {
	t, err := a.lake.Table(ctx, name)
	if err != nil {
		return TableDetails{}, err
	}
	return TableDetails{
		TableSummary: summarize(t), MetadataLocation: t.MetadataLocation(), Roles: t.Def.Roles, Timezone: cmp.Or(t.Def.Timezone, "UTC"),
		Retain: t.Def.Declared.Retain(), FilesToRewrite: len(t.Misplaced()), DeletedRows: t.DeletedRows(),
		Partition: schema.FieldNames(t.Def.PartitionFields()), Sort: append([]string{}, t.Def.Sort...), Indexed: append([]string{}, t.Def.Indexed...), Columns: t.Def.Columns,
	}, nil
}

// History lists a table's commits, newest first.
func (a *App) History(ctx context.Context, name string) ([]lake.Snapshot, error) {
	t, err := a.lake.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.History(), nil
}

// Doomed lists what Drop would destroy: a table and its companions. A damaged table is listed without its size.
func (a *App) Doomed(ctx context.Context, name string) ([]TableSummary, error) {
	names, err := a.lake.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var doomed []TableSummary
	for _, candidate := range slices.Backward(names) { // companions first, so that a drop that was cut short can be repeated
		if owner, _ := schema.Owner(candidate); strings.EqualFold(candidate, name) || strings.EqualFold(owner, name) {
			summary := TableSummary{Table: candidate}
			if t, _ := a.lake.Find(ctx, candidate); t != nil {
				summary = summarize(t)
			}
			doomed = append(doomed, summary)
		}
	}
	if len(doomed) == 0 {
		_, err = a.lake.Table(ctx, name)
	}
	return doomed, err
}

// Drop destroys the tables that Doomed gave, for good.
func (a *App) Drop(ctx context.Context, doomed []TableSummary) error {
	for _, t := range doomed {
		if err := a.lake.Drop(ctx, t.Table); err != nil {
			return err
		}
	}
	return query.ForgetResults(a.lake)
}

// TablesIn lists the tables that a scope shows. Their sizes are of all apps.
func (a *App) TablesIn(ctx context.Context, scope query.Scope, all bool) ([]TableSummary, error) {
	tables, err := a.Tables(ctx, all)
	return slices.DeleteFunc(tables, func(t TableSummary) bool { return !scope.Shows(t.Table) }), err
}

// TableIn describes a table that a scope shows.
func (a *App) TableIn(ctx context.Context, scope query.Scope, name string) (TableDetails, error) {
	if _, err := scope.Open(ctx, a.lake, name); err != nil {
		return TableDetails{}, err
	}
	return a.Table(ctx, name)
}

// HistoryIn lists the commits of a table that a scope shows.
func (a *App) HistoryIn(ctx context.Context, scope query.Scope, name string) ([]lake.Snapshot, error) {
	t, err := scope.Open(ctx, a.lake, name)
	if err != nil {
		return nil, err
	}
	return t.History(), nil
}
