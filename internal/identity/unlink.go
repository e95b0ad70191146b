package identity

import (
	"context"
	"crypto/rand"
	"fmt"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
)

// Unlink removes the links that a load has made, before it is undone. The caller holds the table's Turn
// until then. The next Apply finds the links that other rows ask for, and corrects all persons.
func Unlink(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, load lake.Snapshot) error {
	t, err := l.Find(ctx, table)
	if !Linkable(t) {
		return err
	}
	links, err := findLinks(ctx, l, t.Name)
	if links == nil {
		return err
	}
	files, err := t.UndoneFiles(load)
	if err != nil {
		return err
	}
	_, err = amend.Commit(ctx, l, eng, links.Name, func(links *lake.Table, _ *engine.Session) (*amend.Edit, error) {
		clauses := fmt.Sprintf(`SEMI JOIN (%s) claim ON claim.anonymous_id = stored.anonymous_id
			AND (claim.user_id, claim.app_id, claim.linked_at, claim._source) IS NOT DISTINCT FROM (stored.user_id, stored.app_id, stored.linked_at, stored._source)`,
			selectClaims(t, files))
		return &amend.Edit{
			Change: lake.Change{Action: "unlink", Properties: map[string]string{revisionProperty: rand.Text()}},
			Files:  links.Files, Rows: amend.Select(links, links.Files, "", clauses),
		}, nil
	})
	return err
}
