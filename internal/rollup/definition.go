// Package rollup keeps summaries of tables as derived tables, and rewrites queries to read them.
//
// A rollup's row stands for all source rows with the same dimensions in one bucket of time. A query reads it as one
// such row with a weight, beside the source rows that no rollup covers, which weigh one each.
package rollup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tarn/internal/schema"
)

// Definition says what a rollup keeps. What a query needs is a Definition too: the smallest that serves it.
// It holds none of the query's values.
type Definition struct {
	Table string `json:"table"`
	// Dimensions are columns, or sign(COLUMN) where only tests against null and zero matter.
	Dimensions []string `json:"dimensions"`
	// Measures are sum, count, min or max of a column or of arithmetic on columns. count(*) is always kept.
	Measures []string `json:"measures"`
	Grain    Grain    `json:"grain" enum:"month,day,hour,quarter-hour,minute"`
	// Zones are those besides UTC whose days or hours are whole too.
	Zones []string `json:"zones,omitempty"`
}

// normal gives equal definitions one form.
func (d Definition) normal() Definition {
	dimensions := sortedSet(d.Dimensions)
	d.Dimensions = slices.DeleteFunc(slices.Clone(dimensions), func(name string) bool {
		column, signed := dimensionOf(name)
		return signed && slices.Contains(dimensions, column)
	})
	d.Measures = sortedSet(d.Measures)
	d.Grain = cmp.Or(d.Grain, Month)
	d.Zones = slices.DeleteFunc(sortedSet(d.Zones), d.Grain.suits)
	if len(d.Zones) == 0 {
		d.Zones = nil
	} else if d.Grain == Month {
		d.Grain = Day // a month's files hold a month in UTC
	}
	return d
}

func sortedSet(lists ...[]string) []string {
	set := append([]string{}, slices.Concat(lists...)...)
	slices.Sort(set)
	return slices.Compact(set)
}

// Merge is the smallest definition that serves both, which must be of one table.
func (d Definition) Merge(other Definition) Definition {
	return Definition{
		Table: d.Table, Dimensions: slices.Concat(d.Dimensions, other.Dimensions), Measures: slices.Concat(d.Measures, other.Measures),
		Grain: finest(d.Grain, other.Grain), Zones: slices.Concat(d.Zones, other.Zones),
	}.normal()
}

// Serves reports whether a rollup of this definition can answer a query with that need.
func (d Definition) Serves(need Definition) bool {
	lacksZone := func(zone string) bool { return !slices.Contains(d.Zones, zone) && !d.Grain.suits(zone) }
	return d.Table == need.Table && len(d.lacks(need)) == 0 && d.Grain.width() <= need.Grain.width() && !slices.ContainsFunc(need.Zones, lacksZone)
}

// lacks lists the dimensions and measures of a need that cannot be had from d.
func (d Definition) lacks(need Definition) (missing []string) {
	for _, name := range need.Dimensions {
		if column, _ := dimensionOf(name); !d.groupsBy(name) && !d.groupsBy(column) {
			missing = append(missing, name)
		}
	}
	for _, name := range need.Measures {
		if !slices.Contains(d.Measures, name) && slices.ContainsFunc(measure(name).columns(), func(c string) bool { return !d.groupsBy(c) }) {
			missing = append(missing, name)
		}
	}
	return missing
}

func (d Definition) groupsBy(dimension string) bool { return slices.Contains(d.Dimensions, dimension) }

// Name is that of the rollup's table. Equal definitions have the same.
func (d Definition) Name() string { return schema.RollupName(d.Table, xxh3.HashString(d.String())) }

func (d Definition) String() string {
	d = d.normal()
	return strings.Join(append([]string{string(rowCount)}, d.Measures...), ", ") + " by " + strings.Join(append(d.Dimensions, d.grainText()), ", ")
}

func (d Definition) grainText() string {
	if len(d.Zones) == 0 {
		return string(d.Grain)
	}
	return fmt.Sprintf("%s (also in %s)", d.Grain, strings.Join(d.Zones, ", "))
}

// fit checks a definition against its table, and adds the app, by which a key's scope goes.
func (d Definition) fit(def *schema.Table) (Definition, error) {
	if def.Roles.App != "" {
		d.Dimensions = append(slices.Clip(d.Dimensions), def.Roles.App)
	}
	if d.Grain != "" && !slices.Contains(grains, d.Grain) {
		return d, fmt.Errorf("unknown grain %q: use month, day, hour, quarter-hour or minute", d.Grain)
	}
	for _, zone := range d.Zones {
		if _, err := schema.Zone(zone); err != nil {
			return d, err
		}
	}
	if d = d.normal(); def.Roles.Time == "" && d.Grain != Month {
		return d, fmt.Errorf("the table %s has no time column, so its rollups have no grain or zone", d.Table)
	}
	_, err := d.columns(def)
	return d, err
}
