package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// upsert is sift for new rows that replace the stored rows of their ids. Among new rows of one id the latest wins. It
// takes the rows of the sources in again that have no id for duplicates, and adds to change the removal of the stored rows.
func (s *sieve) upsert(ctx context.Context, t *lake.Table, again []string, change *lake.Change) (replaced int64, err error) {
	s.add, s.unused, s.duplicates, s.clashes = slices.Clone(s.draft.Files), nil, 0, 0
	stored, suspects, err := s.ids.Suspects(ctx, s.engine, t, s.since)
	if s.suspects = suspects; len(again) > 0 {
		s.suspects = s.draft.Files
	}
	if err != nil || len(s.suspects) == 0 {
		return 0, err
	}
	err = s.engine.WithSession(ctx, "", func(session *engine.Session) error {
		fresh := s.draft.Relation(s.suspects, lake.RelationOptions{Positions: true})
		rows := "SELECT *, false AS " + storedColumn + " FROM (" + fresh + ")"
		if len(stored) > 0 {
			key := strings.Join(s.key.Values(), ", ")
			found, err := amend.Find(ctx, session, stored, fmt.Sprintf("FROM (%s) WHERE hash(%s) IN (SELECT hash(%[2]s) FROM (%s))",
				t.Relation(stored, lake.RelationOptions{Positions: true, Columns: t.ColumnsIn(key)}), key, fresh))
			if err != nil {
				return err
			}
			old, discard, err := found.Read(ctx, t, t.Def.Columns)
			if err != nil {
				return err
			}
			s.discard = append(s.discard, discard)
			rows += " UNION ALL BY NAME SELECT *, true AS " + storedColumn + " FROM (" + old + ")"
		}
		losers := s.selectSuperseded(rows)
		s.losers = fmt.Sprintf("SELECT %s, %s, same FROM (%s) WHERE NOT stored", fileColumn, positionColumn, losers)
		if len(again) > 0 {
			s.losers += fmt.Sprintf(" UNION ALL SELECT %s, %s, true FROM (%s) WHERE NOT (%s) AND %s", fileColumn, positionColumn, fresh, s.key.Present(), isFrom(again))
		}
		gone, err := amend.Find(ctx, session, stored, "FROM ("+losers+") WHERE stored")
		if err != nil {
			return err
		}
		replaced = gone.Rows
		return gone.Delete(t, change)
	})
	if err != nil {
		return 0, err
	}
	return replaced, s.removeLosers(ctx)
}

const storedColumn = `"tarn:stored"`

// selectSuperseded selects all rows of an id but the one that stays: the latest new one, or a stored one that equals it.
// A new row is not the same only if it has other content at the same time, so that nothing tells which was meant.
func (s *sieve) selectSuperseded(rows string) string {
	address := fileColumn + ", " + positionColumn
	versions := fmt.Sprintf(`SELECT %s, stored: %s, id: [%s], moment: %s, content: %s FROM (%s) WHERE %s`,
		address, storedColumn, strings.Join(s.key.Values(), ", "), s.earlier, s.content, rows, s.key.Present())
	return fmt.Sprintf(`SELECT %[1]s, stored, equal OR earlier AS same FROM (
			SELECT *, equal: content = first_value(content) OVER ids, earlier: moment < first_value(moment) OVER ids, place: row_number() OVER ids
			FROM (%[2]s) WINDOW ids AS (PARTITION BY id ORDER BY stored, moment DESC, %[3]s DESC, %[4]s DESC) QUALIFY NOT first_value(stored) OVER ids)
		QUALIFY row_number() OVER (PARTITION BY id ORDER BY NOT (stored AND equal), place) > 1`, address, versions, fileColumn, positionColumn)
}

// upsertRows is dropRepeats' part for Upsert.
func (j *job) upsertRows(ctx context.Context, t *lake.Table, inputs []*input, change *lake.Change, result *Result) (err error) {
	var again []string
	for _, in := range inputs {
		if in.again {
			again = append(again, in.origin.Name)
		}
	}
	var removal lake.Change
	result.Replaced, err = j.ids.sieve.upsert(ctx, t, again, &removal)
	change.Add, change.Remove = slices.Concat(j.ids.sieve.add, removal.Add), removal.Remove
	return err
}

func (j *job) checkUpsert() error {
	if j.Mode == Upsert && !j.tracking() && !j.hasIDs() && (j.def != nil || j.Roles.ID == "" || j.Roles.ID == schema.NoColumn) {
		return fmt.Errorf("--upsert replaces rows by id, and the table %s has none: name it with --id on the first load, or with `tarn apply`", j.Table)
	}
	return nil
}
