package stream

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

func TestRewriteKeepsPositionsAndDropsTornTails(t *testing.T) {
	dir := t.TempDir()
	store, err := storage.NewDisk(dir)
	require.NoError(t, err)
	d := NewDisk(store, "stream")
	readAll := func() (all []Record) {
		r, err := d.Read(t.Context(), DiskPartition, "")
		require.NoError(t, err)
		defer r.Close()
		for {
			records, err := r.Poll(t.Context())
			if require.NoError(t, err); len(records) == 0 {
				return all
			}
			for _, record := range records {
				all = append(all, Record{record.Position, append([]byte{}, record.Data...)})
			}
		}
	}
	w, err := d.Writer()
	require.NoError(t, err)
	require.NoError(t, w.Append([]byte("kept")))
	tail := w.(*diskWriter).tail
	require.NoError(t, w.Close())
	file, err := os.OpenFile(store.Path(tail.segment.name), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString("a torn secret")
	require.NoError(t, errors.Join(err, file.Close()))

	w, err = d.Writer()
	require.NoError(t, err)
	defer w.Close()
	for i := range 4 {
		require.NoError(t, w.Append(fmt.Append(nil, []string{"secret ", "other "}[i%2], i)))
	}
	want := readAll()
	require.Len(t, testenv.Traces(t, dir, "secret"), 2)
	require.NoError(t, d.Rewrite(t.Context(), func(r Record) ([]byte, bool) { return bytes.CutPrefix(r.Data, []byte("secret")) }))
	require.Empty(t, testenv.Traces(t, dir, "secret"))
	require.NoError(t, w.Append([]byte("later")))
	want[1].Data, want[3].Data = []byte(" 0"), []byte(" 2")
	got := readAll()
	require.Equal(t, want, got[:5])
	require.Equal(t, "later", string(got[5].Data))
}
