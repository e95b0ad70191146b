package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

func contradiction(flag, given, table, stored string) error {
	return fmt.Errorf("--%s %s contradicts the table %s, whose %[1]s is %[4]s: leave the flag out, or change the table with `tarn apply`",
		flag, given, table, stored)
}

// followDeclared takes what a table's declaration says as if flags had said it, for the load that brings its first rows.
func (j *job) followDeclared(t *lake.Table) (err error) {
	roles := j.Roles.All()
	for i, declared := range j.declared.Roles.All() {
		given := roles[i]
		names := given.Columns()
		for i, spelling := range names {
			names[i] = schema.ColumnName(spelling)
		}
		if slices.Sort(names); *given.Column != "" && *declared.Column != "" && !slices.Equal(names, declared.Columns()) {
			return contradiction(given.Name, *given.Column, j.Table, *declared.Column)
		}
		*given.Column = cmp.Or(*declared.Column, *given.Column)
	}
	if zone := j.declared.Timezone; j.Timezone != "" && zone != "" && zone != j.Timezone {
		return contradiction("timezone", j.Timezone, j.Table, zone)
	}
	j.Timezone = cmp.Or(j.declared.Timezone, j.Timezone)
	if j.def = j.trackingDef(); j.def != nil && j.declared.Applied {
		j.def, err = wrangle.Reseed(j.def, j.declared, t.LastColumnID())
	}
	return err
}

// attachRules makes a layout apply the rules of the table, which may be nil.
func (j *job) attachRules(ctx context.Context, t *lake.Table, layout *wrangle.Layout) error {
	err := (&rules{lake: j.lake, engine: j.engine, table: j.Table, stored: t, widen: true}).attach(ctx, layout)
	if err != nil {
		return fmt.Errorf("a rule of %s does not suit these rows; `tarn apply` changes it, or declares its columns' types: %w", j.Table, err)
	}
	return nil
}
