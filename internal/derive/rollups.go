package derive

import (
	"context"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// MergePartition has merge write the small files of a derived table's partition as one, while there are more than limit.
// If they turn out to be damaged, it empties the partition, which the next refresh rebuilds.
func MergePartition(ctx context.Context, l *lake.Lake, state *lake.Table, partition int32, limit int,
	merge func(state *lake.Table, files []*lake.File) (*lake.File, error)) error {
	_, err := compactMonth(ctx, l, state, partition, limit, merge)
	return err
}

// rollupWatermarks gives, for each partition of a table, the commits that its rollups have come to.
func rollupWatermarks(ctx context.Context, l *lake.Lake, source *lake.Table) (map[int32][]int64, error) {
	marks := map[int32][]int64{}
	names, err := l.Tables(ctx)
	for _, name := range names {
		if owner, _ := schema.Owner(name); owner != source.Name || !schema.IsRollup(name) {
			continue
		}
		state, _ := l.Find(ctx, name) // a damaged rollup covers nothing
		for _, month := range coveredPartitions(state) {
			for partition, watermark := range parseCoverage(state.Properties[coverageProperty(month)]) {
				marks[partition] = append(marks[partition], watermark.Sequence)
			}
		}
	}
	return marks, err
}
