package layout

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	// TinyFileBytes is the mean size below which opening files costs more than splitting them can save.
	TinyFileBytes = 4_000_000
	// GoodFileBytes is the size from which a file's own cost no longer shows.
	GoodFileBytes = 32_000_000
	// An estimate reads whole days or months, until it has about sampledRows.
	sampledRows, leastSpans = 4_000_000, 3
)

// FileSizes are the files of a table under some partitioning, once there is one for each of its tuples.
type FileSizes struct {
	Files int64 `json:"files"`
	// Spans counts the days or months that have rows. A table without a time has one.
	Spans       int64 `json:"spans"`
	MeanBytes   int64 `json:"mean_bytes"`
	MedianBytes int64 `json:"median_bytes"`
}

// Tiny reports whether the files are too small on average.
func (s FileSizes) Tiny() bool { return s.Files > 0 && s.MeanBytes < TinyFileBytes }

func (s FileSizes) String() string {
	return fmt.Sprintf("%s file(s) of %s on average", humanize.Comma(s.Files), humanize.Bytes(uint64(s.MeanBytes)))
}

// Estimate counts the files that a table's rows would make under a partitioning, in days or months spread over the table.
// Without a field for the time, it goes by days.
func Estimate(ctx context.Context, eng *engine.Engine, t *lake.Table, fields []schema.PartitionField) (sizes FileSizes, err error) {
	if t.Rows() == 0 {
		return sizes, nil
	}
	def := t.Def.Clone()
	def.Lay(fields, nil)
	sample, scale := sampleSpans(t, def.PartitionFields())
	err = eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
		sizes, err = countFiles(ctx, s, t.Relation(sample, lake.RelationOptions{}), def, float64(t.Bytes())/float64(t.Rows()))
		return err
	})
	sizes.Files, sizes.Spans = int64(float64(sizes.Files)*scale+0.5), int64(float64(sizes.Spans)*scale+0.5)
	sizes.MeanBytes = t.Bytes() / max(1, sizes.Files)
	return sizes, err
}

// sampleSpans gives the files of some whole days or months, and how many times as many the table has.
func sampleSpans(t *lake.Table, fields []schema.PartitionField) (sample []*lake.File, scale float64) {
	span := func(f *lake.File) int32 { return f.Partition }
	if len(fields) > 0 && fields[0].Transform == schema.ByMonth {
		span = func(f *lake.File) int32 { return schema.Monthly.Of(t.Def.Partition.Start(f.Partition).UnixMicro()) }
	}
	var spans [][]*lake.File
	for i, f := range t.Files {
		if i == 0 || span(f) != span(t.Files[i-1]) {
			spans = append(spans, nil)
		}
		spans[len(spans)-1] = append(spans[len(spans)-1], f)
	}
	n := min(len(spans), max(leastSpans, int(int64(len(spans))*sampledRows/t.Rows())))
	for i := range n {
		sample = append(sample, spans[(2*i+1)*len(spans)/(2*n)]...)
	}
	return sample, float64(len(spans)) / float64(n)
}

// countFiles groups rows as a table's partitioning does, in a session of any zone. The engine's hash stands in for
// Iceberg's: both spread values evenly.
func countFiles(ctx context.Context, s *engine.Session, rows string, def *schema.Table, rowBytes float64) (sizes FileSizes, err error) {
	keys := []string{"0"}
	for _, f := range def.PartitionFields() {
		switch f.Transform {
		case schema.ByValue:
			keys = append(keys, engine.Ident(f.Column))
		case schema.ByBucket:
			keys = append(keys, fmt.Sprintf("hash(%s) %% %d", engine.Ident(f.Column), f.Buckets))
		default:
			utc := "make_timestamp(epoch_us(" + engine.Ident(def.Roles.Time) + "))"
			keys = []string{fmt.Sprintf("date_trunc('%s', %s)", f.Transform.Grain(), utc), fmt.Sprintf("date_trunc('%s', %s)", f.Transform, utc)}
		}
	}
	query := fmt.Sprintf(`SELECT count(*), count(DISTINCT #1), coalesce(avg(#2), 0), coalesce(median(#2), 0)
		FROM (SELECT %s, count(*), %s FROM (%s) GROUP BY ALL)`, keys[0], strings.Join(keys, ", "), rows)
	err = s.Query(ctx, query, func(rows *sql.Rows) error {
		var mean, median float64
		rows.Next()
		err := rows.Scan(&sizes.Files, &sizes.Spans, &mean, &median)
		sizes.MeanBytes, sizes.MedianBytes = int64(mean*rowBytes), int64(median*rowBytes)
		return err
	})
	return sizes, err
}

// TinyError refuses a partitioning for its files.
type TinyError struct {
	Partition []schema.PartitionField
	// Sizes are the files that it would make, and Otherwise those that there would be without it.
	Sizes, Otherwise FileSizes
}

func (e *TinyError) Error() string {
	return fmt.Sprintf("[%s] would make %s, in place of %s. Files under %s slow queries down: sort by those columns instead, or pass --force",
		strings.Join(schema.FieldNames(e.Partition), ", "), e.Sizes, e.Otherwise, humanize.Bytes(TinyFileBytes))
}

// judge lets a partitioning pass that makes no more files than one of the others, however small the table is.
func judge(fields []schema.PartitionField, estimate func([]schema.PartitionField) (FileSizes, error), others ...[]schema.PartitionField) error {
	refusal := &TinyError{Partition: fields}
	var err error
	if refusal.Sizes, err = estimate(fields); err != nil || !refusal.Sizes.Tiny() {
		return err
	}
	for _, other := range others {
		if refusal.Otherwise, err = estimate(other); err != nil || refusal.Otherwise.Files >= refusal.Sizes.Files {
			return err
		}
	}
	return refusal
}

// CheckSizes gives a *TinyError if a table's next definition would split its rows into tiny files.
func CheckSizes(ctx context.Context, eng *engine.Engine, t *lake.Table, next *schema.Table) error {
	if next.Split == nil || slices.Equal(next.PartitionFields(), t.Def.PartitionFields()) {
		return nil
	}
	estimate := func(fields []schema.PartitionField) (FileSizes, error) {
		if slices.Equal(fields, t.Def.PartitionFields()) && len(t.Misplaced()) == 0 {
			return present(t), nil
		}
		return Estimate(ctx, eng, t, fields)
	}
	return judge(next.PartitionFields(), estimate, nil, t.Def.PartitionFields())
}

// present is the files of a table once each tuple's are merged.
func present(t *lake.Table) FileSizes {
	tuples, partitions := map[string]bool{}, map[int32]bool{}
	for _, f := range t.Files {
		tuples[f.Tuple()], partitions[f.Partition] = true, true
	}
	return FileSizes{Files: int64(len(tuples)), Spans: int64(len(partitions)), MeanBytes: t.Bytes() / max(1, int64(len(tuples)))}
}

// TinyNote warns of a partitioning that was chosen before there were rows to judge it by. It is empty if all is well.
func TinyNote(t *lake.Table) string {
	if t.Def.Split == nil {
		return ""
	}
	sizes := present(t)
	if sizes.Files == sizes.Spans || !sizes.Tiny() {
		return ""
	}
	return fmt.Sprintf("the partitioning makes %s, which slows queries down: see `tarn table advise %s`", sizes, t.Name)
}
