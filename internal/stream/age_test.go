package stream

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

func TestAQuietStreamIsTrimmedToo(t *testing.T) {
	dir := t.TempDir()
	store, err := storage.NewDisk(dir)
	require.NoError(t, err)
	d := NewDisk(store, "stream")
	d.SegmentAge = 0
	w, err := d.Writer()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, w.Append([]byte("secret")))
	require.NoError(t, w.Append([]byte("later")))
	require.Len(t, testenv.Traces(t, dir, "secret"), 1)
	last, err := d.Last(t.Context(), DiskPartition)
	require.NoError(t, err)
	require.NoError(t, d.Trim(t.Context(), DiskPartition, last))
	require.Empty(t, testenv.Traces(t, dir, "secret"))
	require.Len(t, testenv.Traces(t, dir, "later"), 1)
}
