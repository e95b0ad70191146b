package query

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/storage"
	"tarn/internal/testenv"
)

func TestDamageOnS3AndInItsCache(t *testing.T) {
	url, proxy := testenv.Bucket(t)
	dir := t.TempDir()
	// Each stands for a new process, which has checked nothing yet.
	open := func() *fixture {
		l, err := lake.Create(t.Context(), dir, lake.With(lake.Services{Storage: url}))
		require.NoError(t, err)
		e := engine.NewConfined(l.ScratchDir(), engine.Confinement{Dir: l.TablesDir(), MemoryBytes: 256e6})
		t.Cleanup(func() { _, _ = e.Close(), l.Close() })
		return &fixture{t, l, e}
	}
	writer := open()
	table, bucket := writer.fillGroups(), writer.lake.Bucket()
	first := table.Files[0]
	const firstDay = " timestamp < '1970-01-02'"
	lookUp, scan := Request{SQL: "SELECT n FROM t WHERE app = 'a6' AND id = '0-6-77' AND" + firstDay}, Request{SQL: "SELECT sum(n) FROM t WHERE" + firstDay}
	answer := func(f *fixture, request Request) any {
		t.Helper()
		got, err := f.try(request)
		require.NoError(t, err)
		require.Len(t, got.rows, 1)
		return got.rows
	}
	found, sum := answer(writer, lookUp), answer(writer, scan)

	// The writer had the whole file, which is no reason to fetch it whole again.
	require.NoError(t, writer.lake.ClearCache())
	proxy.Take()
	require.Equal(t, sum, answer(writer, scan))
	require.Less(t, proxy.Take().Bytes, first.Bytes/2)

	// A copy is fetched anew, be it of metadata, of a file's chunks or of an excerpt.
	require.Equal(t, found, answer(writer, lookUp))
	copies, err := filepath.Glob(filepath.Join(writer.lake.TablesDir(), "t", "*", "*"))
	require.NoError(t, err)
	for _, path := range slices.DeleteFunc(copies, func(path string) bool { return filepath.Ext(path) == ".ranges" }) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		content[len(content)-20] ^= 1
		require.NoError(t, os.WriteFile(path, content, 0o600))
	}
	require.Equal(t, found, answer(open(), lookUp))
	require.Equal(t, sum, answer(open(), scan))

	// An empty bloom filter would have the engine pass over the row.
	sound, err := storage.ReadFile(bucket, first.Name)
	require.NoError(t, err)
	groups, err := columnar.ReadGroups(bytes.NewReader(sound), first.Bytes)
	require.NoError(t, err)
	damaged := slices.Clone(sound)
	var bloom []byte
	for offset, size := range groups[6].Chunks[2].Extents() {
		bloom = damaged[offset:][:size]
	}
	clear(bloom[32:])
	store := func(content []byte) {
		require.NoError(t, bucket.Remove(first.Name))
		require.NoError(t, storage.WriteFile(bucket, first.Name, content))
	}
	store(damaged)
	require.NoError(t, writer.lake.ClearCache())
	reader := open()
	_, err = reader.try(lookUp)
	require.ErrorContains(t, err, first.Name+" is damaged")
	answer(reader, Request{SQL: "SELECT n FROM t WHERE app = 'a5' AND id = '0-5-77' AND" + firstDay})
	store(sound)
	require.Equal(t, found, answer(reader, lookUp))
}
