package rollup

import (
	"regexp"
	"strings"

	"tarn/internal/schema"
)

var writtenMeasure = regexp.MustCompile(`^\s*(\w+)\s*\((.*)\)\s*$`)

// Resolve turns a definition as people write it into one of a table. It takes the source's spelling of a column, spaces,
// avg and count(*), and passes over the time column among the dimensions. The grain is a day unless one is given.
func (d Definition) Resolve(def *schema.Table) (Definition, error) {
	resolved := Definition{Table: d.Table, Grain: d.Grain, Zones: d.Zones}
	if d.Grain == "" && def.Roles.Time != "" {
		resolved.Grain = Day
	}
	for _, written := range d.Dimensions {
		name, signed := dimensionOf(strings.TrimSpace(written))
		switch c, err := def.Column(name); {
		case err != nil:
			return d, err
		case c.Name == def.Roles.Time:
		case signed:
			resolved.Dimensions = append(resolved.Dimensions, signDimension(c.Name))
		default:
			resolved.Dimensions = append(resolved.Dimensions, c.Name)
		}
	}
	for _, written := range d.Measures {
		match := writtenMeasure.FindStringSubmatch(written)
		if match == nil {
			return d, errNoMeasure(written)
		}
		function, term := strings.ToLower(match[1]), resolveTerm(def, match[2])
		if function == "avg" {
			resolved.Measures = append(resolved.Measures, string(measureOf("sum", term)), string(measureOf("count", term)))
		} else if m := measureOf(function, term); m != rowCount {
			resolved.Measures = append(resolved.Measures, string(m))
		}
	}
	return resolved, nil
}

func resolveTerm(def *schema.Table, term string) string {
	// Punctuation in a spelling stands for _, but in a term it may be arithmetic.
	if c, err := def.Column(term); err == nil && (c.Spelling == term || !strings.ContainsAny(term, "+-*/")) {
		return c.Name
	}
	return columnPattern.ReplaceAllStringFunc(strings.ReplaceAll(term, " ", ""), schema.ColumnName)
}
