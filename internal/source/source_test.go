package source

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func makeFiles(t *testing.T, files map[string][]byte) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, content, 0o600))
	}
}

func find(t *testing.T, paths ...string) (names []string, files []File) {
	t.Helper()
	listing, err := Find(t.Context(), paths)
	require.NoError(t, err)
	here, err := os.Getwd()
	require.NoError(t, err)
	for _, f := range listing.Files {
		names = append(names, f.Path[len(here)+1:])
	}
	return names, listing.Files
}

func TestFind(t *testing.T) {
	makeFiles(t, map[string][]byte{
		"d/a.json": nil, "d/sub/b.csv.gz": nil, "d/part-0": nil, "d/[1].json": nil,
		"d/_SUCCESS": nil, "d/.a.json.crc": nil, "d/README.md": nil, "d/lake/tarn.db": nil, "d/lake/x.parquet": nil,
		"d/node/database-in-postgresql/.keep": nil, "d/node/cache/x.parquet": nil,
	})
	require.NoError(t, os.Symlink("..", "d/sub/loop"))
	names, _ := find(t, "d", "d/a.json")
	require.Equal(t, []string{"d/[1].json", "d/a.json", "d/part-0", "d/sub/b.csv.gz"}, names)
	names, _ = find(t, "d/[1].json", "d/*/*.{gz,zst}", "d/README.md")
	require.Equal(t, []string{"d/[1].json", "d/sub/b.csv.gz", "d/README.md"}, names)
	for _, path := range []string{"d/none.json", "d/*.parquet"} {
		_, err := Find(t.Context(), []string{path})
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestPathsSupplyColumns(t *testing.T) {
	makeFiles(t, map[string][]byte{"hive/year=2024/app=eu%2Fshop/a": nil, "logs/012/2024/0207/x/a": nil, "logs/012/other/0207/a": nil})
	_, files := find(t, "hive", "./logs/{account}/{yyyy}/{mm}{dd}/")
	require.Len(t, files, 2)
	require.Equal(t, []Column{{"year", "2024"}, {"app", "eu/shop"}}, files[0].Columns)
	require.Equal(t, []Column{{"account", "012"}, {"yyyy", "2024"}, {"mm", "02"}, {"dd", "07"}}, files[1].Columns)
}

func TestPackingDoesNotChangeIdentity(t *testing.T) {
	text := bytes.Repeat([]byte("a line\n"), 1000)
	var members bytes.Buffer
	for _, part := range [][]byte{text[:10], text[10:]} {
		w := gzip.NewWriter(&members)
		_, err := w.Write(part)
		require.NoError(t, err)
		require.NoError(t, w.Close())
	}
	packed := zstd.EncodeTo(nil, text)
	makeFiles(t, map[string][]byte{
		"plain": text, "gzip": members.Bytes(), "zstd": packed, "k=v/plain": text,
		"cut gzip": members.Bytes()[:members.Len()-9], "cut zstd": packed[:len(packed)-2],
	})
	read := func(name string) (Identity, error) {
		_, files := find(t, name)
		content, err := files[0].Open(new(atomic.Int64))
		require.NoError(t, err)
		defer content.Close()
		_, err = io.Copy(io.Discard, content)
		return content.Identity(), err
	}
	want, err := read("plain")
	require.NoError(t, err)
	for name, same := range map[string]bool{"gzip": true, "zstd": true, "k=v/plain": false} {
		got, err := read(name)
		require.NoError(t, err)
		require.Equal(t, same, got == want, name)
	}
	for _, name := range []string{"cut gzip", "cut zstd"} {
		_, err := read(name)
		require.ErrorContains(t, err, "damaged or cut short")
	}
}
