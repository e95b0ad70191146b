package derive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/sketch"
)

// maxMonthFiles is how many files a month may have. Daily files mostly hold different days, so they cost a reader
// little. Monthly files all hold the same keys.
var maxMonthFiles = [sketchTables]int{daily: 12, monthly: 3}

// maxMergedFiles bounds the memory of one merge.
const maxMergedFiles = 32

// pile picks the files of a month to merge, or none. It leaves a file alone while that outweighs all smaller ones, so
// that small loads do not rewrite a large month again and again.
func pile(files []*lake.File, limit int) (merge, keep []*lake.File) {
	if len(files) <= limit {
		return nil, files
	}
	files = slices.SortedFunc(slices.Values(files), func(a, b *lake.File) int { return cmp.Compare(a.Bytes, b.Bytes) })
	end := 2
	var smaller int64
	for i, f := range files[:min(len(files), maxMergedFiles)] {
		if f.Bytes <= smaller {
			end = i + 1
		}
		smaller += f.Bytes
	}
	return files[:end], files[end:]
}

// merger writes the rows of some files of a table as one.
type merger func(state *lake.Table, files []*lake.File) (*lake.File, error)

func sketchMerger(ctx context.Context, l *lake.Lake) merger {
	return func(state *lake.Table, files []*lake.File) (*lake.File, error) {
		return mergeFiles(ctx, l, state.Name, files)
	}
}

// compactMonth merges the files of a month of a table, which may be nil, if they have piled up.
// The rows stay the same, and so does the coverage.
func compactMonth(ctx context.Context, l *lake.Lake, state *lake.Table, month int32, limit int, merge merger) (*lake.Table, error) {
	for state != nil {
		files, _ := pile(state.Partitions(month, month), limit)
		if files == nil {
			break
		}
		merged, err := merge(state, files)
		if err != nil {
			return nil, err
		}
		overtaken := false
		state, err = l.Commit(ctx, state.Name, func(current *lake.Table) (*lake.Change, error) {
			overtaken = slices.ContainsFunc(files, func(f *lake.File) bool { return !isLive(current, f) })
			if overtaken {
				return nil, nil
			}
			return &lake.Change{Action: "compact", Add: []*lake.File{merged}, Remove: files}, nil
		})
		if err != nil {
			return nil, err
		}
		if overtaken {
			l.Discard(merged)
			break
		}
	}
	return state, nil
}

// mergeFiles writes one file with a row for each key of these files, which are of one month.
func mergeFiles(ctx context.Context, l *lake.Lake, table string, files []*lake.File) (*lake.File, error) {
	var cursors []*cursor
	for _, f := range files {
		file, err := l.Store().Open(f.Name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		groups, err := readGroups(file, f)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", f.Name, err)
		}
		cursors = append(cursors, &cursor{file: file, groups: groups})
	}
	out, err := newSketchWriter(l, table, files[0].Partition)
	if err != nil {
		return nil, err
	}
	merged, err := out.close(mergeRows(ctx, cursors, out))
	if err != nil {
		return nil, fmt.Errorf("merge the files of %s: %w", table, err)
	}
	return merged, nil
}

func mergeRows(ctx context.Context, cursors []*cursor, out *sketchWriter) error {
	var (
		waiting []*cursor // by their rows' keys, descending
		union   sketch.Accumulator
	)
	for least := cursors; ctx.Err() == nil; {
		for _, c := range least {
			if more, err := c.advance(); err != nil {
				return err
			} else if more {
				at, _ := slices.BinarySearchFunc(waiting, c, func(a, b *cursor) int { return b.row.compare(a.row.key) })
				waiting = slices.Insert(waiting, at, c)
			}
		}
		if len(waiting) == 0 {
			return nil
		}
		first := waiting[len(waiting)-1].row
		for least = least[:0]; len(waiting) > 0 && waiting[len(waiting)-1].row.key == first.key; waiting = waiting[:len(waiting)-1] {
			least = append(least, waiting[len(waiting)-1])
		}
		if len(least) == 1 {
			out.addEncoded(first.key, first.encoded)
			continue
		}
		union.Reset(sketch.Entries)
		for _, c := range least {
			if err := union.AddEncoded(c.row.encoded); err != nil {
				return err
			}
		}
		out.add(first.key, union.Sketch())
	}
	return ctx.Err()
}
