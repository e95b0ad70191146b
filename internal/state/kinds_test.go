package state

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
	"tarn/internal/testenv"
)

// onBothKinds runs a test on a new database of each kind.
func onBothKinds(t *testing.T, test func(*testing.T, *DB)) {
	nothing := func(*DB) error { return nil }
	t.Run("SQLite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "db")
		require.NoError(t, Create(t.Context(), path, nothing))
		db, err := Open(t.Context(), path)
		require.NoError(t, err)
		defer db.Close()
		test(t, db)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		url := testenv.Postgres(t)
		require.NoError(t, CreatePostgres(t.Context(), url, "/lake", nothing))
		db, err := OpenPostgres(t.Context(), url, "/lake")
		require.NoError(t, err)
		defer db.Close()
		test(t, db)
	})
}

func TestStatementsMeanTheSameOnBothKinds(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		ctx, now := t.Context(), time.Now()

		key, err := db.CreateKey(ctx, ReadRole, "shop?", "")
		require.NoError(t, err)
		require.NoError(t, db.RevokeKey(ctx, key.ID))
		keys, err := db.Keys(ctx)
		require.NoError(t, err)
		require.Equal(t, "shop?", keys[0].App)
		require.False(t, keys[0].Revoked.IsZero())

		for _, step := range []struct{ replace, stored bool }{{false, true}, {false, false}, {true, true}} {
			stored, err := db.SaveAudience(ctx, Audience{"buyers", "events", "{}"}, step.replace)
			require.NoError(t, err)
			require.Equal(t, step.stored, stored)
		}

		require.NoError(t, db.SetIngested(ctx, "0", "0b"))
		require.NoError(t, db.SetIngested(ctx, "0", "0a"))
		position, err := db.Ingested(ctx, "0")
		require.NoError(t, err)
		require.Equal(t, "0b", position)

		require.NoError(t, db.SetDropped(ctx, "events", now))
		dropped, err := db.Dropped(ctx, "events")
		require.NoError(t, err)
		require.Equal(t, now.UnixMicro(), dropped.UnixMicro())

		source := schema.Source{Name: "logs"}
		require.NoError(t, db.SaveSource(ctx, source))
		require.NoError(t, db.SetPolled(ctx, source, []byte("{}"), []byte("[]")))
		sources, err := db.Sources(ctx)
		require.NoError(t, err)
		require.Equal(t, "{}", string(sources[0].LastPoll))

		never := func(string) bool { return false }
		require.NoError(t, db.renew("reader", now.Add(-time.Minute), now.Add(2*Grace)))
		for _, step := range []struct {
			after time.Duration
			due   []string
		}{{0, nil}, {2 * Grace, nil}, {3 * Grace, []string{"file"}}} {
			due, err := db.Condemn(ctx, []string{"file"}, never, now.Add(step.after))
			require.NoError(t, err)
			require.Equal(t, step.due, due)
		}
	})
}
