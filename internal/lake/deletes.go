package lake

import (
	"cmp"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

const (
	// mostDeletes is how many files of deletes a data file has before they are merged. Every scan opens them all.
	mostDeletes = 8
	// freshDeletes of them are left alone, since a reader of changes may not have come to them.
	freshDeletes = 2
)

// deletedPositions lists, in order, the positions in some files of deletes.
func (l *Lake) deletedPositions(reader *columnar.GroupReader, deletes []*File) (deleted []int64, err error) {
	positions := []schema.Column{{ID: deletedPositionID, Type: schema.Long}}
	for _, d := range deletes {
		err := l.readGroups(reader, d, positions, columnar.NewBatch(positions), func(b *columnar.Batch, _ int64) error {
			deleted = append(deleted, b.Vectors[0].Numbers...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(deleted)
	return deleted, nil
}

// DeletedRows counts the rows that the table's files still hold, but that are deleted.
func (t *Table) DeletedRows() (rows int64) {
	for _, f := range t.Files {
		rows += f.Rows - f.LiveRows()
	}
	return rows
}

// DeleteAt is the change that removes a file's live rows at ascending positions: the whole file, if they are all of
// them. A file that keeps losing a few rows has its older deletes merged.
func (t *Table) DeleteAt(f *File, positions []int64) (change Change, err error) {
	if int64(len(positions)) == f.LiveRows() {
		return Change{Remove: []*File{f}}, nil
	}
	deletes, err := t.WriteDeletes(f, positions)
	if err != nil {
		return change, err
	}
	if change.Add = []*File{deletes}; len(f.Deletes) < mostDeletes {
		return change, nil
	}
	older := slices.SortedFunc(slices.Values(f.Deletes), func(a, b *File) int { return cmp.Compare(a.Origin().Last, b.Origin().Last) })
	change.Remove = older[:len(older)-freshDeletes]
	if positions, err = t.lake.deletedPositions(&columnar.GroupReader{}, change.Remove); err != nil {
		return change, err
	}
	if deletes, err = t.writeDeletes(f, positions, OriginOf(change.Remove...)); err == nil {
		change.Add = append(change.Add, deletes)
	}
	return change, err
}

// Withdraw takes out of the change what it does to a data file, for a caller that will replace the file. It gives the
// file as the change would have left it, or nil if without rows.
func (c *Change) Withdraw(f *File) *File {
	left, whole := *f, slices.Contains(c.Remove, f)
	left.Deletes = slices.DeleteFunc(slices.Clone(f.Deletes), func(d *File) bool { return slices.Contains(c.Remove, d) })
	for _, d := range c.Add {
		if d.target == f.Name {
			left.Deletes = append(left.Deletes, d)
		}
	}
	c.Add = slices.DeleteFunc(c.Add, func(d *File) bool { return d.target == f.Name })
	if c.Remove = slices.DeleteFunc(c.Remove, func(d *File) bool { return d == f || d.target == f.Name }); whole {
		return nil
	}
	return &left
}
