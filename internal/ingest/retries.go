package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

func hasKey(def *schema.Table, key lake.Key) bool {
	missing := func(name string) bool { return def.Index(name) < 0 }
	return len(key.ID) > 0 && !slices.ContainsFunc(key.ID, missing) && (key.App == "" || !missing(key.App))
}

// selectSources is a subquery of the records' _source.
func selectSources(records []*record) string {
	sources := make([]string, len(records))
	for i, r := range records {
		sources[i] = r.Source
	}
	list, _ := json.Marshal(sources) // of strings
	return fmt.Sprintf(`(SELECT unnest(from_json(%s, '["VARCHAR"]')))`, engine.Literal(string(list)))
}

// A test finds the retries among live rows by one key.
type test struct {
	key lake.Key
	// only is an SQL condition for the rows that it may drop. recent compares them with the last week's alone.
	only   string
	recent bool
}

// testsFor chooses by where the rows came from. A tracking event is known by its app and message id, whatever key the
// table has for other rows. That key holds for it too, unless it would take one app's message for another's.
func testsFor(def *schema.Table, records []*record) (tests []test) {
	objects := slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.Tracking })
	own, message, isObject := lake.KeyOf(def), messageKey(def), "false"
	if len(objects) == len(records) {
		isObject = "true"
	} else if len(objects) > 0 {
		isObject = schema.SourceColumn + " IN " + selectSources(objects)
	}
	ownTest, sameID := test{key: own, only: "true", recent: len(objects) == 0}, slices.Equal(own.ID, message.ID)
	if len(objects) < len(records) && hasKey(def, message) && (!sameID || own.App != message.App) {
		tests = append(tests, test{key: message, only: "NOT " + isObject, recent: true})
		if sameID && own.App == "" {
			ownTest.only = isObject
		}
	}
	if hasKey(def, own) && ownTest.only != "false" {
		tests = append(tests, ownTest)
	}
	return tests
}

// dropRetries takes the rows out of a change that the table has already, and in a replay those that it has deleted.
func (d *delivery) dropRetries(ctx context.Context, t *lake.Table, records []*record, files *written, change *lake.Change) error {
	var keys []lake.Key
	tests := testsFor(files.def, records)
	for _, it := range tests {
		keys = append(keys, it.key)
	}
	// all gathers the verdicts, so that no row is deleted twice.
	all := &sieve{engine: d.engine, draft: d.lake.Draft(d.table, files.def, files.files)}
	var losers []string
	if _, replays := d.route.(replayRoute); replays {
		buried, err := selectBuriedIDs(ctx, d.lake, d.engine, t, all.draft, keys)
		if err != nil {
			return err
		} else if buried != "" {
			losers, all.suspects = []string{buried}, all.draft.Files
		}
	}
	stored := make([][]*lake.File, len(tests))
	for i, it := range tests {
		s, err := d.newSieve(ctx, t, files, it, records[0])
		if err == nil {
			stored[i], s.suspects, err = s.ids.Suspects(ctx, d.engine, t, s.since)
		}
		if err != nil {
			return err
		}
		for _, f := range s.suspects {
			if !slices.Contains(all.suspects, f) {
				all.suspects = append(all.suspects, f)
			}
		}
	}
	for i, s := range d.sieves {
		if len(s.suspects) > 0 {
			s.suspects = all.suspects
			losers = append(losers, s.selectLosers(t, stored[i])+" AND "+tests[i].only)
		}
	}
	if all.add = slices.Clone(all.draft.Files); len(losers) > 0 {
		all.losers = "FROM ((" + strings.Join(losers, ") UNION (") + "))"
		if err := all.removeLosers(ctx); err != nil {
			return err
		}
	}
	change.Add, d.added, d.unused = all.add, all.add, all.unused
	d.counts.Rows, d.counts.Duplicates = d.counts.Rows-all.duplicates, all.duplicates
	return nil
}

func (d *delivery) newSieve(ctx context.Context, t *lake.Table, files *written, it test, first *record) (*sieve, error) {
	s, err := newSieve(ctx, d.lake, d.engine, d.table, files, it.key)
	if err != nil {
		return nil, err
	}
	if d.sieves, s.earlier = append(d.sieves, s), engine.Ident(schema.SourceColumn); !it.recent {
		return s, nil
	}
	s.since = first.Received.Add(-schema.RetryWindow)
	if t != nil && slices.ContainsFunc(t.Def.Columns, func(c schema.Column) bool { return c.Name == wrangle.ReceivedColumn && c.Type == schema.Timestamp }) {
		s.counts = fmt.Sprintf(" AND coalesce(epoch_us(%s) >= %d, true)", wrangle.ReceivedColumn, s.since.UnixMicro())
	}
	return s, nil
}

// endAttempt frees what the last plan made. A table is given if it was committed.
func (d *delivery) endAttempt(committed *lake.Table) {
	for _, s := range d.sieves {
		s.committed(committed)
		s.close()
	}
	d.lake.Discard(d.unused...)
	d.sieves, d.added, d.unused = nil, nil, nil
}
