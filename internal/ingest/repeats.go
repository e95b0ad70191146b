package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// sieve finds the new rows whose id an earlier row has. They are deleted in the commit that adds them.
type sieve struct {
	lake   *lake.Lake
	engine *engine.Engine
	draft  *lake.Table
	key    lake.Key
	ids    *lake.IDSet

	// counts is an SQL condition for the stored rows that count, or empty. None that was committed before since does.
	counts string
	since  time.Time
	// earlier is SQL that orders new rows of one id, and content a value that differs where two rows do.
	earlier, content string

	// What sift has found.
	suspects            []*lake.File
	losers              string // a query of the file among suspects, the position, and whether the content is the same
	duplicates, clashes int64
	add, unused         []*lake.File
	discard             []func() // ends the copies that losers reads
}

func messageKey(def *schema.Table) lake.Key {
	return lake.Key{App: wrangle.TrackingDef().Roles.App, ID: []string{wrangle.MessageIDColumn(def)}}
}

// keyFor is the key that new rows are checked by, if any. Tracking events have theirs in a table without an id role too.
func keyFor(def *schema.Table, tracking bool) (key lake.Key, ok bool) {
	if key = lake.KeyOf(def); len(key.ID) == 0 && tracking {
		key = messageKey(def)
	}
	return key, len(key.ID) > 0 && def.Index(key.ID[0]) >= 0 && (key.App == "" || def.Index(key.App) >= 0)
}

func newSieve(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, files *written, key lake.Key) (*sieve, error) {
	s := &sieve{lake: l, engine: eng, draft: l.Draft(table, files.def, files.files), key: key, earlier: "0", content: "0"}
	var err error
	if s.ids, err = s.draft.IDs(ctx, eng, key); err != nil {
		return nil, err
	}
	return s, nil
}

// sift compares the new rows with each other and with a state of the table, which may be nil. It sets add to the files
// that a commit on that state must add.
func (s *sieve) sift(ctx context.Context, t *lake.Table) error {
	s.add, s.unused, s.duplicates, s.clashes = slices.Clone(s.draft.Files), nil, 0, 0
	stored, suspects, err := s.ids.Suspects(ctx, s.engine, t, s.since)
	if s.suspects = suspects; err != nil || len(suspects) == 0 {
		return err
	}
	s.losers = s.selectLosers(t, stored)
	return s.removeLosers(ctx)
}

func (s *sieve) removeLosers(ctx context.Context) error {
	return s.engine.Query(ctx, engine.Statement{SQL: s.losers + " ORDER BY 1, 2"}, func(rows *sql.Rows) error {
		var current, file, position int64
		var same bool
		var positions []int64
		for rows.Next() {
			if err := rows.Scan(&file, &position, &same); err != nil {
				return err
			}
			if file != current {
				if err := s.remove(s.suspects[current], positions); err != nil {
					return err
				}
				current, positions = file, positions[:0]
			}
			if positions = append(positions, position); same {
				s.duplicates++
			} else {
				s.clashes++
			}
		}
		return s.remove(s.suspects[current], positions)
	})
}

var fileColumn, positionColumn = engine.Ident(lake.FileColumn), engine.Ident(lake.PositionColumn)

func (s *sieve) selectLosers(t *lake.Table, stored []*lake.File) string {
	key := strings.Join(s.key.Values(), ", ")
	rows := s.draft.Relation(s.suspects, lake.RelationOptions{Positions: true})
	if len(stored) > 0 {
		// The table's own definition reads the columns that the new one widens. Its rows have no file, and so come first.
		old := t.Relation(stored, lake.RelationOptions{})
		if s.key.App != "" && t.Def.Index(s.key.App) < 0 { // this commit adds it
			old = fmt.Sprintf("SELECT *, NULL::VARCHAR AS %s FROM (%s)", engine.Ident(s.key.App), old)
		}
		rows = fmt.Sprintf("SELECT * FROM (%s) UNION ALL BY NAME SELECT * FROM (%s) WHERE hash(%s) IN (SELECT hash(%[3]s) FROM (%[1]s))%[4]s",
			rows, old, key, s.counts)
	}
	return fmt.Sprintf(`SELECT %[1]s, %[2]s, %[3]s = first_value(%[3]s) OVER ids AS same FROM (%[4]s) WHERE %[5]s
		WINDOW ids AS (PARTITION BY %[6]s ORDER BY %[1]s IS NOT NULL, %[7]s, %[1]s, %[2]s)
		QUALIFY row_number() OVER ids > 1 AND %[1]s IS NOT NULL`,
		fileColumn, positionColumn, s.content, rows, s.key.Present(), key, s.earlier)
}

func (s *sieve) remove(file *lake.File, positions []int64) error {
	switch int64(len(positions)) {
	case 0:
	case file.Rows:
		s.add, s.unused = slices.DeleteFunc(s.add, func(f *lake.File) bool { return f == file }), append(s.unused, file)
	default:
		deletes, err := s.draft.WriteDeletes(file, positions)
		if err != nil {
			return err
		}
		s.add = append(s.add, deletes)
	}
	return nil
}

// committed follows the commit of what the last sift gave.
func (s *sieve) committed(t *lake.Table) {
	if s == nil || t == nil {
		return
	}
	s.lake.Discard(s.unused...)
	if err := s.ids.Keep(t); err != nil {
		slog.Warn("the id index will catch up later", "table", t.Name, "error", err)
	}
}

func (s *sieve) close() {
	if s != nil {
		s.ids.Close()
		for _, discard := range s.discard {
			discard()
		}
	}
}
