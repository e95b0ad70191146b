package transfer

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func TestLakesOfEarlierVersionsOpenWhole(t *testing.T) {
	archives, err := filepath.Glob("testdata/lake-*")
	require.NoError(t, err)
	require.Contains(t, archives, firstLake)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) { unpack(t, archive).requireWhole() })
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, driver := range []string{"sqlite3", "pgx"} {
		t.Run(driver, func(t *testing.T) {
			s := &site{Site: tarntest.New(t)}
			database := filepath.Join(s.Lake, "tarn.db")
			if driver == "pgx" {
				database = testenv.Postgres(t)
				s.configure("database: " + database)
			}
			rows := s.Write(".csv", "timestamp\n2024-04-01T00:00:00Z\n")
			s.Run("load", "events", rows)
			db, err := sql.Open(driver, database)
			require.NoError(t, err)
			defer db.Close()
			// A later version may well have dropped a table, which this one must not make again.
			_, err = db.Exec(`UPDATE tarn_lake SET format_version = format_version + 1; DROP TABLE tarn_keys`)
			require.NoError(t, err)
			before := fingerprint(t, filepath.Join(s.Lake, "tables"))
			for _, command := range [][]string{{"table", "list"}, {"load", "more", rows}, {"serve", "--listen", "127.0.0.1:0"}, {"backup", t.TempDir()}, {"move"}} {
				s.refuse("has format version 2, and this tarn knows up to 1: use a newer tarn", command...)
			}
			require.Equal(t, before, fingerprint(t, filepath.Join(s.Lake, "tables")))
			_, err = db.Exec(`SELECT * FROM tarn_keys`)
			require.Error(t, err)
		})
	}
}
