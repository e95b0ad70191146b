package ingest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/ingest"
	"tarn/internal/source"
)

// drop is a folder that is polled into the table t. Its files are being written until a poll says otherwise.
type drop struct {
	*pipeline
	dir     string
	pattern string
	request ingest.PollRequest
}

func newDrop(t *testing.T) *drop {
	d := &drop{pipeline: newPipeline(t), dir: t.TempDir()}
	d.request.Table = "t"
	return d
}

func (d *drop) path(name string) string { return filepath.Join(d.dir, name) }

func (d *drop) add(name, text string) {
	f, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(d, err)
	defer f.Close()
	_, err = f.WriteString(text)
	require.NoError(d, err)
}

func (d *drop) set(name, text string) {
	require.NoError(d, os.WriteFile(d.path(name), []byte(text), 0o600))
}

func (d *drop) get(name string) string {
	text, err := os.ReadFile(d.path(name))
	require.NoError(d, err)
	return string(text)
}

func (d *drop) list() {
	listing, err := source.Find(d.Context(), []string{d.path(d.pattern)})
	require.NoError(d, err)
	d.request.Files = listing.Files
}

func (d *drop) pollListed() ingest.PollResult {
	d.Helper()
	result, err := ingest.Poll(d.Context(), d.lake, d.engine, d.request)
	require.NoError(d, err)
	d.request.PassedOver = result.PassedOver
	return result
}

func (d *drop) poll() ingest.PollResult {
	d.Helper()
	d.list()
	return d.pollListed()
}

// settled polls as if all writers had long stopped.
func (d *drop) settled() ingest.PollResult {
	d.Helper()
	d.request.Finished = time.Now().Add(time.Hour)
	defer func() { d.request.Finished = time.Time{} }()
	return d.poll()
}

// has wants the numbers from 1 to last, each once, and no rejects.
func (d *drop) has(last int) {
	d.Helper()
	var want []string
	for n := range last {
		want = append(want, strconv.Itoa(n+1))
	}
	require.ElementsMatch(d, want, d.values("t", "n"))
	rejects, err := d.lake.Find(d.Context(), "t_rejects")
	require.NoError(d, err)
	require.Nil(d, rejects)
}

func event(n int) string { return fmt.Sprintf(`{"time":"2024-01-01","n":%d}`, n) }

func lines(first, last int) (text string) {
	for n := first; n <= last; n++ {
		text += event(n) + "\n"
	}
	return text
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestAPollMayComeAtAnyByte(t *testing.T) {
	for name, text := range map[string]string{
		"a.jsonl":    lines(1, 2) + event(3),
		"a.csv":      "time,text,n\r\n2024-01-01,\"x\n2024-01-01,y,9\n\"\"\",1\r\n2024-01-01,é,2\r\n2024-01-01,z,3",
		"array":      "[" + event(1) + "," + event(2) + ",\n" + event(3) + "]",
		"wrapped":    `{"Records":[` + event(1) + "," + event(2) + "," + event(3) + "]}\n",
		"a.jsonl.gz": gzipped(t, lines(1, 3)),
	} {
		t.Run(name, func(t *testing.T) {
			d := newDrop(t)
			for i := range len(text) {
				d.add(name, text[i:i+1])
				require.Empty(t, d.poll().Problems, text[:i+1])
			}
			last := d.settled()
			require.Zero(t, last.Waiting+len(last.Problems))
			d.has(3)
		})
	}
}

func TestOnlyAFinishedCSVFileGivesALineWithoutItsEnd(t *testing.T) {
	d := newDrop(t)
	d.add("a.csv", "time,n\n2024-01-01,1\n2024-01-01,2")
	d.add("b.jsonl", event(3))
	require.Equal(t, 1, d.poll().Waiting)
	require.ElementsMatch(t, []string{"1", "3"}, d.values("t", "n"))
	d.settled()
	d.has(3)
	d.add("a.csv", "0\n2024-01-01,4\n")
	require.Contains(t, d.poll().Warnings[0], "line 3 has grown after it was loaded")
	d.has(4)
}

func TestAHalfWrittenParquetFileWaits(t *testing.T) {
	d := newDrop(t)
	d.load("seed.jsonl", lines(1, 3), "")
	whole, err := os.ReadFile(d.lake.Path(d.table("orders").Files[0].Name))
	require.NoError(t, err)
	d.request.Table = "copy"
	d.add("a.parquet", string(whole[:len(whole)-9]))
	require.Equal(t, 1, d.poll().Waiting)
	d.add("a.parquet", string(whole[len(whole)-9:]))
	require.EqualValues(t, 3, d.poll().Rows)
}

// Polls fall between any two steps of a writer and of logrotate.
func TestRotationLosesAndDoublesNothing(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d, dice, n := newDrop(t), rand.New(rand.NewPCG(seed, 0)), 0
			copies, csv := seed%2 == 0, seed%3 == 0
			maybePoll := func() {
				if dice.IntN(2) == 0 {
					require.Empty(t, d.poll().Problems)
				}
			}
			write := func(name string) {
				n++
				line := event(n) + "\n"
				if csv {
					if line = fmt.Sprintf("2024-01-01,%d\n", n); d.get(name) == "" {
						line = "time,n\n" + line
					}
				}
				cut := dice.IntN(len(line))
				d.add(name, line[:cut])
				maybePoll()
				d.add(name, line[cut:])
				maybePoll()
			}
			d.set("app.log", "")
			for round := range 4 {
				for range 1 + dice.IntN(3) {
					write("app.log")
				}
				if round > 0 {
					packed, name := gzipped(t, d.get("app.log.1")), fmt.Sprintf("app.log.%d.gz", round+1)
					d.set(name, packed[:len(packed)/2])
					maybePoll()
					d.set(name, packed)
					maybePoll()
					require.NoError(t, os.Remove(d.path("app.log.1")))
				}
				if text := d.get("app.log"); copies {
					d.set("app.log.1", text[:dice.IntN(len(text))])
					maybePoll()
					d.set("app.log.1", text)
				} else {
					require.NoError(t, os.Rename(d.path("app.log"), d.path("app.log.1")))
					write("app.log.1") // the writer has not reopened its log yet
				}
				maybePoll()
				d.set("app.log", "")
			}
			require.Empty(t, d.settled().Problems)
			d.has(n)
		})
	}
}

func TestALogIsFollowedOutOfItsPattern(t *testing.T) {
	d := newDrop(t)
	d.pattern = "*.log"
	d.add("app.log", lines(1, 2))
	d.poll()
	d.add("app.log", lines(3, 3))
	d.set("app.log-20240101.gz", gzipped(t, d.get("app.log")))
	d.set("app.log", lines(4, 5))
	require.Empty(t, d.poll().Problems)
	d.has(5)
}

func TestAFileThatIsSwappedAfterTheListingWaits(t *testing.T) {
	d := newDrop(t)
	d.add("a.jsonl", lines(1, 1))
	d.add("b.jsonl", lines(2, 2))
	d.list()
	require.NoError(t, os.Rename(d.path("a.jsonl"), d.path("c.jsonl")))
	require.Equal(t, 1, d.pollListed().Waiting)
	d.poll()
	d.has(2)

	file := d.request.Files[0]
	file.Expected = &source.Identity{Bytes: 5, Hash: "another"}
	content, err := file.Open(new(atomic.Int64))
	require.NoError(t, err)
	defer content.Close()
	_, err = content.Read(make([]byte, 100))
	require.ErrorIs(t, err, source.ErrChanged)
}

func TestBadFilesBlockNothingAndAreReadOnce(t *testing.T) {
	d := newDrop(t)
	d.set("0.csv", "who,what\nme,this\n")
	d.set("a.jsonl", lines(1, 2))
	d.set("b.jsonl", lines(3, 3))
	require.EqualValues(t, 3, d.settled().Rows)
	d.set("a.jsonl", lines(1, 1)+lines(9, 9))
	d.set("b copy.jsonl", lines(3, 3))
	d.set("cut.gz", gzipped(t, lines(7, 8))[:30])
	d.set("cut.json", "["+event(7)+",")
	d.set("dates.csv", "time,n\n01/02/2024,8\n")
	d.set("empty.jsonl", "")
	d.set("z.jsonl", lines(4, 4))
	first := d.settled()
	d.has(4)
	require.Len(t, first.Problems, 5)
	for i, want := range []string{"time", "with other content", "damaged or cut short", "ends before", "the day or the month"} {
		require.Contains(t, first.Problems[i], want)
	}

	// With the files gone after the listing, any read would show.
	snapshot := d.table("t").SnapshotID
	require.NoError(t, os.Rename(d.dir, d.dir+"-away"))
	d.request.Finished = time.Now().Add(time.Hour)
	idle := d.pollListed()
	require.NoError(t, os.Rename(d.dir+"-away", d.dir))
	require.Equal(t, ingest.PollResult{Listed: 9, Problems: first.Problems, PassedOver: first.PassedOver}, idle)
	require.Equal(t, snapshot, d.table("t").SnapshotID)

	d.add("cut.json", event(5)+"]")
	d.request.Mode = ingest.Replace
	delete(d.request.PassedOver, d.path("a.jsonl"))
	require.Len(t, d.settled().Problems, 3)
	require.ElementsMatch(t, strings.Fields("1 9 3 4 7 5"), d.values("t", "n"))
}
