package query

import (
	"context"
	"slices"
	"strings"
	"sync"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// plan is what one query reads.
type plan struct {
	request   Request
	lake      *lake.Lake
	text      string
	scope     *Scope
	audiences Audiences
	parsed    *statement
	// reads has one entry for each table, however often the query names it.
	reads []*read
	// tables says which of the query's names are tables of the lake.
	tables map[*ast.Table]*read
	// listsTables is set if the query asks DuckDB's catalog which tables there are.
	listsTables bool
	use         columnUse
	// audienceTables are the quoted names of the tables that hold the query's audiences.
	audienceTables []string
	// momentBounds is like the statement's bounds, for the constants that depend on now().
	momentBounds sync.Map
	// reused is the earlier result that answered, if any did.
	reused  *keptResult
	rollups []string
	// summarized says where rollups stand in for tables.
	summarized rollup.Plan
	// begun is set once a sink has taken a part of the result.
	begun bool
}

// read is one table, and the files that any mention of it needs.
type read struct {
	table    *lake.Table
	mentions []mention
	filter   lake.Filter // nil keeps all files
	files    []*lake.File
	// within is the filter with the scope's, and firstRows is set if the query wants no more than those.
	within    lake.Filter
	firstRows int64
	// unmatched is set if only the rows that an attribution leaves unmatched are read.
	unmatched *unmatched
}

// choose checks the query, and finds the files that it needs.
func (p *plan) choose(ctx context.Context, s *engine.Session) (err error) {
	if p.parsed, err = parse(ctx, s, p.text); err != nil {
		return err
	}
	if err := guard(p.parsed.Root); err != nil {
		return err
	}
	if err := p.scope.guard(p.parsed.Root); err != nil {
		return err
	}
	if err := p.findTables(ctx); err != nil {
		return err
	}
	if err := p.defineAudiences(ctx, s); err != nil {
		return err
	}
	p.use = p.columnUse()
	return p.prune(ctx, s)
}

// prepare makes the session ready for the query, and returns the text to run.
func (p *plan) prepare(ctx context.Context, s *engine.Session) (text string, err error) {
	if text, err = p.useRollups(ctx, s); err != nil {
		return "", err
	}
	all := p.reads
	p.reads = p.viewed()
	err = p.defineViews(ctx, s, p.use)
	if p.reads = all; err != nil {
		return "", err
	}
	if p.use.words[schema.SourceColumn] {
		return p.hideSource(ctx, s)
	}
	return text, nil
}

func (p *plan) readOf(name string) *read {
	if i := slices.IndexFunc(p.reads, func(r *read) bool { return r.table.Name == ast.Fold(name) }); i >= 0 {
		return p.reads[i]
	}
	return nil
}

func (p *plan) summary(explain bool) (summary Summary) {
	if names := strings.Join(p.rollups, ","); names != "" {
		summary.Stats.Rollup = &names
	}
	if summary.Needs = p.summarized.Uses; p.scope.app() != "" {
		return summary // which files a filter leaves would tell of other apps' values
	}
	if summary.Notes = p.misfitNotes(); explain {
		summary.Explain = []TableRead{}
	}
	for _, r := range p.reads {
		files, _ := p.served(r)
		summary.Stats.FilesRead += len(files)
		summary.Stats.FilesTotal += len(r.table.Files)
		if explain {
			summary.Explain = append(summary.Explain, r.explain(files, p.summarized.Verdicts[r.table.Name]))
		}
	}
	return summary
}

func (r *read) explain(files []*lake.File, verdicts []rollup.Verdict) TableRead {
	explained := TableRead{Table: r.table.Name, Files: []string{}, FilesTotal: len(r.table.Files), Rollups: verdicts}
	if r.filter != nil {
		explained.Filter = r.filter.String()
	}
	for _, f := range files {
		explained.Files = append(explained.Files, f.Name)
	}
	return explained
}
