package audience

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// minSampledRows is the fewest rows for which the sample is tried. Fewer are scanned in about the time that it takes.
const minSampledRows = 100_000

// findDataSpan holds every event and kept sketch of the table.
func (q *question) findDataSpan() (span derive.Span, ok bool) {
	span = derive.Span{Start: derive.Always.End, End: derive.Always.Start}
	if q.table.Def.Roles.Time == "" {
		return span, false
	}
	spans, files := q.sketches.Rowless(derive.Always), q.table.Files
	if len(files) > 0 {
		first, last := files[0].Partition, files[len(files)-1].Partition
		files = slices.Concat(q.table.Partitions(first, first), q.table.Partitions(last, last))
	}
	for _, f := range files {
		if first, last, ok := f.Times(columnOf(q.table, q.table.Def.Roles.Time).ID); ok {
			spans = append(spans, derive.Span{Start: first, End: last + 1})
		}
	}
	for _, s := range spans {
		span = derive.Span{Start: min(span.Start, s.Start), End: max(span.End, s.End)}
	}
	return span, len(spans) > 0
}

func (q *question) hasData(span derive.Span) bool {
	return len((&leaf{table: q.table, span: span}).files()) > 0 || len(q.sketches.Rowless(span)) > 0
}

// checkRows refuses criteria of days whose events are gone.
func (q *question) checkRows(leaves []*leaf) error {
	for _, l := range leaves {
		for _, e := range l.reads() {
			if err := q.sketches.NeedRows(e.span); err != nil {
				return fmt.Errorf("this needs the events themselves, but %w", err)
			}
		}
	}
	return nil
}

func only(files []*lake.File, wanted map[*lake.File]bool) []*lake.File {
	return slices.DeleteFunc(slices.Clone(files), func(f *lake.File) bool { return !wanted[f] })
}

// worthSampling reports whether the sample spares most of a long scan.
func (q *question) worthSampling(l *leaf) bool {
	var all, spared int64
	for _, e := range l.reads() {
		files := e.files()
		all += lake.LiveRows(files)
		if sample, ok := q.sketches.Sample(e.span); ok {
			spared += lake.LiveRows(files) - lake.LiveRows(only(files, sample.Uncovered))
		}
	}
	return spared >= minSampledRows && 2*spared > all
}

// sampleRows has all events of the sampled users, and of others those that the sample does not cover.
func (q *question) sampleRows(l *leaf, columns []schema.Column) string {
	sample, ok := q.sketches.Sample(l.span)
	if !ok {
		return allRows.of(l, columns)
	}
	return fmt.Sprintf("SELECT * EXCLUDE (%s) FROM (%s) UNION ALL %s", engine.Ident(derive.HashColumn.Name), sample.Relation(l.filter(), columns),
		l.table.Relation(only(l.files(), sample.Uncovered), lake.RelationOptions{Columns: columns}))
}

// noteUse tells upkeep of the attributes whose sketches would have spared a scan.
func (q *question) noteUse(ctx context.Context) {
	for _, l := range q.root.leaves() {
		if selection, ok := l.selection(q.sketches); !ok && selection.Values != nil {
			q.sketches.NoteUse(ctx, l.attrs[0].column)
		}
	}
}
