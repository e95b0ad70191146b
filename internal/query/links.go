package query

import (
	"context"
	"time"

	"tarn/internal/identity"
	"tarn/internal/schema"
)

// noteLinks says how far the links of the query's tables are applied: the earliest time, if there are several.
func (p *plan) noteLinks(ctx context.Context, summary *Summary, asked time.Time) {
	for _, r := range p.reads {
		until, earliest := identity.AppliedUntil(ctx, p.lake, r.table, asked), &summary.Stats.LinksAppliedUntil
		if earliest.IsZero() || !until.IsZero() && until.Before(*earliest) {
			*earliest = until
		}
		if p.use.words[schema.PersonIDColumn] && p.scope.app() == "" {
			summary.Notes = append(summary.Notes, identity.Notes(r.table, until, asked)...)
		}
	}
}
