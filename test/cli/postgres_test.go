package cli

import (
	"testing"

	"tarn/internal/testenv"
)

func TestALakeWithItsDatabaseInPostgreSQL(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/postgres", "DATABASE="+testenv.Postgres(t))
}
