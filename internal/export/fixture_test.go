package export

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// world is a lake with the table t, and a folder to export it to.
type world struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
	dest   string
	roles  schema.Roles
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	l, eng := laketest.New(t)
	return &world{T: t, lake: l, engine: eng, dest: filepath.Join(t.TempDir(), "out")}
}

func (w *world) load(lines ...string) {
	path := filepath.Join(w.TempDir(), "rows.json")
	require.NoError(w, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	w.loadPath("t", path)
}

func (w *world) loadPath(table, path string) {
	files := must(source.Find(w.Context(), []string{path})).Files
	require.Zero(w, must(ingest.Load(w.Context(), w.lake, w.engine, ingest.Request{Table: table, Files: files, Roles: w.roles})).Rejected)
}

func (w *world) delete(where string) { laketest.Delete(w, w.lake, w.engine, "t", where) }

func (w *world) try(r Request) (*Result, error) {
	r.Table, r.Dest = "t", w.dest
	return Run(w.Context(), w.lake, r)
}

// export wants so many days written, unchanged and removed.
func (w *world) export(r Request, days ...int) *Result {
	w.Helper()
	result, err := w.try(r)
	require.NoError(w, err)
	require.Equal(w, days, []int{result.Days, result.Unchanged, result.Removed})
	return result
}

func (w *world) texts(query string) []string { return laketest.Texts(w, w.engine, query) }

// stored is an expression's value for each row of a table, and exported for each that DuckDB finds in the folder.
func (w *world) stored(table, value string) []string {
	t := must(w.lake.Table(w.Context(), table))
	return w.texts("SELECT (" + value + ")::VARCHAR FROM (" + t.Relation(t.Files, lake.RelationOptions{}) + ") ORDER BY 1")
}

func (w *world) exported(value string) []string {
	return w.texts("SELECT (" + value + ")::VARCHAR FROM read_parquet(" + engine.Literal(w.dest+"/**/*.parquet") + ") ORDER BY 1")
}

// files lists the folder without Tarn's own, and with the variable part of names left out.
func (w *world) files() (names []string) {
	require.NoError(w, fs.WalkDir(os.DirFS(w.dest), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !strings.HasPrefix(name, source.ExportFolder) {
			if ownFile.MatchString(e.Name()) {
				name = filepath.Join(filepath.Dir(name), "*")
			}
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (w *world) plant(name, content string) {
	path := filepath.Join(w.dest, name)
	require.NoError(w, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(w, os.WriteFile(path, []byte(content), 0o600))
}
