package profile

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	// fewValues is the most for which each value could have a partition. From manyValues, a hash spreads them evenly.
	fewValues, manyValues = 100, 1000
	// evenShare is the most that one value may have for buckets to be even.
	evenShare = 0.05
	// A column grows if the values of the first third of the rows had settled, each seen settledRows times on
	// average, and yet a tenth more came later.
	settledRows, growthFactor = 10, 1.1
)

// Heaviest is the value, or null, with the most rows, and its share of them.
func (c Column) Heaviest(rows int64) (value string, share float64) {
	if nulls := float64(c.Nulls) / float64(max(rows, 1)); nulls > c.TopShare || len(c.Top) == 0 {
		return "null", nulls
	}
	if c.Type == schema.Text.String() {
		return fmt.Sprintf("%q", c.Top[0].Value), c.TopShare
	}
	return c.Top[0].Value, c.TopShare
}

// Lopsided reports whether one of a column's values would take most of the rows, and far more than the others.
func (c Column) Lopsided(rows int64) bool {
	_, share := c.Heaviest(rows)
	others := float64(c.Distinct + min(c.Nulls, 1) - 1)
	return share >= 0.9 || share >= 0.5 && others >= 2 && share >= 5*(1-share)/others
}

// identifies reports whether a column has many values at any time, as an id does, and not only over the years.
func (c Column) identifies(rows int64) bool {
	return c.Growth[0] >= manyValues || c.Distinct > max(rows/4, 2)
}

// objections are why a column should divide no files, at any volume.
func (a *adviser) objections(ctx context.Context, c Column) (string, error) {
	var objections []string
	rows := a.profile.Rows
	value, share := c.Heaviest(rows)
	// Queries name one app at a time, so the others gain even beside a large one.
	tolerated := c.Name == a.table.Def.Roles.App && share < 0.9
	if c.Lopsided(rows) && !tolerated || c.Distinct > fewValues && share > evenShare {
		objections = append(objections, fmt.Sprintf("skew: %s of the rows are %s, and would all share one partition or bucket", Percent(share), value))
	}
	if a.typeOf(c).Partitionable(schema.ByValue) && !c.identifies(rows) {
		earlyRows, early, err := a.earlyValues(ctx, c)
		if err != nil {
			return "", err
		}
		if earlyRows >= settledRows*early && c.Distinct >= early+2 && float64(c.Distinct) >= growthFactor*float64(early) {
			objections = append(objections, fmt.Sprintf("growth: it went from %s values to %s, and each new one would add partitions while the old ones dwindle",
				humanize.Comma(early), humanize.Comma(c.Distinct)))
		}
	}
	return strings.Join(objections, "; "), nil
}

// earlyValues counts about the first third of the rows, and a column's values in them.
func (a *adviser) earlyValues(ctx context.Context, c Column) (rows, values int64, err error) {
	t, periods := a.table, a.profile.Periods
	for i, period := range periods {
		if rows, values = rows+period.Rows, c.Growth[i]; 3*rows >= a.profile.Rows {
			break
		}
	}
	if 2*rows <= a.profile.Rows || t.Def.Roles.Time == "" || c.Distinct <= 2 {
		return rows, values, nil
	}
	// The periods are too coarse to tell.
	query := fmt.Sprintf(`WITH r AS NOT MATERIALIZED (SELECT epoch_us(%s) AS t, %s AS v FROM (%s))
		SELECT count(*), count(DISTINCT v) FROM r WHERE t <= (SELECT min(t) + (max(t) - min(t)) // 3 FROM r)`,
		engine.Ident(t.Def.Roles.Time), engine.Ident(c.Name), t.Relation(t.Files, lake.RelationOptions{Columns: t.ColumnsIn(t.Def.Roles.Time, c.Name)}))
	err = a.engine.Query(ctx, engine.Statement{SQL: query}, func(result *sql.Rows) error {
		result.Next()
		return result.Scan(&rows, &values)
	})
	return rows, values, err
}

func (a *adviser) typeOf(c Column) schema.Type {
	return a.table.Def.Columns[a.table.Def.Index(c.Name)].Type
}
