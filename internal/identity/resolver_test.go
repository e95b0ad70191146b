package identity

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/wrangle"
)

// linkedLake has a table of tracking events, in which the MD5 of each number below some count is linked to a user.
type linkedLake struct {
	testing.TB
	*Resolver
	table *lake.Table
}

func newLinkedLake(t testing.TB) *linkedLake {
	l, eng := laketest.New(t)
	w := &linkedLake{TB: t, Resolver: NewResolver(l, eng, time.Hour), table: l.Draft("events", wrangle.TrackingDef(), nil)}
	t.Cleanup(func() { w.Close() })
	return w
}

func (w *linkedLake) link(from, to int) {
	_, err := w.lake.Commit(w.Context(), "events_identities", func(*lake.Table) (*lake.Change, error) {
		change := &lake.Change{Action: lake.LinkAction, Def: linksDef.Clone()}
		return change, w.engine.WithSession(w.Context(), "", func(s *engine.Session) (err error) {
			query := fmt.Sprintf("SELECT 'web', md5(n::VARCHAR), 'user-' || n, now(), '' FROM range(%d, %d) numbers(n)", from, to)
			change.Add, err = w.lake.WriteSelect(w.Context(), s, "events_identities", &linksDef, query, lake.Origin{})
			return err
		})
	})
	require.NoError(w, err)
}

// anonymous is a record for each of some numbers below end.
func anonymous(end, step int) (records []*wrangle.Record) {
	for n := 0; n < end; n += step {
		line := fmt.Appendf(nil, `{"id":"m","user_id":null,"anonymous_id":"%x","person_id":"%[1]x","context":%q}`+"\n", md5.Sum(fmt.Append(nil, n)), bytes.Repeat([]byte("x"), 2000))
		records = append(records, &wrangle.Record{App: "web", Tracking: true, Lines: line})
	}
	return records
}

func (w *linkedLake) resolved(records []*wrangle.Record) int {
	resolved := slices.Clone(records)
	w.Resolve(w.Context(), w.table, resolved)
	return len(slices.DeleteFunc(resolved, func(r *wrangle.Record) bool { return !bytes.Contains(r.Lines[:100], []byte(`"person_id":"user-`)) }))
}

func TestTheIndexFollowsTheLinks(t *testing.T) {
	w, records := newLinkedLake(t), anonymous(2000, 1)
	require.Zero(t, w.resolved(records))
	w.link(0, 700)
	require.Equal(t, 700, w.resolved(records))
	w.link(700, 1300)
	require.Equal(t, 1300, w.resolved(records))
	_, err := amend.Commit(t.Context(), w.lake, w.engine, "events_identities", func(links *lake.Table, _ *engine.Session) (*amend.Edit, error) {
		return &amend.Edit{Change: lake.Change{Action: "delete"}, Files: links.Files, Rows: amend.Select(links, links.Files, "", "WHERE user_id = 'user-5'")}, nil
	})
	require.NoError(t, err)
	require.Equal(t, 1299, w.resolved(records))
}

// BenchmarkResolve takes 10,000 anonymous events of as many browsers, half of them linked.
func BenchmarkResolve(b *testing.B) {
	const links = 3_000_000
	w, records := newLinkedLake(b), anonymous(2*links, 2*links/10_000)
	w.link(0, links)
	started := time.Now()
	require.Equal(b, 5000, w.resolved(records))
	indexing := time.Since(started)
	for b.Loop() {
		w.resolved(records)
	}
	b.ReportMetric(indexing.Seconds(), "s/index")
}
