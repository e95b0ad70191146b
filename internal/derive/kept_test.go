package derive

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
	"tarn/internal/sketch"
	"tarn/internal/source"
	"tarn/internal/testenv"
)

// foreign has DuckDB write a query's rows as Parquet.
func (w *world) foreign(query, options string) string {
	path := filepath.Join(w.TempDir(), "sketches")
	require.NoError(w, w.engine.Exec(w.Context(), engine.Statement{SQL: fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet%s)", query, engine.Literal(path), options)}))
	return path
}

func (w *world) bringIn(paths ...string) (Transfer, error) {
	return Import(w.Context(), w.lake, "t", "", must(source.Find(w.Context(), paths)).Files)
}

func blob(encoded []byte) string { return fmt.Sprintf("unhex('%x')", encoded) }

func TestImportFromJavaAndCpp(t *testing.T) {
	dir := testenv.Shared(t, "data/theta")
	w := newWorld(t)
	path := w.foreign(fmt.Sprintf(`SELECT DATE '1970-01-05' AS date, parse_filename(filename, true) AS app_id, 'open' AS event_name,
		NULL::VARCHAR AS attr_key, NULL::VARCHAR AS attr_value, content AS sketch FROM read_blob(%s)`, engine.Literal(dir+"/*.sk")), ", PARTITION_BY (date, app_id)")
	for range 2 {
		result, err := w.bringIn(path)
		require.NoError(t, err)
		require.EqualValues(t, 30, result.Sketches)
		require.EqualValues(t, 30, w.open().states[kept].Rows())
		w.refresh()
	}
	for name, want := range map[string]float64{
		"n0": 0, "n1": 1, "n1000": 1000, "compressed_n1000": 1000, "non_empty_no_entries": 0, "n10000": 10_013.16, "n1000000": 1_002_714.75,
	} {
		for _, language := range []string{"_java", "_cpp"} {
			size := must(w.users(Always, Selection{Apps: []string{"theta_" + name + language}}).Estimate()).Size
			require.InDelta(t, want, size, 0.01, name+language)
		}
	}
}

func TestBadImportsChangeNothing(t *testing.T) {
	w := newWorld(t)
	good := sketch.Of([]uint64{5, 1 << 40, 1 << 50}).Append(nil)
	otherSeed, disordered := slices.Clone(good), slices.Clone(good)
	otherSeed[6]++
	disordered[23] = 0x70
	file := func(list string) string { return w.foreign("SELECT "+list, "") }
	first, cut := file("'1970-01-01' AS date, "+blob(good)+" AS sketch"), file("1")
	require.NoError(t, os.Truncate(cut, 30))
	for path, want := range map[string]string{
		file("'1970-01-01' AS date, " + blob(otherSeed) + " AS sketch"):                "row 1: the sketch was made with another seed",
		file("'1970-01-01' AS date, " + blob(good[:len(good)-1]) + " AS sketch"):       "row 1: the sketch is damaged",
		file("'1970-01-01' AS date, " + blob(disordered) + " AS sketch"):               "row 1: the sketch is damaged",
		file("'1970-01-01' AS date, NULL::BLOB AS sketch"):                             "is null",
		file("'1970-01-01' AS date, 'text' AS sketch"):                                 "not binary",
		file("'soon' AS date, " + blob(good) + " AS sketch"):                           "not a day",
		file("'1970-01-01' AS date, 'a' AS app, " + blob(good) + " AS sketch"):         "lacks app_id",
		file("'1970-01-01' AS date, 'US' AS attr_value, " + blob(good) + " AS sketch"): "no attr_key",
		cut: "damaged or cut short",
	} {
		_, err := w.bringIn(first, path)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, path)
		require.Empty(t, must(w.lake.Tables(t.Context())))
	}
}

func TestImportBeyondMemoryAndWithoutTotals(t *testing.T) {
	w := newWorld(t)
	var rows []string
	for i := range uint64(2 * maxMergedFiles) {
		rows = append(rows, fmt.Sprintf("(DATE '1970-01-01' + %d, 'Geo.Country', '%d', %s)", i%3, i%2, blob(sketch.Of([]uint64{i + 1}).Append(nil))))
	}
	path := w.foreign("FROM (VALUES "+strings.Join(rows, ",")+") v(date, attr_key, attr_value, sketch)", "")
	im := importer{keeper: newKeeper(w.lake, "t", ""), limit: 1}
	must(im.run(t.Context(), must(source.Find(t.Context(), []string{path})).Files))
	require.Len(t, w.users(Always, Selection{}).Hashes, len(rows))
	require.Len(t, w.users(Always, Selection{Attr: "geo_country", Values: []string{"1"}}).Hashes, len(rows)/2)
	require.True(t, w.open().IndexesDuring(must(w.open().Source.Def.Column("Geo.Country")), Always))
}

func TestExportRoundTripsOddApps(t *testing.T) {
	w := newWorld(t)
	apps := []string{"../../up", "a/b", "..", "", "100%", "%41", "a=b c+d", "naïve 日本", "nul\x00", source.HiveNull, strings.Repeat("long/", 100)}
	for i, app := range apps {
		w.load(int32(40*(i%2)), app, 0, 10+i)
	}
	w.refresh()
	parent := t.TempDir()
	dir := filepath.Join(parent, "out")
	for range 2 {
		require.Len(t, apps, must(w.open().Export(t.Context(), AllDays, dir)).Files)
	}
	files := must(filepath.Glob(dir + "/date=*/app_id=*/part-t.parquet"))
	require.Len(t, files, len(apps))
	require.Len(t, must(os.ReadDir(parent)), 1)

	other := newWorld(t)
	must(other.bringIn(dir))
	for _, app := range apps {
		for _, selection := range []Selection{{Apps: []string{app}}, {Apps: []string{app}, Attr: "parity", Values: []string{"1"}}} {
			require.NotEmpty(t, w.users(Always, selection).Hashes)
			require.Equal(t, w.users(Always, selection), other.users(Always, selection), app)
		}
	}

	require.NoError(t, os.WriteFile(files[3], []byte("mine"), 0o600))
	_, err := w.open().Export(t.Context(), AllDays, dir)
	require.ErrorContains(t, err, "in the way")
	require.Equal(t, "mine", string(must(os.ReadFile(files[3]))))
}

func TestSketchesOutliveTheirRows(t *testing.T) {
	for zone, removed := range map[string]int64{"": 300, "Asia/Kolkata": 150} {
		w := newWorld(t)
		w.def.Timezone = zone
		w.loadFourMonths()
		w.load(35, "a", 1000, 1010)
		w.refresh()
		odd := Selection{Attr: "parity", Values: []string{"1"}}
		everybody, some := w.users(Always, Selection{}), w.users(Always, odd)

		r := must(w.open().PlanRetirement(31))
		require.Equal(t, removed, r.Rows)
		require.NoError(t, r.Retire(t.Context()))
		w.refresh()
		s := w.open()
		require.Equal(t, 610-removed, s.Source.Rows())
		require.Equal(t, everybody, w.users(Always, Selection{}))
		require.Equal(t, some, w.users(Always, odd))
		require.Len(t, w.users(s.span(Days{1, 35}), Selection{}).Hashes, 160)
		require.Contains(t, s.Plan(Always).reads[0].file.Name, schema.MonthlyKeptSketchesSuffix)

		require.NoError(t, s.NeedRows(s.span(Days{32, 100})))
		require.ErrorContains(t, s.NeedRows(s.span(Days{31, 100})), "from 1970-02-01 to 1970-02-01")
		halfDay := Span{s.span(Days{31, 31}).Start + 1, Always.End}
		_, err := s.Union(t.Context(), s.Plan(halfDay), Selection{})
		require.ErrorAs(t, err, new(*RowlessError))

		digit := w.def.Columns[4]
		s.NoteUse(t.Context(), digit)
		w.refresh()
		require.False(t, w.open().IndexesDuring(digit, Always), "the kept days lack it")
		require.True(t, w.open().IndexesDuring(digit, s.span(Days{32, 100})))
	}
}
