package derive

import (
	"context"

	"tarn/internal/lake"
)

// Watermarks gives, for each partition of a table, the commits that its derived data has come to.
func Watermarks(ctx context.Context, l *lake.Lake, source *lake.Table) (func(partition int32) []int64, error) {
	marks, err := rollupWatermarks(ctx, l, source)
	if err != nil {
		return nil, err
	}
	of := func(partition int32) []int64 { return marks[partition] }
	if source.Def.Roles.User == "" {
		return of, nil
	}
	_, states, err := refresher{lake: l, table: source.Name}.find(ctx, daily, monthly, sampled)
	if err != nil {
		return nil, err
	}
	r, err := newRecipe(source.Def)
	if err != nil {
		return nil, err
	}
	sketches := r.targets(source.Name, source.UUID)
	for table, target := range map[int]Target{daily: sketches[daily], monthly: sketches[monthly], sampled: sampleTarget(source)} {
		for _, month := range coveredPartitions(states[table]) {
			for partition, watermark := range target.Coverage(states[table], month) {
				marks[partition] = append(marks[partition], watermark.Sequence)
			}
		}
	}
	return of, nil
}
