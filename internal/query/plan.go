package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// plan is what one query reads.
type plan struct {
	lake   *lake.Lake
	text   string
	parsed engine.Parsed
	// reads has one entry for each table, however often the query names it.
	reads []*read
	// tables says which of the query's names are tables of the lake.
	tables map[*ast.Table]*read
	// listsTables is set if the query asks DuckDB's catalog which tables there are.
	listsTables bool
}

// read is one table, and the files that any mention of it needs.
type read struct {
	table    *lake.Table
	mentions []mention
	filter   lake.Filter // nil keeps all files
	files    []*lake.File
}

// prepare makes the session ready for the query, and returns the text to run.
func (p *plan) prepare(ctx context.Context, s *engine.Session) (text string, err error) {
	if p.parsed, err = s.Parse(ctx, p.text); err != nil {
		return "", err
	}
	if err := guard(p.parsed.Root); err != nil {
		return "", err
	}
	if err := p.findTables(ctx); err != nil {
		return "", err
	}
	if err := p.prune(ctx, s); err != nil {
		return "", err
	}
	withSource := p.namesSource()
	if err := p.defineViews(ctx, s, withSource); err != nil {
		return "", err
	}
	if withSource {
		return p.hideSource(ctx, s)
	}
	return p.text, nil
}

func (p *plan) readOf(name string) *read {
	if i := slices.IndexFunc(p.reads, func(r *read) bool { return r.table.Name == ast.Fold(name) }); i >= 0 {
		return p.reads[i]
	}
	return nil
}

func (p *plan) defineViews(ctx context.Context, s *engine.Session, withSource bool) error {
	var views []string
	for _, r := range p.reads {
		views = append(views, view(r.table, r.files, withSource))
	}
	if p.listsTables {
		names, err := p.lake.Tables(ctx)
		if err != nil {
			return err
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return p.readOf(name) != nil }) {
			table, err := p.lake.Table(ctx, name)
			if err != nil {
				return err
			}
			views = append(views, view(table, nil, withSource))
		}
	}
	if len(views) == 0 {
		return nil
	}
	return s.Exec(ctx, strings.Join(views, "; "))
}

// view puts _source last or leaves it out, so that the other columns have the same positions either way.
func view(table *lake.Table, files []*lake.File, withSource bool) string {
	shown := *table
	shown.Def = table.Def.Clone()
	if i := table.Def.Index(schema.SourceColumn); i >= 0 {
		shown.Def.Columns = slices.Delete(shown.Def.Columns, i, i+1)
		if withSource {
			shown.Def.Columns = append(shown.Def.Columns, table.Def.Columns[i])
		}
	}
	return fmt.Sprintf("CREATE TEMP VIEW %s AS %s", engine.Ident(table.Name), shown.Relation(files, lake.RelationOptions{}))
}

func (p *plan) summary(explain bool) (summary Summary) {
	if explain {
		summary.Explain = []TableRead{}
	}
	for _, r := range p.reads {
		summary.Stats.FilesRead += len(r.files)
		summary.Stats.FilesTotal += len(r.table.Files)
		if explain {
			summary.Explain = append(summary.Explain, r.explain())
		}
	}
	return summary
}

func (r *read) explain() TableRead {
	explained := TableRead{Table: r.table.Name, Files: []string{}, FilesTotal: len(r.table.Files)}
	if r.filter != nil {
		explained.Filter = r.filter.String()
	}
	for _, f := range r.files {
		explained.Files = append(explained.Files, f.Name)
	}
	return explained
}
