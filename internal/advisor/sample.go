package advisor

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

const (
	sampleTable = `"tarn:sample"`
	// sampleRows are drawn from up to sampledPartitions, of each of which about readRows are read at most.
	sampleRows        = 200_000
	sampledPartitions = 4
	readRows          = 2_000_000
)

// sample is random rows of a few partitions. Rows from all over would show too few of any one day to count its groups.
type sample struct {
	session *engine.Session
	table   *lake.Table
	files   []*lake.File
	// partitionRows and monthRows are all the rows of the sampled partitions, and of their months.
	partitionRows, monthRows float64
	months                   int
	known                    map[string]float64
}

func drawSample(ctx context.Context, session *engine.Session, t *lake.Table, demands []*demand) (*sample, error) {
	s := &sample{session: session, table: t, known: map[string]float64{}}
	sampled := map[int32]bool{}
	for _, partition := range partitionsToSample(t) {
		files := t.Partitions(partition, partition)
		rows := float64(lake.LiveRows(files))
		s.partitionRows, sampled[monthOf(t, files[0])] = s.partitionRows+rows, true
		for i := 0; i < len(files); i += 1 + int(rows/readRows) {
			s.files = append(s.files, files[i])
		}
	}
	months := map[int32]bool{}
	for _, f := range t.Files {
		if months[monthOf(t, f)] = true; sampled[monthOf(t, f)] {
			s.monthRows += float64(f.LiveRows())
		}
	}
	s.months = len(months)
	columns := slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool {
		return c.Name != t.Def.Roles.Time && c.Name != t.Def.Roles.App && c.ID != t.Def.Columns[0].ID &&
			!slices.ContainsFunc(demands, func(d *demand) bool { return groupsBy(d.Definition, c) })
	})
	percent := min(100, 100*sampleRows/float64(lake.LiveRows(s.files)))
	return s, session.Exec(ctx, fmt.Sprintf("CREATE TEMP TABLE %s AS FROM (%s) USING SAMPLE %f%% (bernoulli, 1)",
		sampleTable, t.Relation(s.files, lake.RelationOptions{Columns: columns}), percent))
}

func groupsBy(d rollup.Definition, c schema.Column) bool {
	return slices.Contains(d.Dimensions, c.Name) || slices.Contains(d.Dimensions, "sign("+c.Name+")")
}

// partitionsToSample are all of a small table, and else those of rows at even distances.
func partitionsToSample(t *lake.Table) (partitions []int32) {
	all := t.Rows()
	step := all / sampledPartitions
	if all <= sampleRows {
		step = 1
	}
	next, passed := step/2, int64(0)
	for _, f := range t.Files {
		if passed += f.LiveRows(); passed > next {
			partitions = append(partitions, f.Partition)
			next += (passed - next + step - 1) / step * step
		}
	}
	return slices.Compact(partitions)
}

func monthOf(t *lake.Table, f *lake.File) int32 {
	return schema.Monthly.Of(t.Def.Partition.Start(f.Partition).UnixMicro())
}

// groups estimates a rollup's rows.
func (s *sample) groups(ctx context.Context, d rollup.Definition) (float64, error) {
	identity := fmt.Sprint(d.Dimensions, d.Grain, d.Zones)
	if groups, ok := s.known[identity]; ok {
		return groups, nil
	}
	keys, err := d.Keys(s.table)
	if err != nil {
		return 0, err
	}
	var f frequencies
	err = s.session.Query(ctx, fmt.Sprintf(`SELECT coalesce(sum(n), 0)::DOUBLE, count(*), count(*) FILTER (n = 1), count(*) FILTER (n = 2)
		FROM (SELECT count(*) AS n FROM %s GROUP BY hash(%s))`, sampleTable, strings.Join(append(keys, "0"), ", ")), func(rows *sql.Rows) error {
		rows.Next()
		return rows.Scan(&f.rows, &f.groups, &f.once, &f.twice)
	})
	among := s.partitionRows
	if d.Grain == rollup.Month {
		among = s.monthRows
	}
	s.known[identity] = max(1, f.groupsAmong(among)*float64(s.table.Rows())/among)
	return s.known[identity], err
}

// frequencies count a sample's rows and groups, and the groups that it has once and twice.
type frequencies struct{ rows, groups, once, twice float64 }

// groupsAmong extrapolates to more rows, as ecologists do from the species that they saw once and twice (Chao).
func (f frequencies) groupsAmong(rows float64) float64 {
	if f.once == 0 || rows <= f.rows {
		return f.groups
	}
	unseen := f.once * f.once / (2 * (f.twice + 1))
	return f.groups - unseen*math.Expm1((rows-f.rows)*math.Log1p(-f.once/(f.rows*unseen+f.once)))
}

// What Parquet takes, roughly.
const (
	countBytes   = 1.5
	measureBytes = 4
	// Sorting makes a dimension smaller than it is in the table.
	sortedShare = 0.5
	// columnBytes is what a column adds to a file, whatever its rows.
	columnBytes = 200
)

func (s *sample) estimate(ctx context.Context, d rollup.Definition) (*candidate, error) {
	rows, err := s.groups(ctx, d)
	rowBytes, sourceRows := countBytes+measureBytes*float64(len(d.Measures)), max(1, float64(lake.LiveRows(s.files)))
	for _, c := range s.table.Def.Columns {
		if slices.Contains(d.Dimensions, c.Name) {
			for _, f := range s.files {
				rowBytes += sortedShare * float64(f.Stats(c.ID).Bytes) / sourceRows
			}
		}
	}
	fixed := s.months * columnBytes * (2 + len(d.Dimensions) + len(d.Measures))
	return &candidate{Definition: d, rows: int64(rows), bytes: int64(rows*rowBytes) + int64(fixed)}, err
}
