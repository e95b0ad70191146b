package attribution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// progressPrefix and an attribution's name are the key of the attachment that holds its progress, in its to.
const progressPrefix = "attribution."

// progress says for which rows of both tables the set columns are right.
type progress struct {
	// Recipe changes with all else that the values depend on.
	Recipe string `json:"recipe"`
	From   seen   `json:"from"`
	To     seen   `json:"to"`
}

// seen is the files of a table up to a commit, and those of the attribution's own later commit.
type seen struct {
	Through int64 `json:"through"`
	Own     int64 `json:"own,omitempty"`
	// Marks are the sums of those files' marks, by partition.
	Marks map[int32]uint64 `json:"marks"`
}

func readProgress(to *lake.Table, name string) (p progress, err error) {
	for _, attachment := range to.Attachments(progressPrefix + name) {
		content, err := to.ReadAttachment(attachment)
		if _, damaged := errors.AsType[*lake.Damage](err); err != nil && !damaged {
			return p, err
		}
		if json.Unmarshal(content, &p) != nil {
			return progress{}, nil // starting again is always right
		}
	}
	return p, nil
}

func (b *bound) recipe() string {
	parts := []any{b.Attribution, b.to.Def.Timezone}
	for _, s := range []side{b.from, b.to} {
		parts = append(parts, s.UUID, s.Def.Partition, s.Def.Roles.IDs(), s.time.ID)
		for _, c := range s.keys {
			parts = append(parts, c.ID, c.Type)
		}
	}
	for _, v := range b.values {
		parts = append(parts, v.column.ID)
		for _, c := range columns(b.from.Def, v.Columns) {
			parts = append(parts, c.ID, c.Type)
		}
	}
	return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintln(parts...)))
}

func seenAll(t *lake.Table) seen {
	s := seen{Through: t.Sequence(), Marks: map[int32]uint64{}}
	for _, f := range t.Files {
		s.Marks[f.Partition] += lake.OriginOf(f).Mark
	}
	return s
}

// seenAfter is seenAll for a state that was planned for, once an edit of it is committed on the state now.
func seenAfter(planned, now *lake.Table, change *lake.Change) seen {
	s := seenAll(planned)
	for _, f := range change.Add {
		s.Marks[f.Partition] += f.Origin().Mark
	}
	for _, f := range change.Remove {
		s.Marks[f.Partition] -= lake.OriginOf(f).Mark
	}
	if s.Own = now.Sequence() + 1; lake.OriginOf(now.Files...).Last <= s.Through {
		s.Through, s.Own = s.Own, 0
	}
	return s
}

func (s seen) has(f *lake.File) bool {
	last := f.Origin().Last
	return last <= s.Through || last == s.Own
}

// changes are how a table differs from what was seen of it.
type changes struct {
	// added are the files that were not seen, and thinned the others that have new deletes, with only those.
	added, thinned []*lake.File
	// unknown are the partitions that have lost rows which can no longer be read, as by an undo or a compaction.
	unknown []int32
}

func (s seen) changes(t *lake.Table) (c changes) {
	missing := map[int32]uint64{}
	maps.Copy(missing, s.Marks)
	for _, f := range t.Files {
		if !s.has(f) {
			c.added = append(c.added, f)
			continue
		}
		missing[f.Partition] -= f.Origin().Mark
		thinned := *f
		thinned.Deletes = nil
		for _, d := range f.Deletes {
			if s.has(d) {
				missing[f.Partition] -= d.Origin().Mark
			} else {
				thinned.Deletes = append(thinned.Deletes, d)
			}
		}
		if len(thinned.Deletes) > 0 {
			c.thinned = append(c.thinned, &thinned)
		}
	}
	for partition, mark := range missing {
		// Rows that retention has dropped were right while they lasted, and what they have set stays.
		if mark != 0 && t.Def.Partition.Start(partition+1).After(t.ExpiredBefore()) {
			c.unknown = append(c.unknown, partition)
		}
	}
	return c
}

func (c changes) none() bool { return len(c.added)+len(c.thinned)+len(c.unknown) == 0 }

// Watermarks lists the commits of a table that attributions have come to. A file merged across one makes the next run
// look at its whole partition.
func Watermarks(ctx context.Context, l *lake.Lake, table string) (sequences []int64, err error) {
	all, err := l.DB().Attributions(ctx)
	for _, a := range slices.DeleteFunc(all, func(a schema.Attribution) bool { return a.From != table && a.To != table }) {
		to, err := l.Find(ctx, a.To)
		if err != nil {
			return nil, err
		}
		p, err := readProgress(to, a.Name)
		if err != nil {
			return nil, err
		}
		if sequences = append(sequences, p.From.Through); a.To == table {
			sequences = append(sequences[:len(sequences)-1], p.To.Through, p.To.Own)
		}
	}
	return sequences, err
}
