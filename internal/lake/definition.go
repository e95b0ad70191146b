package lake

import (
	"encoding/json"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/schema"
)

// definitionProperty holds what Iceberg's own metadata cannot say about a table: roles, zone, spellings, finer types.
const definitionProperty = "tarn.definition"

var icebergTypes = [...]iceberg.Type{
	schema.Unknown:   iceberg.PrimitiveTypes.String,
	schema.Bool:      iceberg.PrimitiveTypes.Bool,
	schema.Long:      iceberg.PrimitiveTypes.Int64,
	schema.Double:    iceberg.PrimitiveTypes.Float64,
	schema.Date:      iceberg.PrimitiveTypes.Date,
	schema.Timestamp: iceberg.PrimitiveTypes.TimestampTz,
	schema.Text:      iceberg.PrimitiveTypes.String,
	schema.JSON:      iceberg.PrimitiveTypes.String,
	schema.Binary:    iceberg.PrimitiveTypes.Binary,
}

func icebergSchema(def *schema.Table) *iceberg.Schema {
	fields := make([]iceberg.NestedField, len(def.Columns))
	for i, c := range def.Columns {
		fields[i] = iceberg.NestedField{ID: c.ID, Name: c.Name, Type: icebergTypes[c.Type], Required: c.Required}
	}
	return iceberg.NewSchema(0, fields...)
}

func decodeDefinition(stored *iceberg.Schema, property string) (*schema.Table, error) {
	def, fields := &schema.Table{}, withoutRetired(stored)
	if err := json.Unmarshal([]byte(property), def); err != nil {
		return nil, fmt.Errorf("the property %s is damaged: %w", definitionProperty, err)
	}
	if len(fields) != len(def.Columns) {
		return nil, fmt.Errorf("another engine has changed the columns: there are %d, and %s lists %d", len(fields), definitionProperty, len(def.Columns))
	}
	for i, field := range fields {
		c := &def.Columns[i]
		if field.Name != c.Name || !field.Type.Equals(icebergTypes[c.Type]) {
			return nil, fmt.Errorf("another engine has changed the column %s to %s %s", c, field.Name, field.Type)
		}
		c.ID, c.Required = field.ID, field.Required
	}
	return def, nil
}

func sortOrder(def *schema.Table) (table.SortOrder, error) {
	if len(def.Sort) == 0 {
		return table.UnsortedSortOrder, nil
	}
	var fields []table.SortField
	for _, name := range def.Sort {
		fields = append(fields, table.SortField{
			SourceIDs: []int{def.Columns[def.Index(name)].ID}, Transform: iceberg.IdentityTransform{},
			Direction: table.SortASC, NullOrder: table.NullsFirst,
		})
	}
	return table.NewSortOrder(table.InitialSortOrderID, fields)
}

// lastAdded is Iceberg's id for the schema, spec or order that the same commit adds.
const lastAdded = -1

// define gives the updates that take a table, which may be nil, to def. A new table's spec takes the place of the
// empty one, unless a server applies them, which cannot be told so.
func define(current *Table, def *schema.Table, byServer bool) ([]table.Update, error) {
	property, err := json.Marshal(def)
	if err != nil {
		return nil, err
	}
	order, err := sortOrder(def)
	if err != nil {
		return nil, err
	}
	var known []iceberg.PartitionSpec
	var removed []int
	next := icebergSchema(def)
	if current != nil {
		known = current.metadata.PartitionSpecs()
		next, removed = retire(current.metadata, next, !byServer) // not every server can remove a spec
	}
	updates := []table.Update{
		table.NewAddSchemaUpdate(next), table.NewSetCurrentSchemaUpdate(lastAdded),
		table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded),
		table.NewSetPropertiesUpdate(iceberg.Properties{definitionProperty: string(property)}),
	}
	fields := specFields(def, def.PartitionFields())
	if spec := findSpec(known, fields); spec != nil {
		updates = append(updates, table.NewSetDefaultSpecUpdate(spec.ID()))
	} else {
		updates = append(updates, table.NewAddPartitionSpecUpdate(newSpec(known, fields), current == nil && !byServer), table.NewSetDefaultSpecUpdate(lastAdded))
	}
	if removed != nil {
		updates = append(updates, table.NewRemoveSpecUpdate(removed))
	}
	return updates, nil
}
