package derive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/sketch"
	"tarn/internal/storage"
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

// compactMonth merges the files of a month of a derived table, which may be nil, if they have piled up.
// The rows stay the same, and so does the coverage.
func compactMonth(ctx context.Context, l *lake.Lake, state *lake.Table, month int32, limit int, merge merger) (*lake.Table, error) {
	for state != nil {
		files, _ := pile(state.Partitions(month, month), limit)
		if files == nil {
			break
		}
		merged, err := merge(state, files)
		if isDamage(ctx, err) {
			return nil, cmp.Or(discardPartition(ctx, l, state.Name, files[0]), fmt.Errorf("%w: %w", errDiscarded, err))
		}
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

// rowSink takes the rows of a sketch table in order. A sketch is valid only during the call.
type rowSink func(k key, encoded []byte) error

// onDays passes on the rows of some days, which have a bit each from the first.
func onDays(first int32, days uint32, use rowSink) rowSink {
	return func(k key, encoded []byte) error {
		if !(fileRead{first: first, days: days}).wants(k.day) {
			return nil
		}
		return use(k, encoded)
	}
}

// writeSketches writes the rows that fill gives as one file.
func writeSketches(l *lake.Lake, table string, month int32, fill func(add rowSink) error) (*lake.File, error) {
	out, err := newSketchWriter(l, table, month)
	if err != nil {
		return nil, err
	}
	return out.close(fill(func(k key, encoded []byte) error {
		out.addEncoded(k, encoded)
		return nil
	}))
}

// mergeFiles writes one file with a row for each key of these files, which are of one month.
func mergeFiles(ctx context.Context, l *lake.Lake, table string, files []*lake.File) (*lake.File, error) {
	merged, err := writeSketches(l, table, files[0].Partition, func(add rowSink) error { return eachSketch(ctx, l, files, add) })
	if err != nil {
		return nil, fmt.Errorf("merge the files of %s: %w", table, err)
	}
	return merged, nil
}

// eachSketch passes on each key of some sketch files once, in order, with the union of its sketches.
func eachSketch(ctx context.Context, l *lake.Lake, files []*lake.File, use rowSink) error {
	var waiting []*cursor // by their rows' keys, descending
	advance := func(c *cursor) error {
		more, err := c.advance()
		if more {
			at, _ := slices.BinarySearchFunc(waiting, c, func(a, b *cursor) int { return b.row.compare(a.row.key) })
			waiting = slices.Insert(waiting, at, c)
		}
		return err
	}
	for _, f := range files {
		file, err := l.OpenFile(f, sketchesDef.Columns[:sketchColumn])
		if err != nil {
			return err
		}
		defer file.Close()
		if err := storage.Prefetch(file, storage.Extent{Size: f.Bytes}); err != nil {
			return err
		}
		groups, err := readGroups(file, f)
		if err == nil {
			err = advance(&cursor{file: file, groups: groups})
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", f.Name, err)
		}
	}
	united := folder{emit: use}
	for len(waiting) > 0 {
		least := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if err := cmp.Or(united.add(least.row.key, least.row.encoded), advance(least), ctx.Err()); err != nil {
			return err
		}
	}
	return united.flush()
}

// folder unites neighbouring rows that have one key. A row that is alone passes as it is.
type folder struct {
	emit rowSink

	key     key
	rows    int
	encoded []byte // of the first row
	users   sketch.Accumulator
}

func (f *folder) add(k key, encoded []byte) error {
	if f.rows == 0 || k != f.key {
		err := f.flush()
		f.key, f.rows, f.encoded = k, 1, append(f.encoded[:0], encoded...)
		return err
	}
	if f.rows++; f.rows == 2 {
		f.users.Reset(sketch.Entries)
		if err := f.users.AddEncoded(f.encoded); err != nil {
			return err
		}
	}
	return f.users.AddEncoded(encoded)
}

func (f *folder) flush() error {
	rows := f.rows
	if f.rows = 0; rows == 0 {
		return nil
	} else if rows > 1 {
		f.encoded = f.users.Sketch().Append(f.encoded[:0])
	}
	return f.emit(f.key, f.encoded)
}
