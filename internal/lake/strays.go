package lake

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// dropMissing leaves the files that are stored, and gives those that are stored but not listed.
func (w *Wreck) dropMissing(stored []storage.Entry) (strays []*File) {
	present := map[string]*File{}
	for _, entry := range stored {
		if f := w.files[entry.Name]; f != nil {
			present[f.Name] = f
		} else {
			strays = append(strays, &File{Name: entry.Name, Bytes: entry.Size})
		}
	}
	w.files = present
	return strays
}

// adopt takes the stray data files in if that gives the table its number of rows, and then the deletes of all files.
func (w *Wreck) adopt(ctx context.Context, strays []*File, rows int64) error {
	l := w.state.lake
	condemned, err := l.db.Unreferenced(ctx)
	if err != nil {
		return err
	}
	listed, _ := w.count()
	var data, deletes []*File
	for _, f := range slices.DeleteFunc(strays, func(f *File) bool { return condemned[f.Name] }) {
		if err := w.describe(ctx, f); unlessDamage(err) != nil {
			return err
		} else if err == nil && f.isDelete() {
			deletes = append(deletes, f)
		} else if err == nil {
			data, rows = append(data, f), rows-f.Rows
		}
	}
	for i := 0; i < len(data) && rows == listed; i++ {
		w.files[data[i].Name] = data[i]
	}
	byTarget := map[string][]*File{}
	for _, d := range deletes {
		if w.files[d.target] != nil {
			byTarget[d.target] = append(byTarget[d.target], d)
		}
	}
	for name, f := range w.files {
		if byTarget[f.target] != nil {
			byTarget[f.target] = append(byTarget[f.target], f)
			delete(w.files, name)
		}
	}
	for target, own := range byTarget {
		positions, err := l.deletedPositions(&columnar.GroupReader{}, own)
		if err != nil {
			return err
		}
		w.deleted[target] = slices.Compact(positions)
	}
	return nil
}

// describe reads a file for what its manifest said of it. It claims no order, so compaction lays it out again.
func (w *Wreck) describe(ctx context.Context, f *File) error {
	l, def := w.state.lake, w.state.Def
	file, err := l.openStored(f, nil)
	if err != nil {
		return err
	}
	groups, err := columnar.ReadGroups(file, f.Bytes)
	if _ = file.Close(); err != nil || len(groups) == 0 || len(groups[0].Chunks) == 0 {
		return Damaged(f.Name, errors.Join(err, errors.New("it has no rows")))
	}
	if f.Rows = rowsOf(groups); groups[0].Chunks[0].FieldID == deletedPathID {
		return new(Checker).read(ctx, l, f, deletesDef.Columns, nil, func(b *columnar.Batch) { f.target = nameAt(string(b.Vectors[0].Texts.At(0))) })
	}
	measured := make([]columnar.Stats, len(def.Columns))
	err = new(Checker).read(ctx, l, f, def.Columns, nil, func(b *columnar.Batch) {
		for i := range measured {
			measured[i].Add(&b.Vectors[i])
		}
	})
	stats := map[int]ColumnStats{}
	for i, c := range def.Columns {
		stats[c.ID] = writtenStats(measured[i])
	}
	if f.setStats(stats); err != nil || def.Partition == schema.Unpartitioned {
		return err
	}
	times := stats[def.Columns[def.Index(def.Roles.Time)].ID]
	if times.Low == nil {
		return Damaged(f.Name, errors.New("it has no times"))
	}
	first, last, layout := boundMicros(times.Low), boundMicros(times.High), *def
	if layout.Partition.Of(first) != layout.Partition.Of(last) { // it is of an earlier layout
		layout.Partition = schema.Monthly
	}
	f.tuple = wholePartition(&layout, layout.Partition.Of(first))
	return nil
}

// boundMicros reads the bound of a timestamp or a date.
func boundMicros(bound []byte) int64 {
	if len(bound) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(bound))) * schema.MicrosPerDay
	}
	return int64(binary.LittleEndian.Uint64(bound))
}
