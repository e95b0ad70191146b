package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/schema"
)

// layoutChanges leaves out what only follows from a change of roles.
func layoutChanges(old, def *schema.Table) (list []string) {
	setting := func(name string, declared bool, before, after []string) {
		if was, is := strings.Join(before, ", "), strings.Join(after, ", "); declared && was != is {
			list = append(list, fmt.Sprintf("%s: %s -> %s", name, cmp.Or(was, schema.NoColumn), cmp.Or(is, schema.NoColumn)))
		}
	}
	// A table without rows has yet to get the columns that its layout names.
	partition := func(t *schema.Table) []string {
		if slices.ContainsFunc(t.Declared.Partition, func(f schema.PartitionField) bool { return !slices.Contains(t.PartitionFields(), f) }) {
			return schema.FieldNames(t.Declared.Partition)
		}
		return schema.FieldNames(t.PartitionFields())
	}
	order := func(t *schema.Table) []string {
		if t.Declared.Sort != nil {
			return t.Declared.Sort
		}
		return t.Sort
	}
	setting("partition", def.Declared.Partition != nil, partition(old), partition(def))
	setting("sort", def.Declared.Sort != nil, order(old), order(def))
	setting("retain", true, []string{old.Declared.Retain()}, []string{def.Declared.Retain()})
	return list
}
