package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/advisor"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/layout"
	"tarn/internal/profile"
	"tarn/internal/querylog"
	"tarn/internal/schema"
)

const (
	// frequentRuns is how often a query must have run for a finding.
	frequentRuns = 5
	// A scan reads at least this share of the files.
	scanShare = 0.9
	// While a server compacts a table, some dozens of small files are on their way.
	manyWhileCompacted = 10 * manyInOnePlace
)

// Examiner examines a lake's tables. Their rows are filed by their own time, in one notation, and are all in the
// catalog, so only four kinds of finding apply.
type Examiner struct {
	Shell
	Lake   *lake.Lake
	Engine *engine.Engine
}

type examination struct {
	Examiner
	table  *lake.Table
	report *Report
	// advice is nil until a finding needs it, as it reads the whole table.
	advice *profile.Advice
}

// Table adds a table's findings to a report. The caller holds a lease.
func (e Examiner) Table(ctx context.Context, t *lake.Table, report *Report) error {
	if report.Files += len(t.Files); t.Rows() == 0 {
		return nil
	}
	x := &examination{Examiner: e, table: t, report: report}
	x.checkMerging(time.Now())
	if schema.IsCompanion(t.Name) { // its layout is not the user's to change
		return nil
	}
	x.checkMisfits()
	return cmp.Or(x.checkSplit(ctx), x.checkSkew(ctx), x.checkScans(ctx))
}

func (x *examination) found(kind Kind, fix, format string, args ...any) {
	x.report.Findings = append(x.report.Findings, Finding{Table: x.table.Name, Kind: kind, Evidence: fmt.Sprintf(format, args...), Fix: fix})
}

func (x *examination) advise(ctx context.Context) (err error) {
	if x.advice == nil {
		x.advice, err = profile.Advise(ctx, x.Lake, x.Engine, x.table, 0)
	}
	return err
}

// Relayout is the commands that give a table a layout, and rewrite its rows at once.
func (s Shell) Relayout(table string, partition, sort []string) string {
	list := func(items []string) string { return cmp.Or(strings.Join(items, ","), schema.NoColumn) }
	return s.Command("table", "alter", table, "--partition", list(partition), "--sort", list(sort)) + " && " + s.Command("table", "compact", table)
}

// checkMerging finds small files that could be one.
func (x *examination) checkMerging(now time.Time) {
	places := map[string][]int64{}
	for _, f := range x.table.Files {
		if f.Bytes < smallBytes {
			places[f.Tuple()] = append(places[f.Tuple()], f.Bytes)
		}
	}
	var sizes []int64
	var partitions int
	for _, place := range places {
		if len(place) >= crowded {
			sizes, partitions = append(sizes, place...), partitions+1
		}
	}
	many := manyInOnePlace
	if slices.ContainsFunc(x.table.History(), func(s lake.Snapshot) bool { return s.Action == lake.CompactAction && now.Sub(s.Time) < lake.QuietAfter }) {
		many = manyWhileCompacted
	}
	if len(sizes) >= many {
		x.found(SmallFiles, x.Command("table", "compact", x.table.Name), "%d of %s are under %s, with a median of %s, and could be merged in %s",
			len(sizes), count(len(x.table.Files), "file"), size(smallBytes), size(median(sizes)), count(partitions, "partition"))
	}
}

// checkSplit finds a partitioning that no compaction can give large files.
func (x *examination) checkSplit(ctx context.Context) error {
	t := x.table
	if len(t.Files) < manyInOnePlace || len(t.Misplaced()) > 0 || layout.TinyNote(t) == "" {
		return nil
	}
	if err := x.advise(ctx); err != nil {
		return err
	}
	x.found(SmallFiles, x.Relayout(t.Name, x.advice.Partition, x.advice.Sort), "the partitioning [%s] makes %s of %s on average; [%s] would make %s",
		strings.Join(schema.FieldNames(t.Def.PartitionFields()), ", "), count(len(t.Files), "file"), size(t.Bytes()/int64(len(t.Files))),
		strings.Join(x.advice.Partition, ", "), x.advice.Expected)
	return nil
}

func (x *examination) checkSkew(ctx context.Context) error {
	t, fields := x.table, x.table.Def.PartitionFields()
	var evidence []string
	var kept []schema.PartitionField
	for _, f := range fields {
		if kept = append(kept, f); f.Column == "" {
			continue
		}
		p, err := profile.Of(ctx, x.Lake, t, f.Column)
		if err != nil {
			return err
		}
		c := p.Columns[0]
		value, share := c.Heaviest(p.Rows)
		if c.Distinct+min(c.Nulls, 1) > 2 && c.Lopsided(p.Rows) || share >= 0.2 && share*float64(f.Buckets) >= skewedTimes {
			kept = kept[:len(kept)-1]
			evidence = append(evidence, fmt.Sprintf("%s of the rows have the %s %s, and so share one part of %s", profile.Percent(share), f.Column, value, f))
		}
	}
	if len(evidence) > 0 {
		x.found(Skew, x.Relayout(t.Name, schema.FieldNames(kept), t.Def.Sort), "%s", strings.Join(evidence, "; "))
	}
	return nil
}

func (x *examination) checkMisfits() {
	var evidence []string
	fix := []string{"table", "alter", x.table.Name}
	for _, c := range x.table.Def.Columns {
		if c.Misfits > 0 && c.Type != schema.Text && !x.table.Def.Declared.Derives(c.Name) {
			evidence = append(evidence, fmt.Sprintf("%s (%s) has %s of another type", c.Name, c.Type, count(c.Misfits, "value")))
			fix = append(fix, "--type", c.Name+"=text")
		}
	}
	if len(evidence) > 0 {
		x.found(TypeConflicts, x.Command(fix...), "%s: queries read them as NULL, and they are in %s", some(evidence), schema.ExtraColumn)
	}
}

// checkScans finds the frequent queries that open every file. A layout can help those with a filter, and a rollup the others.
func (x *examination) checkScans(ctx context.Context) error {
	t := x.table
	shapes, err := querylog.Read(ctx, x.Lake.DB(), t.Name)
	if err != nil {
		return err
	}
	var filtered, others scans
	for _, shape := range shapes {
		read := shape.Read(t.Name)
		if shape.Runs < frequentRuns || shape.RollupRuns > 0 || float64(read.FilesRead) < scanShare*float64(read.FilesTotal) ||
			len(served(read, t.Def.PartitionFields(), t.Def.Sort, t.Def.Roles.Time)) > 0 {
			continue
		}
		columns, err := x.servedByAdvice(ctx, read)
		if err != nil {
			return err
		}
		if len(columns) > 0 {
			filtered.add(shape, read, columns)
		} else {
			others.add(shape, read, nil)
		}
	}
	if filtered.runs > 0 {
		x.found(FullScans, x.Relayout(t.Name, x.advice.Partition, x.advice.Sort),
			"%s: they filter on %s, by which the table is neither partitioned nor sorted", filtered, some(filtered.columns))
	}
	if others.runs == 0 {
		return nil
	}
	tuned, err := advisor.Tune(ctx, x.Lake, x.Engine, t.Name, time.Now(), advisor.Options{DryRun: true})
	if i := slices.IndexFunc(tuned.Decisions, func(d advisor.Decision) bool { return d.Action == advisor.Built }); i >= 0 {
		x.found(FullScans, x.Command("rollup", "tune", t.Name), "%s: no partition helps them, but a rollup of about %s would", others, count(tuned.Decisions[i].Rows, "row"))
	}
	return err
}

func (x *examination) servedByAdvice(ctx context.Context, read querylog.TableRead) ([]string, error) {
	if len(read.Filters) == 0 {
		return nil, nil
	}
	if err := x.advise(ctx); err != nil {
		return nil, err
	}
	fields, err := schema.ParsePartition(strings.Join(x.advice.Partition, ","))
	return served(read, fields, x.advice.Sort, x.table.Def.Roles.Time), err
}

// served are the columns of a query's filters, other than the time, that a layout lets it skip rows by.
func served(read querylog.TableRead, fields []schema.PartitionField, sort []string, timeColumn string) (columns []string) {
	lead := slices.IndexFunc(sort, func(column string) bool {
		return !slices.Contains(fields, schema.PartitionField{Transform: schema.ByValue, Column: column})
	})
	for _, filter := range read.Filters {
		divides := slices.ContainsFunc(fields, func(f schema.PartitionField) bool { return f.Column == filter.Column })
		if filter.Column != timeColumn && (divides || lead >= 0 && sort[lead] == filter.Column) {
			columns = append(columns, filter.Column)
		}
	}
	return columns
}

// scans sums logged queries up. It has none of their text, which may name other tables.
type scans struct {
	runs, files, bytes int64
	columns            []string
}

func (s *scans) add(shape querylog.Shape, read querylog.TableRead, columns []string) {
	s.runs, s.files, s.bytes = s.runs+shape.Runs, s.files+read.FilesRead, s.bytes+read.Bytes
	s.columns = append(s.columns, columns...)
	slices.Sort(s.columns)
	s.columns = slices.Compact(s.columns)
}

func (s scans) String() string {
	return fmt.Sprintf("%d logged queries read the whole table (%s and %s each)", s.runs, count(s.files/s.runs, "file"), size(s.bytes/s.runs))
}
