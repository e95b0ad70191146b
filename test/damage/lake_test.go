// Package damage spoils each kind of stored file in each way, and checks that no answer is wrong, that every error names
// the file, and that tarn verify finds it and gets the lake working again.
//
//	TARN_DAMAGE_ROUNDS=20 TARN_DAMAGE_SEED=7 go test ./test/damage -timeout 1h
package damage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/archive"
	"tarn/internal/audience"
	"tarn/internal/collect"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/source"
	"tarn/internal/stream"
	"tarn/internal/testenv/tarntest"
)

const definitions = `
tables:
  ads: {time: timestamp, id: id, user: who, event: kind}
  clicks: {time: timestamp}
attributions:
  clicked: {from: clicks, to: ads, match: {ad: id}, window: 1d, set: {clicked_at: timestamp}}
`

// ads has rows from first to last, on two days in two months.
func ads(first, last int) string {
	rows := []byte("timestamp,id,who,kind,country,price\n")
	for i := first; i <= last; i++ {
		rows = fmt.Appendf(rows, "2024-0%d-01T10:%02d:00Z,a%d,u%d,k%d,c%d,%d\n", 4+i%2, i%60, i, i%211, i%3, i%5, i%97)
	}
	return string(rows)
}

// original is a lake with every kind of file, and the inputs that questions load into its copies.
type original struct {
	*tarntest.Site
	first, more, clicks string
}

func build(t *testing.T) *original {
	o := &original{Site: tarntest.New(t)}
	o.first, o.more = o.Write(".csv", ads(1, 600)), o.Write(".csv", ads(1, 1200))
	o.clicks = o.Write(".csv", "timestamp,ad\n2024-04-01T12:00:00Z,a20\n2024-05-01T12:00:00Z,a701\n")
	o.Run("apply", o.Write(".yaml", definitions))
	o.Run("load", "ads", o.first)
	o.Run("load", "ads", o.Write(".csv", ads(601, 1000)))
	o.Run("load", "clicks", o.Write(".csv", "timestamp,ad\n2024-04-01T11:00:00Z,a2\n2024-05-01T11:00:00Z,a3\n"))
	o.Run("rollup", "create", "ads", "--by", "country", "--measure", "sum(price)")
	o.live()
	o.Run("table", "delete", "events", "--where", "id = 'm0'")
	for _, text := range []string{kept, alsoKept} {
		o.Run("sql", text)
	}
	return o
}

// live has requests in several segments and archive files, and builds the sample that so small a table would lack.
func (o *original) live() {
	l, err := lake.Open(o.Context(), o.Lake)
	require.NoError(o, err)
	defer l.Close()
	eng, log := engine.New(l.ScratchDir()), stream.NewDisk(l.Local(), "stream")
	defer eng.Close()
	require.NoError(o, derive.BuildSample(o.Context(), l, eng, "ads"))
	for round := range 3 {
		out, err := log.Writer()
		require.NoError(o, err)
		for i := range 3 {
			body := fmt.Appendf(nil, `{"event":"open","messageId":"m%d","userId":"u%d"}`, 3*round+i, i)
			e := collect.Envelope{Body: body, Received: time.Now(), Kind: "track", Table: "events", App: "web"}
			require.NoError(o, out.Append(e.Record()))
		}
		require.NoError(o, out.Close())
		last, err := log.Last(o.Context(), stream.DiskPartition)
		require.NoError(o, err)
		copier := archive.New(l.Local(), lake.ArchiveDir).Copier(log, stream.DiskPartition, archive.Options{Interval: time.Millisecond})
		ctx, stop := context.WithCancel(o.Context())
		var copying sync.WaitGroup
		copying.Go(func() { copier.Run(ctx) })
		require.Eventually(o, func() bool { return copier.Position() >= last }, tarntest.Patience, 5*time.Millisecond)
		stop()
		copying.Wait()
	}
	require.NoError(o, ingest.NewLive(l, eng, log).CatchUp(o.Context()))
}

// A replica is a copy of the lake, to be spoilt.
type replica struct {
	*testing.T
	original *original
	app      *app.App
	dir      string
}

func (o *original) copy(t *testing.T) *replica {
	r := &replica{T: t, original: o, dir: filepath.Join(t.TempDir(), "lake")}
	require.NoError(t, os.CopyFS(r.dir, os.DirFS(o.Lake)))
	return r
}

// open starts anew, as a command does.
func (r *replica) open() {
	opened, err := app.Open(r.Context(), r.dir)
	require.NoError(r, err)
	r.app = opened
	r.Cleanup(func() { _ = opened.Close() })
}

const kept, alsoKept = "SELECT max(price), min(id) FROM ads", "SELECT min(price), max(id) FROM ads"

// A question gives an answer as text. Some change the lake.
type question struct {
	name string
	ask  func(*replica) (string, error)
}

var reads = []question{
	sql("SELECT count(*), sum(hash(timestamp, id, who, kind, country, price, clicked_at) >> 32) FROM ads"),
	sql("SELECT count(*), max(who) FROM ads WHERE price >= 96 AND timestamp >= '2024-05-01' OR kind = 'k0' AND country = 'c4'"),
	sql("SELECT price FROM ads WHERE id IN ('a2', 'a17', 'a640', 'a999') ORDER BY id"),
	sql("SELECT country, sum(price) FROM ads GROUP BY 1 ORDER BY 1"),
	sql(kept),
	sql("SELECT list(id ORDER BY id) FROM events"),
	size("{event: k1, attrs: {country: c2}}"),
	size("{from: 2024-05-01, to: 2024-05-01, event: k2}"),
	size("{where: price > 90}"),
}

var writes = []question{
	load("ads", func(o *original) string { return o.first }),
	load("ads", func(o *original) string { return o.more }),
	load("clicks", func(o *original) string { return o.clicks }),
	{"compact", func(r *replica) (string, error) {
		result, err := r.app.Compact(r.Context(), "ads")
		return fmt.Sprint(result.Rows), err
	}},
	replay(""), replay("again"),
}

var stats = regexp.MustCompile(`,"stats".*`)

func sql(text string) question {
	return question{text, func(r *replica) (string, error) {
		var out bytes.Buffer
		sink, err := output.New(output.JSON, &out, io.Discard)
		if err == nil {
			err = r.app.SQL(r.Context(), query.Request{SQL: text, NoCache: text != kept}, sink)
		}
		return strings.TrimSpace(stats.ReplaceAllString(out.String(), "")), err
	}}
}

func size(definition string) question {
	return question{definition, func(r *replica) (string, error) {
		tree, err := audience.Parse([]byte(definition))
		require.NoError(r, err)
		result, err := r.app.AudienceSize(r.Context(), audience.Request{Table: "ads", Definition: tree})
		return fmt.Sprint(result.Size), err
	}}
}

// load takes a note that attribution is behind for an error, since later answers then lack its values.
func load(table string, path func(*original) string) question {
	return question{"load " + table, func(r *replica) (string, error) {
		listing, err := source.Find(r.Context(), []string{path(r.original)})
		require.NoError(r, err)
		result, err := r.app.Load(r.Context(), ingest.Request{Table: table, Files: listing.Files})
		if err != nil {
			return "", err
		}
		for _, note := range result.Notes {
			if strings.Contains(note, "attributed columns are behind") {
				return "", fmt.Errorf("%s", note)
			}
		}
		return fmt.Sprint(result.Rows, result.Duplicates, result.Rejected), nil
	}}
}

func replay(into string) question {
	return question{"replay " + into, func(r *replica) (string, error) {
		result, err := r.app.Replay(r.Context(), ingest.ReplayRequest{To: time.Now(), Table: "events", Into: into})
		return fmt.Sprint(result.Rows), err
	}}
}
