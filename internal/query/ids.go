package query

import (
	"context"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

// narrowByID keeps the files that the id index names, if the filter allows only certain ids. Within those files, the
// id's bloom filters lead the engine to the row groups.
func (r *read) narrowByID(ctx context.Context, s *engine.Session) error {
	var lists []string
	for _, name := range r.table.Def.Roles.IDs() {
		values := allowedValues(r.filter, name)
		if len(values) == 0 {
			return nil
		}
		lists = append(lists, "(VALUES ("+strings.Join(values, "), (")+"))")
	}
	if len(lists) == 0 || len(r.files) < 2 {
		return nil
	}
	holders, err := r.table.FilesWithIDs(ctx, s, "FROM "+strings.Join(lists, ", "))
	holds := map[*lake.File]bool{}
	for _, f := range holders {
		holds[f] = true
	}
	r.files = slices.DeleteFunc(slices.Clone(r.files), func(f *lake.File) bool { return !holds[f] })
	return err
}

// allowedValues lists, as literals, all values of a text column that may pass a filter. It is empty if any may.
func allowedValues(filter lake.Filter, column string) (values []string) {
	switch filter := filter.(type) {
	case lake.Compare:
		if filter.Column.Name == column && filter.Op == lake.Equal {
			return []string{engine.Literal(filter.Value.Text)}
		}
	case lake.And:
		for _, part := range filter {
			if values = allowedValues(part, column); len(values) > 0 {
				break
			}
		}
	case lake.Or:
		for _, part := range filter {
			own := allowedValues(part, column)
			if len(own) == 0 {
				return nil
			}
			values = append(values, own...)
		}
	}
	return values
}
