package rollup

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// reading is how the rows of some source files are had from a rollup. Each is in just one of its three parts.
type reading struct {
	rollup *stored
	// files are the rollup's own, less their rows in gaps. They may also stand for rows of other source files.
	files []*lake.File
	gaps  []derive.Span
	// edges are covered files whose rows in gaps are scanned, and uncovered files are scanned whole.
	edges, uncovered []*lake.File
	// summarized estimates the rollup's rows that are read.
	summarized int64
	// kept is the percentage of those that meet the query's filter. It is nil unless a sample was taken.
	kept *int64
}

// splitter lists the buckets that a query would tell rows apart in, among those of rows within a span.
type splitter func(b buckets, rows derive.Span) []derive.Span

// read plans for some of the source's files, in their order. The splitter may be nil.
func (r *stored) read(files []*lake.File, split splitter) *reading {
	rd := &reading{rollup: r}
	for month, files := range byMonth(r.source, files) {
		rd.addMonth(month, files, split)
	}
	return rd
}

func (rd *reading) addMonth(month int32, files []*lake.File, split splitter) {
	r := rd.rollup
	covered, gaps := r.covered(month)
	if split != nil && len(covered) > 0 {
		gaps = append(gaps, split(r.Buckets, r.timesOf(covered))...)
	}
	gaps = joined(gaps)
	var spared, all int64
	for f := range covered.files(r.source) {
		all += f.Rows
	}
	var edges []*lake.File
	for _, f := range files {
		switch {
		case !covered.has(f):
			rd.uncovered = append(rd.uncovered, f)
		case len(gaps) > 0 && overlaps(gaps, timesIn(r.source, f)):
			edges = append(edges, f)
		default:
			spared += f.Rows
		}
	}
	// Without a file to spare, the rollup helps only if the gaps are a small part of the files.
	if spared == 0 && !slices.ContainsFunc(edges, func(f *lake.File) bool { return share(gaps, timesIn(r.source, f)) < 0.5 }) {
		rd.uncovered = append(rd.uncovered, edges...)
		return
	}
	own := r.state.Partitions(month, month)
	rd.files, rd.edges, rd.gaps = append(rd.files, own...), append(rd.edges, edges...), append(rd.gaps, gaps...)
	for _, f := range own {
		// Files are sorted by time, so a range skips whole row groups.
		rd.summarized += min(f.Rows, rowGroup+int64(float64(f.Rows)*float64(spared+lake.LiveRows(edges))/float64(all)))
	}
}

// cover has the watermark of each source partition whose rows up to it a month of the rollup holds.
type cover map[int32]int64

func (c cover) has(f *lake.File) bool {
	watermark, ok := c[f.Partition]
	// No file has rows of a later commit than its own.
	return ok && (f.Sequence <= watermark && len(f.Deletes) == 0 || lake.OriginOf(f).Last <= watermark)
}

func (c cover) files(source *lake.Table) iter.Seq[*lake.File] {
	return func(yield func(*lake.File) bool) {
		for partition := range c {
			for _, f := range source.Partitions(partition, partition) {
				if c.has(f) && !yield(f) {
					return
				}
			}
		}
	}
}

// covered also gives the times for which the month holds stale rows.
func (r *stored) covered(month int32) (c cover, stale []derive.Span) {
	c = cover{}
	coverage, grain := r.target.Coverage(r.state, month), r.source.Def.Partition
	for partition, watermark := range coverage {
		if _, valid := coverage.Check(r.source, partition); valid {
			c[partition] = watermark.Sequence
		} else if grain == schema.Daily && r.Buckets.Grain != Month {
			stale = append(stale, spanOf(grain, partition))
		} else {
			return nil, []derive.Span{derive.Always}
		}
	}
	return c, stale
}

const (
	rowGroup = 122_880
	// fileCost is how many rows can be read in the time that it takes to open a file.
	fileCost = 5000
	// filterCost is the part of a row's cost that goes into finding that it is not wanted.
	filterCost = 0.3
)

func scanCost(files []*lake.File) int64 { return lake.LiveRows(files) + fileCost*int64(len(files)) }

// cost is in rows.
func (rd *reading) cost() int64 {
	cost := rd.summarized + fileCost*int64(len(rd.files)+len(rd.edges)) + scanCost(rd.uncovered)
	if rd.kept != nil {
		cost -= int64(float64(rd.summarized*(100-*rd.kept)/100) * (1 - filterCost))
	}
	for _, f := range rd.edges {
		cost += int64(float64(f.LiveRows()) * max(filterCost, share(rd.gaps, timesIn(rd.rollup.source, f))))
	}
	return cost
}

// byMonth yields the files of a table, which are in order, under the partitions of its rollups.
func byMonth(source *lake.Table, files []*lake.File) iter.Seq2[int32, []*lake.File] {
	monthOf := func(f *lake.File) int32 {
		return schema.Monthly.Of(source.Def.Partition.Start(f.Partition).UnixMicro())
	}
	return func(yield func(int32, []*lake.File) bool) {
		for len(files) > 0 {
			month, n := monthOf(files[0]), 1
			for n < len(files) && monthOf(files[n]) == month {
				n++
			}
			if !yield(month, files[:n:n]) {
				return
			}
			files = files[n:]
		}
	}
}

// timesIn holds the times of a file's rows. It is empty if they are all null.
func timesIn(table *lake.Table, f *lake.File) derive.Span {
	first, last, ok := f.Times(table.Def.Columns[table.Def.Index(table.Def.Roles.Time)].ID)
	if !ok {
		return derive.Span{Start: math.MaxInt64, End: math.MinInt64}
	}
	return derive.Span{Start: first, End: last + 1}
}

func (r *stored) timesOf(c cover) derive.Span {
	all := derive.Span{Start: math.MaxInt64, End: math.MinInt64}
	for f := range c.files(r.source) {
		own := timesIn(r.source, f)
		all.Start, all.End = min(all.Start, own.Start), max(all.End, own.End)
	}
	return all
}

// joined sorts spans, and makes one of those that touch.
func joined(spans []derive.Span) (result []derive.Span) {
	slices.SortFunc(spans, func(a, b derive.Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		if last := len(result) - 1; last >= 0 && s.Start <= result[last].End {
			result[last].End = max(result[last].End, s.End)
		} else {
			result = append(result, s)
		}
	}
	return result
}

func overlaps(spans []derive.Span, s derive.Span) bool { return share(spans, s) > 0 }

// share is the part of s that lies in spans, which do not overlap each other.
func share(spans []derive.Span, s derive.Span) (part float64) {
	for _, span := range spans {
		if start, end := max(s.Start, span.Start), min(s.End, span.End); start < end {
			part += float64(end-start) / float64(s.End-s.Start)
		}
	}
	return part
}
