package lake

import (
	"encoding/binary"
	"slices"
	"time"

	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// lastCommitBefore is a commit up to which the table has only rows that were received before a time, or 0.
func (t *Table) lastCommitBefore(since time.Time) int64 {
	at := t.Def.Index(wrangle.ReceivedColumn)
	if since.IsZero() || at < 0 || t.Def.Columns[at].Type != schema.Timestamp {
		return 0
	}
	last := t.Sequence()
	for _, f := range t.Files {
		s := f.Stats(t.Def.Columns[at].ID)
		if s.Nulls > 0 || len(s.High) != 8 || int64(binary.LittleEndian.Uint64(s.High)) >= since.UnixMicro() {
			last = min(last, f.Origin().First-1)
		}
	}
	return max(last, 0)
}

// planSearch picks the runs for a search, and lists the files that they lack, which are those of the commits after through.
//
// Where the rows from before since do not count, an index that lacks some of them starts after them. So a node that
// joins reads the ids of a few days, and not those of all time.
func (t *Table) planSearch(all []idRun, since time.Time) (runs []idRun, through int64, missing []*File) {
	from := func(start int64) {
		runs, _ = chainAfter(all, start)
		if through = start; len(runs) > 0 {
			through = runs[len(runs)-1].last
		}
		missing = slices.DeleteFunc(slices.Clone(t.Files), func(f *File) bool { return f.indexedBy(through) })
	}
	if from(0); len(missing) > 0 {
		if old := t.lastCommitBefore(since); slices.ContainsFunc(missing, func(f *File) bool { return f.indexedBy(old) }) {
			from(old)
		}
	}
	return runs, through, missing
}
