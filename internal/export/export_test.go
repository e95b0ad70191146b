package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
	"tarn/internal/testenv"
)

func event(day int, app string, n int) string {
	return fmt.Sprintf(`{"time":"2024-04-%02dT23:30:00Z","app_id":%s,"n":%d}`, day, must(json.Marshal(app)), n)
}

func TestWritesOnlyTheDaysThatChanged(t *testing.T) {
	w := newWorld(t)
	w.load(event(1, "a", 1), event(1, "b", 2), event(2, "a", 3), event(3, "a", 4))
	require.EqualValues(t, 4, w.export(Request{}, 3, 0, 0).Rows)
	w.export(Request{}, 0, 3, 0)

	w.load(event(2, "a", 5))
	w.export(Request{From: "2024-04-03"}, 0, 1, 0)
	w.export(Request{}, 1, 2, 0)
	table := must(w.lake.Table(t.Context(), "t"))
	require.Equal(t, 1, must(table.Compact(t.Context(), [][]*lake.File{table.Files[1:3]})))
	w.export(Request{}, 0, 3, 0)

	w.delete("n IN (2, 4)")
	w.export(Request{}, 1, 1, 1)
	assert.Equal(t, []string{"date=2024-04-01/_SUCCESS", "date=2024-04-01/app_id=a/*", "date=2024-04-02/_SUCCESS", "date=2024-04-02/app_id=a/*"}, w.files())
	assert.NoDirExists(t, filepath.Join(w.dest, "date=2024-04-03"))
	assert.Equal(t, w.stored("t", "(time, app_id, n)"), w.exported("(time, app_id, n)"))

	require.NoError(t, os.RemoveAll(filepath.Join(w.dest, "date=2024-04-01/app_id=a")))
	w.export(Request{}, 1, 1, 0)
	w.load(`{"time":"2024-04-02T00:00:00Z","app_id":"new","n":2.5,"tags":["x"]}`)
	assert.Contains(t, strings.Join(w.export(Request{}, 2, 0, 0).Notes, " "), "the DDL has changed")
	assert.Equal(t, w.stored("t", "(time, app_id, n, tags::VARCHAR)"), w.exported("(time, app_id, n, tags)"))
}

func TestShapes(t *testing.T) {
	w := newWorld(t)
	w.load(event(1, "a", 1), `{"time":"2024-04-01T01:00:00Z","date":"mine"}`)
	w.export(Request{Layout: Plain, Timezone: "Europe/Oslo"}, 2, 0, 0)
	assert.Equal(t, []string{"2024/04/01/_SUCCESS", "2024/04/01/*", "2024/04/02/_SUCCESS", "2024/04/02/*"}, w.files())
	w.export(Request{}, 0, 2, 0)

	_, err := w.try(Request{Layout: Hive})
	require.ErrorContains(t, err, "holds an export of the table t as --layout plain")
	result := w.export(Request{Layout: Hive, Timezone: "UTC", Replace: true, Location: "s3://b/it's"}, 1, 0, 0)
	assert.Equal(t, []string{"2024-04-01 a", "2024-04-01 mine"}, w.exported("concat_ws(' ', date, app_id, date_value)"))
	assert.Equal(t, strings.ReplaceAll(`CREATE EXTERNAL TABLE "t" (
  "time" timestamp,
  "n" bigint,
  "date_value" string
)
PARTITIONED BY (
  "date" string,
  "app_id" string
)
STORED AS PARQUET
LOCATION 's3://b/it\'s/'
TBLPROPERTIES (
  'projection.enabled' = 'true',
  'projection.date.type' = 'date',
  'projection.date.format' = 'yyyy-MM-dd',
  'projection.date.range' = '2024-04-01,NOW+2DAYS',
  'projection.date.interval' = '1',
  'projection.date.interval.unit' = 'DAYS',
  'projection.app_id.type' = 'enum',
  'projection.app_id.values' = '__HIVE_DEFAULT_PARTITION__,a',
  'storage.location.template' = 's3://b/it\'s/date=${date}/app_id=${app_id}/'
);
`, `"`, "`"), result.DDL)

	w.load(fmt.Sprintf(`{"time":%d}`, time.Now().AddDate(2, 1, 0).Unix()))
	assert.Contains(t, w.export(Request{}, 1, 1, 0).DDL, "NOW+3YEARS")
}

func TestLookUpTable(t *testing.T) {
	w := newWorld(t)
	w.roles.Time = schema.NoColumn
	w.load(`{"code":"NO"}`)
	assert.NotContains(t, w.export(Request{}, 1, 0, 0).DDL, "PARTITIONED")
	w.load(`{"code":"SE"}`)
	w.export(Request{}, 1, 0, 0)
	assert.Equal(t, []string{"NO", "SE"}, w.exported("code"))
}

func TestLargeDaysAreCutIntoFiles(t *testing.T) {
	w := newWorld(t)
	var rows []string
	for n := range 300_000 {
		rows = append(rows, event(1, "a", n))
	}
	w.load(rows...)
	assert.Greater(t, w.export(Request{fileBytes: 1}, 1, 0, 0).Files, 1)
	assert.Equal(t, w.stored("t", "(count(*), sum(n))"), w.exported("(count(*), sum(n))"))
	w.export(Request{}, 0, 1, 0)
}

var oddValues = []string{"a/b", "../../escape", "..", "/", "100%", "%2F", "a b", " padded ", "café", "日本", "NULL", "null", "", "a=b", "a,b", "it's", `back\slash`,
	"line\nbreak", "a+b", "*", "[x]", "${date}", "007", "_SUCCESS", "x.tmp"}

func (w *world) loadOddValues() {
	rows := []string{`{"time":"2024-04-01T00:00:00Z","n":-1}`}
	for n, value := range oddValues {
		rows = append(rows, event(1, value, n))
	}
	w.load(rows...)
}

func TestOddValuesSurviveOtherReaders(t *testing.T) {
	w := newWorld(t)
	w.loadOddValues()
	assert.Contains(t, w.export(Request{}, 1, 0, 0).DDL, "'injected'")
	assert.Len(t, must(os.ReadDir(filepath.Dir(w.dest))), 1)
	assert.Len(t, must(os.ReadDir(filepath.Join(w.dest, "date=2024-04-01"))), len(oddValues)+2)
	const row = "to_json((n, app_id))"
	want := w.stored("t", row)
	assert.Equal(t, want, w.exported(row))
	w.loadPath("again", w.dest)
	assert.Equal(t, want, w.stored("again", row))

	t.Run("pyarrow", func(t *testing.T) {
		python := testenv.Need(t, "TARN_PYICEBERG_PYTHON")
		out, err := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "read_hive.py"), w.dest).Output()
		require.NoError(t, err)
		var got []*string
		require.NoError(t, json.Unmarshal(out, &got))
		require.Nil(t, got[0])
		for i, value := range oddValues {
			assert.Equal(t, &value, got[i+1])
		}
	})

	w.load(event(2, strings.Repeat("/", 100), 0))
	_, err := w.try(Request{})
	assert.ErrorContains(t, err, "too long for a folder's name")
}

func TestTouchesNothingThatItDidNotWrite(t *testing.T) {
	for _, name := range []string{"date=2024-04-01/app_id=a/part-0.parquet", "date=2024-04-01/_SUCCESS", "date=2024-04-01/tarn-0123456789abcdef-1-of-1.parquet"} {
		w := newWorld(t)
		w.load(event(1, "a", 1))
		w.plant(name, "")
		_, err := w.try(Request{Replace: true})
		require.ErrorContains(t, err, name+" was not written by this export")
		assert.Len(t, w.files(), 1)
		assert.FileExists(t, filepath.Join(w.dest, name))
	}

	w := newWorld(t)
	w.load(event(1, "a", 1), event(2, "a", 2))
	theirs := []string{"date=2024-03-01/_SUCCESS", "date=2024-04-01/notes.txt", "other/part-0.parquet"}
	for _, name := range theirs {
		w.plant(name, "")
	}
	w.export(Request{}, 2, 0, 0)
	w.export(Request{Layout: Plain, Replace: true}, 2, 0, 0)
	w.delete("true")
	w.export(Request{}, 0, 0, 2)
	assert.Equal(t, theirs, w.files())

	outside := t.TempDir()
	require.NoError(t, os.Symlink(outside, filepath.Join(w.dest, "2024")))
	w.load(event(3, "a", 3))
	_, err := w.try(Request{})
	require.Error(t, err)
	assert.Empty(t, must(os.ReadDir(outside)))

	other := newWorld(t)
	other.dest = w.dest
	other.load(event(1, "a", 1))
	_, err = other.try(Request{Layout: Plain})
	assert.ErrorContains(t, err, "another table named t")
}

func TestTakesNoForeignDDLAndFollowsNoLink(t *testing.T) {
	w := newWorld(t)
	w.load(event(1, "a", 1))
	w.plant(ddlFile, "mine")
	_, err := w.try(Request{})
	require.ErrorContains(t, err, ddlFile+" was not written by this export")

	outside := t.TempDir()
	require.NoError(t, os.Remove(filepath.Join(w.dest, lockFile)))
	require.NoError(t, os.Symlink(filepath.Join(outside, "lock"), filepath.Join(w.dest, lockFile)))
	_, err = w.try(Request{})
	require.Error(t, err)
	assert.Empty(t, must(os.ReadDir(outside)))

	// The sweep would remove it from there.
	require.NoError(t, os.Symlink(w.lake.TablesDir(), filepath.Join(outside, "link")))
	w.dest = filepath.Join(outside, "link", "copy")
	_, err = w.try(Request{})
	assert.ErrorContains(t, err, "inside the lake")
}

// dying is a destination whose process is killed after some changes.
type dying struct {
	destination
	left atomic.Int64
}

var errKilled = errors.New("killed")

func (d *dying) unlessKilled(change func() error) error {
	if d.left.Add(-1) < 0 {
		return errKilled
	}
	return change()
}

func (d *dying) move(ctx context.Context, staged, name string) error {
	return d.unlessKilled(func() error { return d.destination.move(ctx, staged, name) })
}

func (d *dying) write(ctx context.Context, name string, content []byte) error {
	return d.unlessKilled(func() error { return d.destination.write(ctx, name, content) })
}

func (d *dying) remove(ctx context.Context, name string) error {
	return d.unlessKilled(func() error { return d.destination.remove(ctx, name) })
}

func TestNoRowIsDoubledWhereverItStops(t *testing.T) {
	w := newWorld(t)
	w.roles.ID = "n"
	w.load(event(1, "a", 1), event(1, "b", 2), event(2, "a", 3), event(2, "a", 4), event(9, "a", 9))
	w.export(Request{}, 3, 0, 0)
	before := w.dest
	w.delete("n IN ('1', '3')")
	w.load(event(1, "c", 1), event(1, "a", 3)) // one row has moved to another app, and one to an earlier day
	wholeDays := map[string][]string{"2024-04-01": {"1 2", "1 2 3"}, "2024-04-02": {"3 4", "4"}}

	for changes, err := int64(0), errKilled; err != nil; changes++ {
		w.dest = t.TempDir()
		require.NoError(t, os.CopyFS(w.dest, os.DirFS(before)))
		dest := &dying{destination: must(openFolder(t.Context(), w.lake, w.dest))}
		dest.left.Store(changes)
		if err = (&run{Request: Request{Table: "t"}, dest: dest}).run(t.Context(), w.lake); err != nil {
			require.ErrorIs(t, err, errKilled)
		}
		rows := w.exported("n") // with the staged files still there
		require.Equal(t, slices.Compact(slices.Clone(rows)), rows, "after %d changes", changes)
		for label, whole := range wholeDays {
			if slices.Contains(w.files(), "date="+label+"/_SUCCESS") {
				require.Contains(t, whole, w.exported("string_agg(n, ' ' ORDER BY n) FILTER (date = '" + label + "')")[0])
			}
		}
		dest.close()
		must(w.try(Request{}))
		require.Equal(t, w.stored("t", "(time, app_id, n)"), w.exported("(time, app_id, n)"))
	}
}

// exportAtOnce wants each day written once, however many exports run.
func (w *world) exportAtOnce(days int64) {
	var group errgroup.Group
	var written atomic.Int64
	for range 3 {
		group.Go(func() error {
			result, err := w.try(Request{})
			if err == nil {
				written.Add(int64(result.Days))
			}
			return err
		})
	}
	require.NoError(w, group.Wait())
	require.Equal(w, days, written.Load())
}

func TestExportsTakeTurns(t *testing.T) {
	w := newWorld(t)
	w.load(event(1, "a", 1), event(2, "a", 2))
	w.exportAtOnce(2)
	assert.Equal(t, []string{"1", "2"}, w.exported("n"))
}

func TestS3(t *testing.T) {
	endpoint := testenv.MinIO(t)
	client := s3.NewFromConfig(must(storage.AWSSettings(t.Context())), func(o *s3.Options) { o.UsePathStyle, o.BaseEndpoint = true, &endpoint })
	must(client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("lake")}))
	w := newWorld(t)
	w.dest = "s3://lake/some where/"
	w.loadOddValues()
	w.load(event(2, "a", 100), event(3, "a", 101))
	w.exportAtOnce(3)
	w.delete("n IN (0, 101)")
	assert.Contains(t, w.export(Request{}, 1, 1, 1).DDL, "LOCATION 's3://lake/some where/'")
	w.loadPath("again", w.dest)
	assert.Equal(t, w.stored("t", "to_json((n, app_id))"), w.stored("again", "to_json((n, app_id))"))

	// Another machine waits for the lock. This one, once its process has died, does not.
	_, held, err := openPrefix(t.Context(), w.lake, w.dest)
	require.NoError(t, err)
	defer held.(*prefix).release()
	ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
	defer cancel()
	_, _, err = openPrefix(ctx, newWorld(t).lake, w.dest)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	held.(*prefix).workplace.close()
	w.export(Request{}, 0, 2, 0)
}
