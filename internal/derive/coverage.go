// Package derive keeps derived tables in step with their sources, and says which source rows they do not cover.
//
// A derived table commits, with its rows, a true statement of which source rows went into them. Readers compare that
// with the source as they see it, so no order of commits, crashes and rivals can make an answer stale.
package derive

import (
	"maps"
	"slices"

	"tarn/internal/lake"
)

// Coverage says which source rows one partition of a derived table was made from, by source partition.
// The zero value covers nothing.
type Coverage map[int32]Watermark

// Watermark stands for the files of a source partition up to a commit.
type Watermark struct {
	Sequence int64
	// Mark is the sum of those files' marks. Compaction keeps it; an undo, a replacement or a delete changes it.
	Mark uint64
}

// Check compares the coverage of a partition with the source. If it is valid, the derived rows are exactly those of
// the partition's files but for the fresh ones. If not, they are of no use.
func (c Coverage) Check(source *lake.Table, partition int32) (fresh []*lake.File, valid bool) {
	watermark := c[partition]
	var mark uint64
	for _, f := range source.Partitions(partition, partition) {
		switch origin := lake.OriginOf(f); {
		case origin.Last <= watermark.Sequence:
			mark += origin.Mark
		case origin.First > watermark.Sequence:
			fresh = append(fresh, f)
		default:
			return nil, false
		}
	}
	return fresh, mark == watermark.Mark
}

// Extend is the coverage once the live rows of these files of source are added; some may be covered already. It fails
// where the coverage is invalid, or would pass over a file that was not read.
func (c Coverage) Extend(source *lake.Table, read []*lake.File) (Coverage, bool) {
	byPartition := map[int32][]*lake.File{}
	for _, f := range read {
		byPartition[f.Partition] = append(byPartition[f.Partition], f)
	}
	extended := Coverage{}
	maps.Copy(extended, c)
	for partition, files := range byPartition {
		fresh, valid := c.Check(source, partition)
		if !valid {
			return nil, false
		}
		added := lake.OriginOf(slices.DeleteFunc(fresh, func(f *lake.File) bool { return !slices.Contains(files, f) })...)
		extended[partition] = Watermark{Sequence: max(c[partition].Sequence, added.Last), Mark: c[partition].Mark + added.Mark}
		if _, valid := extended.Check(source, partition); !valid {
			return nil, false
		}
	}
	return extended, true
}

// checkAll is Check for the partitions of these files, and for all that were ever covered.
func (c Coverage) checkAll(source *lake.Table, files []*lake.File) (fresh []*lake.File, valid bool) {
	partitions := slices.Collect(maps.Keys(c))
	for _, f := range files {
		partitions = append(partitions, f.Partition)
	}
	slices.Sort(partitions)
	for _, partition := range slices.Compact(partitions) {
		own, valid := c.Check(source, partition)
		if !valid {
			return nil, false
		}
		fresh = append(fresh, own...)
	}
	return fresh, true
}
