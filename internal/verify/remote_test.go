package verify

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/testenv"
)

func TestTheStorageIsJudgedAndNotItsCache(t *testing.T) {
	url, _ := testenv.Bucket(t)
	l, err := lake.Create(t.Context(), t.TempDir(), lake.With(lake.Services{Storage: url}))
	require.NoError(t, err)
	defer l.Close()
	table, err := l.Commit(t.Context(), "t", func(*lake.Table) (*lake.Change, error) {
		return &lake.Change{Def: &schema.Table{Partition: schema.Unpartitioned, Columns: []schema.Column{{ID: 1, Name: "n", Type: schema.Long}}}}, nil
	})
	require.NoError(t, err)
	v := Verifier{Lake: l, Engine: engine.New(l.ScratchDir())}
	defer v.Engine.Close()
	name := table.MetadataFiles()[0]

	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(l.TablesDir()), name), []byte("junk"), 0o600))
	report, err := v.Check(t.Context(), []string{"t"})
	require.NoError(t, err)
	require.Empty(t, report.Findings)

	require.NoError(t, l.Bucket().Remove(name))
	report, err = v.Check(t.Context(), []string{"t"})
	require.NoError(t, err)
	require.Len(t, report.Findings, 1)
	require.Equal(t, name, report.Findings[0].File)
}
