package lake

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCommitter is what an ingester does in a table's turn: it catches its index up with another's commit, checks
// the ids of a batch, commits it and merges the index.
func BenchmarkCommitter(b *testing.B) {
	const batch, stored = 100_000, 2_000_000
	ctx := b.Context()
	l, err := Create(ctx, b.TempDir())
	require.NoError(b, err)
	defer l.Close()
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	def := &schema.Table{Roles: schema.Roles{Time: "time", ID: "id"}, Partition: schema.Daily, Columns: []schema.Column{
		{ID: 3, Name: "id", Type: schema.Text}, {ID: 4, Name: "time", Type: schema.Timestamp},
	}}
	next := 0
	write := func(rows int) []*File {
		w, err := l.NewFile("t", def, 0, Origin{})
		require.NoError(b, err)
		f, err := w.Fill(ctx, eng, fmt.Sprintf("SELECT md5(range::VARCHAR)::UUID::VARCHAR, range FROM range(%d, %d)", next, next+rows))
		require.NoError(b, err)
		next += rows
		return []*File{f}
	}
	commit := func(files []*File) *Table {
		t, err := l.Commit(ctx, "t", func(t *Table) (*Change, error) { return &Change{Def: def, Add: files}, nil })
		require.NoError(b, err)
		return t
	}
	require.NoError(b, commit(write(stored)).IndexIDs(ctx, eng))
	var spent time.Duration
	for b.Loop() {
		t, own := commit(write(batch)), write(batch)
		began := cpuTime()
		ids, err := l.Draft("t", def, own).IDs(ctx, eng, KeyOf(def))
		require.NoError(b, err)
		_, suspects, err := ids.Suspects(ctx, eng, t, time.Time{})
		require.NoError(b, err)
		require.Empty(b, suspects)
		t = commit(own)
		require.NoError(b, ids.Keep(t))
		require.NoError(b, t.TidyIDs(ctx))
		spent += cpuTime() - began
	}
	runs, err := l.disk.List(idsDir)
	require.NoError(b, err)
	var bytes int64
	for _, run := range runs {
		bytes += run.Size
	}
	b.ReportMetric(float64(b.N*batch)/spent.Seconds(), "checked-ids/cpu-s")
	b.ReportMetric(float64(bytes)/float64(next), "index-B/id")
}
