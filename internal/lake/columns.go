package lake

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/schema"
)

// ColumnsIn lists at least the columns that pieces of SQL name, and never none. It is for SQL without a star, so that
// no others are fetched from S3.
func (t *Table) ColumnsIn(sql ...string) []schema.Column {
	text := strings.ReplaceAll(strings.ToLower(strings.Join(sql, " ")), `""`, `"`)
	named := slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool {
		name := strings.ToLower(c.Name)
		return !strings.Contains(text, name) || !regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(name)+`($|\W)`).MatchString(text)
	})
	if len(named) == 0 {
		return []schema.Column{t.SmallestColumn()}
	}
	return named
}

// SmallestColumn is for a relation of which only the rows are counted. It goes by the newest file.
func (t *Table) SmallestColumn() schema.Column {
	if len(t.Files) == 0 {
		return t.Def.Columns[0]
	}
	f := t.Files[len(t.Files)-1]
	return slices.MinFunc(t.Def.Columns, func(a, b schema.Column) int { return cmp.Compare(f.Stats(a.ID).Bytes, f.Stats(b.ID).Bytes) })
}
