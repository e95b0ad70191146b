package identity

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// epoch changes whenever rows or links that were dealt with must be looked at again. links may be nil.
func epoch(t, links *lake.Table) string {
	text := strings.Join([]string{t.UUID, t.Def.Declared.SharedIdentities.String(), hashed(t), t.Restored()}, " ")
	if links != nil {
		text += " " + links.UUID + " " + links.Properties[revisionProperty]
	}
	return text
}

// progress gives a table's links, which may be nil, and how far they are found and applied.
func progress(ctx context.Context, l *lake.Lake, t *lake.Table) (*lake.Table, state.Linked, error) {
	done, err := l.DB().Linked(ctx, t.Name)
	if err != nil {
		return nil, done, err
	}
	links, err := findLinks(ctx, l, t.Name)
	if done.Epoch != epoch(t, links) {
		done = state.Linked{}
	}
	return links, done, err
}

// pending reports whether the table may have rows that links would change.
func pending(t, links *lake.Table, done state.Linked) bool {
	return len(claiming(t, done.Rows)) > 0 || links != nil && (done.Epoch == "" || len(after(done.Rows, unnamed(t))) > 0)
}

// unnamed lists the files that may have rows with an anonymous id and no user id.
func unnamed(t *lake.Table) []*lake.File {
	user := column(t, userColumn)
	return t.Prune(lake.And{
		lake.Or{lake.IsNull{Column: user}, anyOf(user, schema.NoUsers...)}, lake.IsNull{Column: column(t, anonymousColumn), Not: true},
	})
}

// Pending reports whether Apply has anything to look at. It reads no rows.
func Pending(ctx context.Context, l *lake.Lake, t *lake.Table) (bool, error) {
	if !Linkable(t) {
		return false, nil
	}
	links, done, err := progress(ctx, l, t)
	return err == nil && pending(t, links, done), err
}

// AppliedUntil is a time before which every identify and alias that the table had taken is applied to all rows that
// it had then. It is asked, which must precede the reading of t, if nothing is pending, and zero for a table of
// other rows than tracking events.
func AppliedUntil(ctx context.Context, l *lake.Lake, t *lake.Table, asked time.Time) time.Time {
	if !Linkable(t) {
		return time.Time{}
	}
	until := time.Unix(0, 0)
	switch links, done, err := progress(ctx, l, t); {
	case err != nil || done.Rows > t.Sequence(): // it speaks of a later state than t
	case !pending(t, links, done):
		until = asked
	case done.Epoch != "":
		until = done.Until
	}
	return until.UTC().Truncate(time.Millisecond)
}

// Notes says for people what AppliedUntil gave, if that is before the time that it was asked at.
func Notes(t *lake.Table, until, asked time.Time) []string {
	switch {
	case until.IsZero() || !until.Before(asked.Truncate(time.Millisecond)):
		return nil
	case until.Unix() == 0:
		return []string{fmt.Sprintf("the links of %s are yet to be applied, so anonymous events may not count for their users", t.Name)}
	}
	return []string{fmt.Sprintf("the links of %s are applied up to %s", t.Name, until.Format(time.RFC3339))}
}
