package lake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// retiredPrefix starts the name of a field that is no column any more. Iceberg's Java library, and so Trino, cannot
// read a table if any of its partition specs, however old, names a field that the schema lacks.
const retiredPrefix = "tarn:retired:"

func withoutRetired(s *iceberg.Schema) []iceberg.NestedField {
	return slices.DeleteFunc(s.Fields(), func(f iceberg.NestedField) bool { return strings.HasPrefix(f.Name, retiredPrefix) })
}

// retire deals with the specs whose fields a new schema lacks. They can go if no manifest can name them, as when a declared
// table gets its first rows. Otherwise their fields stay in the schema.
func retire(old table.Metadata, next *iceberg.Schema, mayRemove bool) (_ *iceberg.Schema, removedSpecs []int) {
	mayRemove = mayRemove && neverHadRows(old)
	for _, spec := range old.PartitionSpecs() {
		for _, f := range fieldsOfSpec(&spec) {
			if _, present := next.FindFieldByID(f.source); present {
				continue
			} else if mayRemove {
				removedSpecs = append(removedSpecs, spec.ID())
				break
			}
			if field, ok := schemaOf(old, &spec).FindFieldByID(f.source); ok {
				retired := iceberg.NestedField{ID: field.ID, Name: fmt.Sprint(retiredPrefix, field.ID), Type: field.Type}
				next = iceberg.NewSchema(0, append(next.Fields(), retired)...)
			}
		}
	}
	return next, removedSpecs
}

func neverHadRows(m table.Metadata) bool {
	wholeHistory := int64(len(m.Snapshots())) == m.LastSequenceNumber()
	return wholeHistory && !slices.ContainsFunc(m.Snapshots(), func(s table.Snapshot) bool {
		return s.Summary == nil || s.Summary.Properties[recordsKey] != "0"
	})
}
