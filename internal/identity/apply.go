package identity

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// Turn is held while a table's links are found and applied. Whoever removes links holds it too.
func Turn(l *lake.Lake, table string) *lake.Turn { return l.Turn(table + ".links") }

// Follow completes an edit of persons with what else must change in those rows.
type Follow func(*lake.Table, *engine.Session, *amend.Edit) error

// Apply finds a table's new links and gives its rows their persons. It returns how many rows it changed.
func Apply(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, follow Follow) (changed int64, err error) {
	defer l.Lease()()
	if t, err := l.Find(ctx, table); !Linkable(t) {
		return 0, err
	}
	turn := Turn(l, table)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return 0, err
	}
	for {
		changed, err = round(ctx, l, eng, table, follow)
		if !errors.Is(err, errRedefined) {
			return changed, err
		}
	}
}

var errRedefined = errors.New("the table has been defined anew")

func round(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, follow Follow) (int64, error) {
	started := time.Now()
	t, err := l.Find(ctx, table)
	if !Linkable(t) {
		return 0, err
	}
	links, done, err := progress(ctx, l, t)
	if err != nil || !pending(t, links, done) {
		return 0, err
	}
	if links, err = discover(ctx, l, eng, t, done.Rows); err != nil {
		return 0, fmt.Errorf("find the links of %s: %w", t.Name, err)
	}
	next := state.Linked{Epoch: epoch(t, links), Rows: t.Sequence(), Links: links.Sequence(), Until: started}
	if links == nil {
		return 0, l.DB().SetLinked(ctx, t.Name, next)
	}
	result, err := amend.Commit(ctx, l, eng, t.Name, func(now *lake.Table, s *engine.Session) (edit *amend.Edit, _ error) {
		if !Linkable(now) || epoch(now, links) != next.Epoch {
			return nil, errRedefined
		}
		if revision := links.Properties[revisionProperty]; revision != now.Properties[revisionProperty] {
			edit = relink(l, now, links, revision)
		} else if edit = link(l, now, links, done); edit == nil {
			return nil, nil
		}
		return edit, follow(now, s, edit)
	})
	if err != nil {
		return 0, fmt.Errorf("apply the links of %s: %w", t.Name, err)
	}
	if result.Rows > 0 && result.Table.Sequence() == t.Sequence()+1 {
		next.Rows++ // the one commit since is this one
	}
	return result.Rows, l.DB().SetLinked(ctx, t.Name, next)
}

// link applies the new links to all rows, and the old links to the new rows. It is nil if there is no row to look at.
func link(l *lake.Lake, t, links *lake.Table, done state.Linked) *amend.Edit {
	files, newLinks := unnamed(t), after(done.Links, links.Files)
	fresh := after(done.Rows, files)
	if len(newLinks) == 0 {
		files = fresh
	}
	if len(files) == 0 {
		return nil
	}
	due := selectStored(l, newLinks)
	if len(newLinks) < len(links.Files) {
		due = fmt.Sprintf("(%s) UNION FROM (%s) WHERE anonymous_id IN (SELECT anonymous_id FROM (%s) WHERE NOT (%s))",
			due, selectStored(l, links.Files), relation(t, fresh, userColumn, anonymousColumn), somebody(userColumn))
	}
	edit := setPersons(t, files, "JOIN", due)
	edit.Action = lake.LinkAction
	return edit
}

// relink gives every row without a user id its person anew, which is its anonymous id if that has lost its link.
func relink(l *lake.Lake, t, links *lake.Table, revision string) *amend.Edit {
	edit := setPersons(t, unnamed(t), "LEFT JOIN", selectStored(l, links.Files))
	edit.Change = lake.Change{Action: lake.LinkAction, Properties: map[string]string{revisionProperty: revision}}
	return edit
}

func setPersons(t *lake.Table, files []*lake.File, join, links string) *amend.Edit {
	const person = "coalesce(link.user_id, stored.anonymous_id)"
	shared, app := t.Def.Declared.SharedIdentities, "NULL::VARCHAR"
	if has(t, appColumn, schema.Text) {
		app = "stored.app_id"
	}
	clauses := fmt.Sprintf("%s (%s) link ON link.anonymous_id = stored.anonymous_id AND %s = %s WHERE NOT (%s) AND %s AND stored.person_id IS DISTINCT FROM %s",
		join, links, scope(shared, "link.app_id"), scope(shared, app), somebody("stored.user_id"), somebody("stored.anonymous_id"), person)
	return &amend.Edit{Files: files, Set: []string{personColumn}, Rows: amend.Select(t, files, "person_id: "+person, clauses)}
}
