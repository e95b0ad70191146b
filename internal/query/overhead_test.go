package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
)

// BenchmarkOverhead sets Run beside DuckDB alone, which is given the files that pruning leaves.
func BenchmarkOverhead(b *testing.B) {
	f := tenDays(b)
	for _, c := range []struct{ name, where, files string }{
		{"all", "", "*"},
		{"day", "WHERE timestamp::date = '2025-01-05'", "2025-01-05*"},
		{"range", "WHERE timestamp >= '2025-01-01' AND timestamp < now() - INTERVAL 1 DAY AND page <> 'z'", "*"},
	} {
		text := func(from string) string { return "SELECT page, sum(n) FROM " + from + " " + c.where + " GROUP BY page" }
		b.Run(c.name+"/tarn", func(b *testing.B) {
			for b.Loop() {
				f.run(text("events"))
			}
		})
		b.Run(c.name+"/duckdb", func(b *testing.B) {
			files := engine.Literal(f.lake.Path("tables/events/data/" + c.files + ".parquet"))
			require.NoError(b, f.engine.WithSession(b.Context(), "", func(s *engine.Session) error {
				for b.Loop() {
					require.NoError(b, s.Stream(b.Context(), text(files), &result{}))
				}
				return nil
			}))
		})
	}
}
