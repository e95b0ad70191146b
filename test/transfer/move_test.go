package transfer

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/state"
	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

type moved struct {
	Location, Kept string
	Tables, Files  int
}

func (s *site) move(flags ...string) moved {
	s.Helper()
	return tarntest.Decode[moved](s, s.Run(append([]string{"move"}, flags...)...).Out)
}

// moveOn moves the lake from its present settings to others.
func (s *site) moveOn(settings ...string) moved {
	s.Helper()
	old, _ := os.ReadFile(filepath.Join(s.Dir, "tarn.yaml"))
	s.configure(settings...)
	return s.move("--from-config", s.Write(".yaml", string(old)))
}

func TestMoveToS3(t *testing.T) {
	bucket, _ := testenv.Bucket(t)
	s := unpack(t, firstLake)
	history := s.Run("table", "history", "bids").Out
	server := s.Serve("--roles", "query")
	s.configure("storage: " + bucket + "/lake")
	s.refuse("another tarn is using it", "move")
	require.NoError(t, server.End(syscall.SIGTERM))

	other := s.beside()
	other.configure("storage: " + bucket + "/other")
	other.Key("read")
	for setting, why := range map[string]string{"storage: " + bucket + "/other": "holds a lake", "storage: s3://absent/lake": "no bucket", "catalog: hive": "catalog must be"} {
		s.configure(setting)
		s.refuse(why, "move")
	}
	s.configure()
	s.requireBids(300)

	s.configure("storage: " + bucket + "/lake")
	result := s.move()
	require.Equal(t, bucket+"/lake", result.Location)
	require.NoDirExists(t, filepath.Join(s.Lake, "tables"))
	require.Equal(t, history, s.Run("table", "history", "bids").Out)
	require.Contains(t, s.Run("move").Errors, "already")

	kept := s.beside()
	require.NoError(t, os.Rename(result.Kept, kept.Lake))
	kept.requireBids(300)
	require.NoError(t, os.RemoveAll(kept.Lake))
	s.requireReadElsewhere(300)
	s.requireWhole()
}

// Each attempt lives a little longer than the one before, so the kills fall all over the move.
func TestAMoveSurvivesKills(t *testing.T) {
	testenv.Long(t)
	s := unpack(t, firstLake)
	s.Run("table", "list")
	bucket, _ := testenv.Bucket(t)
	url := testenv.Postgres(t)
	s.configure("storage: "+bucket, "database: "+url)
	database, err := sql.Open("pgx", url)
	require.NoError(t, err)
	defer database.Close()
	random, kills := rand.New(rand.NewPCG(uint64(tarntest.Setting(t, "TARN_MOVE_SEED", 1)), 0)), 0
	for life := 50 * time.Millisecond; ; life += time.Duration(random.Int64N(int64(life / 6))) {
		attempt := s.Command(t.Context(), "move")
		var log strings.Builder
		attempt.Stderr = &log
		require.NoError(t, attempt.Start())
		kill := time.AfterFunc(life, func() { _ = attempt.Process.Kill() })
		err := attempt.Wait()
		if kill.Stop(); err == nil {
			break
		}
		require.Equal(t, -1, attempt.ProcessState.ExitCode(), &log)
		kills++
		// The next attempt need not wait for the dead one's locks to lapse. The table may not be there yet.
		_, _ = database.Exec(`UPDATE tarn_processes SET seen_at = seen_at - $1`, state.Silence.Milliseconds())
		// Whatever the folder is now, it must never pass for a lake with fewer rows.
		if o := s.Try("table", "list"); o.Status == 0 {
			s.requireBids(300)
		}
	}
	t.Log(kills, "kills")
	s.requireWhole()
}

func TestMoveThroughEveryKindOfPlaceAndBack(t *testing.T) {
	testenv.Long(t)
	rest := "catalog: " + testenv.SeaweedFS(t) + testenv.SeaweedOptions
	testenv.Glue(t)
	s := unpack(t, firstLake)
	history := s.Run("table", "history", "bids").Out
	storage := func(n int) string { return fmt.Sprintf("storage: %s/lake%d", testenv.SeaweedBucket, n) }

	s.moveOn(storage(1), "catalog: glue://tarn")
	s.requireReadElsewhere(300)
	// The same storage and catalog: nothing is copied, and the old database may no longer sweep them.
	old := s.beside()
	old.Lake = s.moveOn(storage(1), "catalog: glue://tarn", "database: "+testenv.Postgres(t)).Kept
	old.configure(storage(1), "catalog: glue://tarn")
	old.refuse("it has been moved", "table", "list")
	s.requireBids(300)

	s.moveOn(storage(2), rest)
	require.Equal(t, history, s.Run("table", "history", "bids").Out)
	s.requireReadElsewhere(300)
	home := s.beside()
	home.move("--from", s.Lake, "--from-config", filepath.Join(s.Dir, "tarn.yaml"))
	require.Equal(t, history, home.Run("table", "history", "bids").Out)
	s.requireWhole()
	s.Run("forget", "u1", "--yes")
	home.requireWhole()
}
