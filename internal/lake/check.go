package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// A Casualty is a data file that is damaged, or one of whose delete files is.
type Casualty struct {
	*Damage
	File *File
	// Lost counts the live rows that can no longer be read.
	Lost int64
	// spoilt are the row groups that hold them, if the others are intact.
	spoilt []int
}

// A Checker reads files whole, one row group at a time. The zero value is ready to use, for one goroutine.
type Checker struct{ reader columnar.GroupReader }

// Check compares a data file and its deletes with their checksums and their manifests. It gives nil if all agree.
func (c *Checker) Check(ctx context.Context, t *Table, f *File) (*Casualty, error) {
	casualty := &Casualty{File: f, Lost: f.LiveRows()}
	deleted, err := c.deleted(ctx, t, f)
	if err == nil {
		var lost int64
		var first error
		err = c.read(ctx, t.lake, f, t.Def.Columns, func(group int, start, end int64, damage error) {
			from, _ := slices.BinarySearch(deleted, start)
			to, _ := slices.BinarySearch(deleted, end)
			casualty.spoilt, lost = append(casualty.spoilt, group), lost+end-start-int64(to-from)
			if first == nil {
				first = damage
			}
		}, nil)
		if err != nil {
			casualty.spoilt = nil
		} else if first != nil {
			casualty.Lost, err = lost, first
		}
	}
	if casualty.Damage, _ = errors.AsType[*Damage](err); casualty.Damage == nil {
		return nil, err
	}
	return casualty, nil
}

func (c *Checker) deleted(ctx context.Context, t *Table, f *File) (deleted []int64, err error) {
	for _, d := range f.Deletes {
		err := c.read(ctx, t.lake, d, deletesDef.Columns, nil, func(b *columnar.Batch) { deleted = append(deleted, b.Vectors[1].Numbers...) })
		if err != nil {
			return nil, err
		}
		count := len(deleted)
		slices.Sort(deleted)
		if deleted = slices.Compact(deleted); len(deleted) < count || count > 0 && (deleted[0] < 0 || deleted[count-1] >= f.Rows) {
			return nil, Damaged(d.Name, errors.New("it deletes a row twice, or one that its data file lacks"))
		}
	}
	return deleted, nil
}

// read checks a file. If spoil is set it hears of each damaged row group, which else ends the reading. use may be nil.
func (c *Checker) read(ctx context.Context, l *Lake, f *File, columns []schema.Column,
	spoil func(group int, start, end int64, damage error), use func(*columnar.Batch)) error {
	file, err := l.openStored(f, columns)
	if err != nil {
		return err
	}
	defer file.Close()
	groups, err := columnar.ReadGroups(file, file.Size())
	if err != nil {
		return Damaged(f.Name, err)
	}
	if rows := rowsOf(groups); rows != f.Rows {
		return Damaged(f.Name, fmt.Errorf("it holds %d of %d rows", rows, f.Rows))
	}
	batch, nulls, whole := columnar.NewBatch(columns), make([]int64, len(columns)), true
	for g := range groups {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch.Reset()
		err := Damaged(f.Name, c.reader.Check(file, &groups[g], columns, batch))
		if isDamage(err) && spoil != nil {
			spoil(g, rowsOf(groups[:g]), rowsOf(groups[:g+1]), err)
			whole = false
			continue
		} else if err != nil {
			return err
		}
		for i := 0; i < len(columns) && f.entry != nil; i++ {
			// A delete file's bounds may name another root than its rows, once the lake has moved.
			listed, v := f.Stats(columns[i].ID), &batch.Vectors[i]
			if nulls[i] += v.Nulls(); columns[i].ID != deletedPathID && !v.Within(listed.Low, listed.High) ||
				whole && g == len(groups)-1 && nulls[i] != listed.Nulls {
				return Damaged(f.Name, fmt.Errorf("the column %s does not agree with the manifest", columns[i].Name))
			}
		}
		if use != nil {
			use(batch)
		}
	}
	return nil
}

func rowsOf(groups []columnar.Group) (rows int64) {
	for _, g := range groups {
		rows += int64(g.Rows)
	}
	return rows
}

// RepairAction names the commits that give damaged files up.
const RepairAction = "repair"

// Salvage takes a damaged file out of its table, and writes the live rows of its intact row groups anew.
func (l *Lake) Salvage(ctx context.Context, name string, c *Casualty) error {
	_, err := l.Commit(ctx, name, func(t *Table) (*Change, error) {
		at := -1
		if t != nil {
			at = slices.IndexFunc(t.Files, func(f *File) bool { return f.Name == c.File.Name })
		}
		if at < 0 {
			return nil, nil
		}
		change, left := &Change{Action: RepairAction, Remove: []*File{t.Files[at]}}, *t.Files[at]
		if left.spoilt = c.spoilt; c.Lost == c.File.LiveRows() {
			return change, nil
		}
		w := l.NewWriter(ctx, name, t.Def, Origin{})
		err := t.ReadFiles([]*File{&left}, t.Def.Columns, w.Write)
		if err != nil {
			w.Abort()
			return nil, err
		}
		change.Add, err = w.Close()
		return change, err
	})
	return err
}

// Detach has a table forget a damaged attachment.
func (l *Lake) Detach(ctx context.Context, name, key, attachment string) error {
	_, err := l.Commit(ctx, name, func(t *Table) (*Change, error) {
		listed := t.Attachments(key)
		if !slices.Contains(listed, attachment) {
			return nil, nil
		}
		left := slices.DeleteFunc(listed, func(other string) bool { return other == attachment })
		return &Change{Action: RepairAction, Attachments: map[string][]string{key: left}}, nil
	})
	return err
}

// CheckHistory reads the manifests of the table's earlier snapshots.
func (t *Table) CheckHistory(ctx context.Context) error { return t.references(ctx, map[string]bool{}) }
