package query

import (
	"fmt"

	"tarn/internal/schema"
)

// misfitNotes name the columns that the query reads and that lack values, because those are in _extra.
func (p *plan) misfitNotes() (notes []string) {
	use := p.use
	if use.words[schema.ExtraColumn] { // its author knows
		return nil
	}
	for _, r := range p.reads {
		def := r.table.Def
		for _, c := range def.Columns {
			// The user's misfits stand for no user, so NULL is right for them.
			if c.Misfits > 0 && c.Name != def.Roles.User && (use.unnamed || use.words[c.Name]) {
				notes = append(notes, fmt.Sprintf("%d value(s) of %s.%s do not fit its type, %s, so they read as NULL and are in _extra; `tarn apply` can declare another type",
					c.Misfits, r.table.Name, c.Name, c.Type))
			}
		}
	}
	return notes
}
