package querylog

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/state"
	"tarn/internal/testenv"
)

func TestTheLogAddsUpAndStaysBounded(t *testing.T) {
	nothing := func(*state.DB) error { return nil }
	for kind, open := range map[string]func(*testing.T) (*state.DB, error){
		"SQLite": func(t *testing.T) (*state.DB, error) {
			path := filepath.Join(t.TempDir(), "db")
			require.NoError(t, state.Create(t.Context(), path, nothing))
			return state.Open(t.Context(), path)
		},
		"PostgreSQL": func(t *testing.T) (*state.DB, error) {
			url := testenv.Postgres(t)
			require.NoError(t, state.CreatePostgres(t.Context(), url, "/lake", nothing))
			return state.OpenPostgres(t.Context(), url, "/lake")
		},
	} {
		t.Run(kind, func(t *testing.T) {
			db, err := open(t)
			require.NoError(t, err)
			defer db.Close()
			ctx, start := t.Context(), time.UnixMilli(1e12).UTC()
			run := func(n int, after time.Duration) Run {
				return Run{Form: Form{SQL: fmt.Sprint("q", n)}, Reads: []TableRead{{Table: "t", Bytes: 10}}, Rollups: []string{"r"}, At: start.Add(after)}
			}
			read := func(table string) []Shape {
				shapes, err := Read(ctx, db, table)
				require.NoError(t, err)
				return shapes
			}
			require.NoError(t, Add(ctx, db, []Run{run(0, 0), run(0, 0)}))
			require.NoError(t, Add(ctx, db, []Run{run(0, time.Second)}))
			shape := read("t")[0]
			require.Equal(t, []any{int64(3), int64(30), start, start.Add(time.Second)}, []any{shape.Runs, shape.Reads[0].Bytes, shape.First, shape.Last})
			require.Empty(t, read("other"))
			hits, err := ReadHits(ctx, db)
			require.NoError(t, err)
			require.Equal(t, map[string]Hits{"r": {3, start.Add(time.Second)}}, hits)

			var many []Run
			for n := range MaxShapes {
				many = append(many, run(1+n, time.Minute))
			}
			require.NoError(t, Add(ctx, db, many))
			require.Len(t, read(""), MaxShapes)
			require.NotContains(t, read(""), shape)
			require.NoError(t, Add(ctx, db, []Run{run(0, Retention+time.Hour)}))
			require.Len(t, read(""), 1)
		})
	}
}
