package erase

import (
	"context"
	"slices"

	"tarn/internal/explore"
	"tarn/internal/privacy"
)

// savedViews blanks the people in the dashboards' filters. A short id counts only in a column that names people.
func (f *forgetting) savedViews(ctx context.Context) error {
	stored, err := f.Lake.DB().SavedViews(ctx)
	if err != nil {
		return err
	}
	for _, saved := range stored {
		view, err := explore.DecodeView(saved.Query)
		if err != nil {
			return err
		}
		persons := privacy.PersonColumns("")
		t, err := f.Lake.Find(ctx, view.Table)
		if err != nil {
			return err
		} else if t != nil {
			persons = append(persons, t.Def.Roles.User)
		}
		for _, filter := range view.Filters {
			for i, value := range filter.Values {
				text, _ := f.people.Blanked([]byte(value.Text))
				// Once its table is gone, nothing tells which column named people.
				if f.people.Has(text) && (t == nil || slices.Contains(persons, filter.Column)) {
					text = []byte(privacy.Blank)
				}
				filter.Values[i].Text = string(text)
			}
		}
		if query := view.Query().Encode(); query != saved.Query {
			if err := f.Lake.DB().RewriteView(ctx, saved.ID, query); err != nil {
				return err
			}
		}
	}
	return nil
}
