package attribution_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/attribution"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/schema"
	"tarn/internal/source"
)

type world struct {
	*testing.T
	*attribution.Runner
	lake   *lake.Lake
	engine *engine.Engine
}

func newWorld(t *testing.T, definitions string) *world {
	t.Parallel()
	l, eng := laketest.New(t)
	w := &world{T: t, lake: l, engine: eng}
	w.Runner = attribution.New(l, w.engine)
	file, err := schema.ParseDefinitions([]byte(definitions))
	require.NoError(t, err)
	changes, err := w.Plan(t.Context(), file, l.Find)
	require.NoError(t, err)
	tables, err := w.Store(t.Context(), changes)
	require.NoError(t, err)
	w.run(tables...)
	return w
}

func (w *world) run(tables ...string) (amended int64) {
	outcomes, err := w.Runner.Run(w.Context(), tables...)
	require.NoError(w, err)
	for _, o := range outcomes {
		amended += o.Amended
	}
	return amended
}

// load takes lines of CSV whose first column is a day of May.
func (w *world) load(table, header string, lines ...string) int64 {
	path := filepath.Join(w.TempDir(), "rows.csv")
	require.NoError(w, os.WriteFile(path, []byte("timestamp,"+header+"\n2024-05-"+strings.Join(lines, "\n2024-05-")+"\n"), 0o600))
	listing, err := source.Find(w.Context(), []string{path})
	require.NoError(w, err)
	_, err = ingest.Load(w.Context(), w.lake, w.engine, ingest.Request{Table: table, Files: listing.Files})
	require.NoError(w, err)
	return w.run(table)
}

func (w *world) table(name string) *lake.Table {
	t, err := w.lake.Table(w.Context(), name)
	require.NoError(w, err)
	return t
}

func (w *world) askIn(scope *query.Scope, sql string) ([]string, error) {
	var out bytes.Buffer
	sink, err := output.New(output.CSV, &out, io.Discard)
	require.NoError(w, err)
	if err := query.Run(w.Context(), w.lake, w.engine, query.Request{SQL: sql + " ORDER BY ALL", Scope: scope}, sink); err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSpace(out.String()), "\n")[1:], nil
}

func (w *world) ask(sql string) []string {
	rows, err := w.askIn(nil, sql)
	require.NoError(w, err)
	return rows
}

const clicked = "attributions: {clicked: {from: clicks, to: ads, match: {k: k}, window: 3d, set: {won: name}}}"

func TestTiesWithoutIDsGoByContent(t *testing.T) {
	loads := [][]string{{"ads", "k,slot", "01,a,top"}, {"ads", "k,slot,size", "01,a,side,", "01,a,side,", "01,a,side,9"}, {"clicks", "k,name", "02,a,y"}, {"clicks", "k,name", "02,a,x"}}
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0, 3, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			w := newWorld(t, clicked)
			for _, i := range order {
				w.load(loads[i][0], loads[i][1], loads[i][2:]...)
			}
			require.Equal(t, []string{"side,9,x", "side,,", "side,,", "top,,"}, w.ask("SELECT slot, size, won FROM ads"))
		})
	}
}

func TestOfEqualRowsOneIsAttributed(t *testing.T) {
	w := newWorld(t, clicked)
	w.load("ads", "k", "01,a", "01,a")
	require.EqualValues(t, 1, w.load("clicks", "k,name", "02,a,x"))
	require.Zero(t, w.load("ads", "k", "01,a"))
	require.Equal(t, []string{"3,1"}, w.ask("SELECT count(*), count(won) FROM ads"))
}

func TestFollowsColumnsThatChangeTheirType(t *testing.T) {
	w := newWorld(t, "attributions: {paid: {from: clicks, to: ads, match: {k: k}, set: {cost: cost, odd: note::INT}}}")
	w.load("ads", "k", "01,7", "01,8.5", "01,9")
	w.load("clicks", "k,note", "02,7,x")
	require.Empty(t, w.ask("SELECT k FROM ads WHERE cost IS NOT NULL"), "it waits for its column")
	w.load("clicks", "k,cost,note", "30,9,2,5")
	w.load("clicks", "k,cost,note", "02,8.5,0.25,x")
	require.Equal(t, []string{"7,,", "8.5,0.25,", "9,2,5"}, w.ask("SELECT k, cost, odd FROM ads"))
}

func TestRunsOnlyWhenRowsHaveChanged(t *testing.T) {
	w := newWorld(t, clicked)
	w.load("ads", "k", "01,a", "01,b")
	w.load("ads", "k", "01,c")
	w.load("clicks", "k,name", "02,a,x")
	ads := w.table("ads")
	_, err := ads.Compact(t.Context(), [][]*lake.File{ads.Files})
	require.NoError(t, err)
	ads = w.table("ads")
	require.NoError(t, w.RunInto(t.Context(), "ads"))
	require.Equal(t, ads.SnapshotID, w.table("ads").SnapshotID)
	behind, err := w.Behind(t.Context(), ads)
	require.NoError(t, err)
	require.False(t, behind)
}

func TestReadsNothingOutsideTheWindow(t *testing.T) {
	w := newWorld(t, clicked)
	w.load("ads", "k", "01,a", "20,a", "29,a")
	w.load("clicks", "k,name", "02,a,old")
	for _, f := range append(w.table("ads").Prune(nil), w.table("clicks").Files...) {
		if !strings.Contains(f.Name, "2024-05-20") {
			require.NoError(t, os.Remove(w.lake.Path(f.Name)))
		}
	}
	require.EqualValues(t, 1, w.load("clicks", "k,name", "21,a,new"))
}

func TestRetentionTakesNoValuesAway(t *testing.T) {
	w := newWorld(t, clicked)
	w.load("ads", "k", "01,a", "02,b")
	w.load("clicks", "k,name", "02,a,gone", "03,a,second")
	clicks := w.table("clicks")
	_, err := clicks.Expire(t.Context(), clicks.Files[:1], time.Date(2024, time.May, 3, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	require.Zero(t, w.run("clicks"))
	w.load("clicks", "k,name", "04,a,third", "04,b,late")
	require.Equal(t, []string{"a,gone", "b,late"}, w.ask("SELECT k, won FROM ads"))
}

func TestATrickleOfClicksLeavesFewDeleteFiles(t *testing.T) {
	w := newWorld(t, clicked)
	var ads []string
	for i := range 20 {
		ads = append(ads, fmt.Sprint("01,", i))
	}
	w.load("ads", "k", ads...)
	for i := range 10 {
		require.EqualValues(t, 1, w.load("clicks", "k,name", fmt.Sprintf("02,%d,x", i)))
		last := w.table("ads").History()[0]
		require.Equal(t, [2]int64{1, 1}, [2]int64{last.RowsAdded, last.RowsRemoved})
	}
	require.Less(t, len(w.table("ads").Files[0].Deletes), 8)
	require.Equal(t, []string{"20,20,10"}, w.ask("SELECT count(*), count(DISTINCT k), count(won) FROM ads"))
	before := w.table("ads").SnapshotID
	w.run("ads")
	require.Equal(t, before, w.table("ads").SnapshotID)
}

func TestUnmatchedRowsStayInScope(t *testing.T) {
	w := newWorld(t, clicked)
	w.load("ads", "k,app", "01,a,mine", "01,b,theirs")
	w.load("clicks", "k,app,name", "02,a,mine,x", "02,b,mine,y", "02,c,theirs,z")
	require.Equal(t, []string{"z"}, w.ask("SELECT name FROM clicked_unmatched"))
	rows, err := w.askIn(&query.Scope{App: "mine"}, "SELECT name FROM clicked_unmatched")
	require.NoError(t, err)
	require.Equal(t, []string{"y"}, rows, "which would otherwise tell of another app's key")
	for _, table := range []string{"clicks", "ads", "clicked_unmatched"} {
		_, err = w.askIn(&query.Scope{Table: table}, "SELECT name FROM clicked_unmatched")
		require.ErrorIs(t, err, query.ErrForbidden)
	}
}
