package app

import (
	"context"
	"time"

	"tarn/internal/query"
	"tarn/internal/schema"
)

// TableSchema is what a query may name in a table.
type TableSchema struct {
	Table   string
	Roles   schema.Roles
	Columns []schema.Column
}

// Schemas describes the tables that a scope may query. An app's key learns only of those with its rows.
func (n *Node) Schemas(ctx context.Context, scope query.Scope) (schemas []TableSchema, err error) {
	var names []string
	if scope.App != "" {
		names, err = n.Explorer(scope).Tables(ctx)
	} else {
		var tables []TableSummary
		tables, err = n.TablesIn(ctx, scope, false)
		for _, t := range tables {
			names = append(names, t.Table)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		def, err := n.DefinitionIn(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, TableSchema{name, def.Roles, def.Columns})
	}
	return schemas, nil
}

// PartitionSize is one day or month of a table.
type PartitionSize struct {
	Label              string
	Start              time.Time
	Files, Rows, Bytes int64
}

// Partitions lists those that have files, oldest first. A table without a time has none. Rows include deleted ones.
func (a *App) Partitions(ctx context.Context, scope query.Scope, name string) (sizes []PartitionSize, err error) {
	if err := AllApps.Check(scope); err != nil {
		return nil, err
	}
	t, err := scope.Open(ctx, a.lake, name)
	if err != nil || t.Def.Partition == schema.Unpartitioned {
		return nil, err
	}
	for i, f := range t.Files {
		if grain := t.Def.Partition; i == 0 || f.Partition != t.Files[i-1].Partition {
			sizes = append(sizes, PartitionSize{Label: grain.Label(f.Partition), Start: grain.Start(f.Partition)})
		}
		last := &sizes[len(sizes)-1]
		last.Files, last.Rows, last.Bytes = last.Files+1, last.Rows+f.Rows, last.Bytes+f.Bytes
	}
	return sizes, nil
}
