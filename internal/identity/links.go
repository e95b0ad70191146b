package identity

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Link says that an anonymous id is a user's. App is where that was said.
type Link struct {
	App, AnonymousID, UserID string
}

// findLinks gives the table of a table's links, or nil while there is none.
func findLinks(ctx context.Context, l *lake.Lake, table string) (*lake.Table, error) {
	links, err := l.Find(ctx, table+schema.IdentitiesSuffix)
	if links != nil && !has(links, "linked_at", schema.Timestamp) {
		return nil, fmt.Errorf("the table %s was loaded under the name that the links of %s need: copy its rows to another table, and drop it", links.Name, table)
	}
	return links, err
}

// selectStored is a query for the links in some of their files.
func selectStored(l *lake.Lake, files []*lake.File) string {
	return l.Draft("", &linksDef, nil).Relation(files, lake.RelationOptions{})
}

func filesOf(links *lake.Table) []*lake.File {
	if links == nil {
		return nil
	}
	return links.Files
}

// claiming lists the files of later commits than sequence that may have an identify or an alias.
func claiming(t *lake.Table, sequence int64) []*lake.File {
	return after(sequence, t.Prune(lake.And{anyOf(column(t, typeColumn), "identify", "alias"), lake.IsNull{Column: column(t, userColumn), Not: true}}))
}

// selectClaims is a query for the links that some files ask for, with the columns of linksDef and the time of the call.
func selectClaims(t *lake.Table, files []*lake.File) string {
	previous, sent := columnOrNull(t, previousColumn, schema.Text), columnOrNull(t, t.Def.Roles.Time, schema.Timestamp)
	anonymous := fmt.Sprintf("CASE WHEN type = 'alias' AND %s THEN %s ELSE anonymous_id END", somebody(previous), previous)
	rows := relation(t, files, appColumn, typeColumn, userColumn, anonymousColumn, previousColumn, personColumn, receivedColumn, t.Def.Roles.Time, schema.SourceColumn)
	// The row's person is its user in the form that the table stores.
	return fmt.Sprintf(`FROM (SELECT %s AS app_id, %s AS anonymous_id, person_id AS user_id, coalesce(%s, %s) AS linked_at, %s AS _source, %[4]s AS sent
		FROM (%[6]s) WHERE type IN ('identify', 'alias') AND %s) WHERE %s AND anonymous_id <> user_id`,
		columnOrNull(t, appColumn, schema.Text), anonymous, columnOrNull(t, receivedColumn, schema.Timestamp), sent,
		columnOrNull(t, schema.SourceColumn, schema.Text), rows, somebody(userColumn), somebody(anonymousColumn))
}

// selectWinners is a query for the first claim to each anonymous id that has no link among the stored ones.
func selectWinners(shared schema.SharedIdentities, claims, stored string) string {
	return fmt.Sprintf(`SELECT * EXCLUDE (sent) FROM (%s) claim
		ANTI JOIN (%s) link ON claim.anonymous_id = link.anonymous_id AND %s = %s
		QUALIFY row_number() OVER (PARTITION BY claim.anonymous_id, %[3]s ORDER BY linked_at, sent, user_id, app_id) = 1`,
		claims, stored, scope(shared, "claim.app_id"), scope(shared, "link.app_id"))
}

// discover stores the links that the commits after sequence make, and returns all links. If the table has been told to
// share or to anonymize its ids in another way than the links know, it chooses all winners anew.
func discover(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, sequence int64) (*lake.Table, error) {
	name, shared := t.Name+schema.IdentitiesSuffix, t.Def.Declared.SharedIdentities
	return l.Commit(ctx, name, func(links *lake.Table) (*lake.Change, error) {
		change := &lake.Change{Action: lake.LinkAction, Properties: map[string]string{sharedProperty: shared.String(), hashedProperty: hashed(t)}}
		if links == nil {
			change.Def = linksDef.Clone()
		}
		files := claiming(t, sequence)
		claims, stored := selectClaims(t, files), selectStored(l, filesOf(links))
		anew := links != nil && (links.Properties[sharedProperty] != shared.String() || links.Properties[hashedProperty] != hashed(t))
		if anew {
			if claims = selectClaims(t, claiming(t, 0)); links.Properties[hashedProperty] == hashed(t) {
				claims = fmt.Sprintf("(%s) UNION ALL SELECT *, NULL FROM (%s)", claims, stored) // their rows may be gone by now
			}
			stored, change.Remove, change.Properties[revisionProperty] = selectStored(l, nil), links.Files, rand.Text()
		} else if len(files) == 0 {
			return nil, nil
		}
		err := eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
			change.Add, err = l.WriteSelect(ctx, s, name, &linksDef, selectWinners(shared, claims, stored), lake.Origin{})
			return err
		})
		if len(change.Add) == 0 && !anew {
			return nil, err
		}
		return change, err
	})
}

// LinkedIDs lists the links of some users in a table, with those that its newest rows are about to make.
func LinkedIDs(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, users []string) (found []Link, err error) {
	defer l.Lease()()
	t, err := l.Find(ctx, table)
	if !Linkable(t) || len(users) == 0 {
		return nil, err
	}
	links, done, err := progress(ctx, l, t)
	if err != nil {
		return nil, err
	}
	stored := selectStored(l, filesOf(links))
	query := fmt.Sprintf("SELECT coalesce(app_id, ''), anonymous_id, user_id FROM ((%s) UNION ALL (%s)) WHERE user_id IN (%s) ORDER BY ALL",
		stored, selectWinners(t.Def.Declared.SharedIdentities, selectClaims(t, claiming(t, done.Rows)), stored), literals(users))
	err = eachLink(ctx, eng, query, func(link Link) error {
		found = append(found, link)
		return nil
	})
	return found, err
}

func eachLink(ctx context.Context, eng *engine.Engine, query string, use func(Link) error) error {
	return eng.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		for rows.Next() {
			var link Link
			if err := rows.Scan(&link.App, &link.AnonymousID, &link.UserID); err != nil {
				return err
			}
			if err := use(link); err != nil {
				return err
			}
		}
		return nil
	})
}
