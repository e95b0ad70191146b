package query

import (
	"context"
	"time"

	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// noteLinks says how far the links of the query's tables are applied: the earliest time, if there are several.
func (p *plan) noteLinks(ctx context.Context, summary *Summary, asked time.Time) {
	for _, r := range p.reads {
		summary.noteLinks(ctx, p.lake, r.table, asked, p.use.words[schema.PersonIDColumn] && p.scope.app() == "")
	}
}

func (s *Summary) noteLinks(ctx context.Context, l *lake.Lake, t *lake.Table, asked time.Time, warn bool) {
	until, earliest := identity.AppliedUntil(ctx, l, t, asked), &s.Stats.LinksAppliedUntil
	if earliest.IsZero() || !until.IsZero() && until.Before(*earliest) {
		*earliest = until
	}
	if warn {
		s.Notes = append(s.Notes, identity.Notes(t, until, asked)...)
	}
}
