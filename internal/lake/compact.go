package lake

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
)

// The actions of commits that change no row.
const (
	CompactAction = "compact"
	SettleAction  = "settle"
)

// ReplaceAction is that of a load which swaps the rows of a file.
const ReplaceAction = "replace"

const (
	// mergeFiles is how many files one merge reads at most.
	mergeFiles = 256
	// In a partition that still gets rows, files wait until there are tierFiles of about one size. A row is then
	// rewritten about once for each factor of tierFiles.
	tierBits, tierFiles = 3, 1 << tierBits
	smallestTierRows    = 1 << 9
	// deletedShare is the part of a file's rows from which its deletes are folded in without waiting.
	deletedShare = 100
	// foldedRows is the size from which that is worth it for a file that would be merged later anyway.
	foldedRows = 1 << 15

	// QuietAfter is how long a partition or a table must have had no new rows to be tidied completely.
	QuietAfter = time.Minute
	// undoWindow is how long the files of a load are left alone, since merging them ends the chance to undo it.
	undoWindow = 24 * time.Hour
)

// Compaction says how thorough a plan is.
type Compaction struct {
	Now time.Time
	// Rows and Bytes bound a merge, and so its time. A file of half that is large enough.
	Rows, Bytes int64
	// Through, if set, asks for all that can be done for the rows up to that commit: no partition is busy, and no load
	// is spared. Later rows are left alone, so that the work ends.
	Through int64
	// Watermarks are the commits of a partition that derived data has come to. A file across one would void that data.
	Watermarks func(partition int32) []int64
}

// PlanCompaction lists sets of files to be written anew: small ones that should become one, and those of an earlier
// layout. Partitions are judged each by itself, so late rows
// in one hold up no other.
func (t *Table) PlanCompaction(c Compaction) (merges [][]*File) {
	var folds [][]*File
	misplaced := t.misplaced()
	spared, recent, replacements := map[int64]bool{}, map[int64]bool{}, map[int64]bool{}
	for _, s := range t.History() {
		spared[s.Sequence] = c.Through == 0 && s.restore != "" && !s.Undone && c.Now.Sub(s.Time) < undoWindow
		replacements[s.Sequence] = spared[s.Sequence] && s.Action == ReplaceAction
		recent[s.Sequence] = c.Through == 0 && c.Now.Sub(s.Time) < QuietAfter
	}
	for rest := t.Files; len(rest) > 0; {
		files := t.Partitions(rest[0].Partition, rest[0].Partition)
		rest = rest[len(files):]
		busy := slices.ContainsFunc(files, func(f *File) bool { return recent[OriginOf(f).Last] })
		watermarks := c.Watermarks(files[0].Partition)
		groups, least := map[mergeGroup][]*File{}, int64(2)
		if busy { // a merge of fewer files is not worth the time that it takes from ingestion
			least = 4
		}
		for _, f := range files {
			side := mergeGroup{side: below(watermarks, OriginOf(f).Last)}
			if t.Def.Split != nil {
				side.tuple = f.tuple.key()
			}
			if busy {
				side.tier = bits.Len64(uint64(f.Rows/smallestTierRows)) / tierBits
			}
			undoable := spared[f.Sequence] || slices.ContainsFunc(f.Deletes, func(d *File) bool { return spared[d.Sequence] })
			worn := amendedRows(f, replacements)*deletedShare >= f.Rows // which slows queries more than an undo is worth
			switch {
			case c.Through > 0 && f.Origin().Last > c.Through:
			case misplaced(f):
				side = mergeGroup{side: side.side, tier: misplacedTier}
				groups[side] = append(groups[side], f)
			case worn && busy && f.Rows >= foldedRows:
				folds = append(folds, []*File{f})
			case undoable && (!worn || busy):
			case f.Rows*least <= c.Rows && f.Bytes*least <= c.Bytes:
				groups[side] = append(groups[side], f)
			case len(f.Deletes) > 0 && (!busy || (f.Rows-f.LiveRows())*deletedShare >= f.Rows):
				folds = append(folds, []*File{f})
			}
		}
		for _, side := range slices.SortedFunc(maps.Keys(groups), mergeGroup.compare) {
			merges = append(merges, c.pack(groups[side], busy, side.tier == misplacedTier)...)
		}
	}
	return append(merges, folds...)
}

// amendedRows counts the rows that a file has lost after its own commit, other than to these.
func amendedRows(f *File, but map[int64]bool) (rows int64) {
	for _, d := range f.Deletes {
		if d.Sequence != f.Sequence && !but[d.Sequence] {
			rows += d.Rows
		}
	}
	return rows
}

// mergeGroup is what files of a partition must have in common to be merged.
type mergeGroup struct {
	side, tier int
	tuple      string
}

const misplacedTier = -1

func (g mergeGroup) compare(other mergeGroup) int {
	return cmp.Or(cmp.Compare(g.side, other.side), cmp.Compare(g.tier, other.tier), cmp.Compare(g.tuple, other.tuple))
}

func below(watermarks []int64, sequence int64) (count int) {
	for _, w := range watermarks {
		if w < sequence {
			count++
		}
	}
	return count
}

// pack cuts files into merges, oldest rows first, and unless all are needed leaves out those that are not worth it.
func (c Compaction) pack(files []*File, busy, all bool) (merges [][]*File) {
	first := make(map[*File]int64, len(files))
	for _, f := range files {
		first[f] = f.Origin().First
	}
	slices.SortStableFunc(files, func(a, b *File) int { return cmp.Compare(first[a], first[b]) })
	for len(files) > 0 {
		var rows, bytes int64
		n := 0
		for ; n == 0 || n < min(len(files), mergeFiles) && rows+files[n].Rows <= c.Rows && bytes+files[n].Bytes <= c.Bytes; n++ {
			rows, bytes = rows+files[n].Rows, bytes+files[n].Bytes
		}
		full := n < len(files)
		if all || full || n >= tierFiles || !busy && (n > 1 || len(files[0].Deletes) > 0) {
			merges = append(merges, files[:n:n])
		}
		files = files[n:]
	}
	return merges
}

// Compact carries out merges that were planned for this state. It passes over those whose files have changed since,
// and returns how many it made.
func (t *Table) Compact(ctx context.Context, merges [][]*File) (int, error) {
	var outputs [][]*File
	for _, files := range merges {
		out, err := t.Merge(ctx, t.Def, files)
		if err != nil {
			t.lake.Discard(slices.Concat(outputs...)...)
			return 0, err
		}
		outputs = append(outputs, out)
	}
	var unused [][]*File
	_, err := t.lake.Commit(ctx, t.Name, func(now *Table) (*Change, error) {
		live := map[string]*File{}
		if now != nil {
			for _, f := range now.Files {
				live[f.Name] = f
			}
		}
		change := &Change{Action: CompactAction}
		unused = nil
		for i, files := range merges {
			if slices.ContainsFunc(files, func(f *File) bool { return live[f.Name] == nil || OriginOf(live[f.Name]) != OriginOf(f) }) {
				unused = append(unused, outputs[i])
			} else {
				change.Add, change.Remove = append(change.Add, outputs[i]...), append(change.Remove, files...)
			}
		}
		if len(change.Remove) == 0 {
			return nil, nil
		}
		return change, nil
	})
	if err != nil {
		return 0, err
	}
	t.lake.Discard(slices.Concat(unused...)...)
	return len(outputs) - len(unused), nil
}

// Quiet reports whether no commit has brought rows for a while.
func (t *Table) Quiet(now time.Time) bool {
	return !slices.ContainsFunc(t.History(), func(s Snapshot) bool {
		return s.Action != CompactAction && s.Action != SettleAction && now.Sub(s.Time) < QuietAfter
	})
}

// Unsettled reports whether the table keeps earlier snapshots that no undo needs.
func (t *Table) Unsettled() bool {
	return slices.ContainsFunc(t.spentSnapshots(), func(id int64) bool { return id != t.SnapshotID })
}

// Settle expires those snapshots and merges the manifests, which leaves the metadata as small as after one load.
func (l *Lake) Settle(ctx context.Context, name string) error {
	_, err := l.Commit(ctx, name, func(t *Table) (*Change, error) {
		if t == nil || !t.Unsettled() {
			return nil, nil
		}
		return &Change{Action: SettleAction}, nil
	})
	return err
}

// spentSnapshots are those before the state that the oldest undoable commit started from: all, if there is no such commit.
func (t *Table) spentSnapshots() (ids []int64) {
	history, kept := t.History(), 0
	var dropped bool
	for i, s := range history {
		// A snapshot from before a retention keeps its rows on disk, so it waits only for a while.
		if dropped = dropped || s.Action == RetainAction; s.restore != "" && !s.Undone && (!dropped || time.Since(s.Time) < undoWindow) {
			kept = i + 2
		}
	}
	for _, s := range history[min(kept, len(history)):] {
		ids = append(ids, s.ID)
	}
	return ids
}

// expired are the snapshots that a commit removes.
func (t *Table) expired(base table.Metadata, change *Change) []int64 {
	if change.Action == SettleAction {
		return t.spentSnapshots()
	}
	return expiredSnapshots(base)
}
