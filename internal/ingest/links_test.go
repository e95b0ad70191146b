package ingest_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/identity"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

func (p *pipeline) link() int64 {
	changed, err := ingest.Link(p.Context(), p.lake, p.engine, "events")
	require.NoError(p, err)
	return changed
}

func (p *pipeline) compact(table string) {
	t, err := p.lake.Find(p.Context(), table)
	if require.NoError(p, err); t != nil {
		how := lake.Compaction{Through: t.Sequence(), Rows: 1 << 20, Bytes: 1 << 30, Watermarks: func(int32) []int64 { return nil }}
		_, err = t.Compact(p.Context(), t.PlanCompaction(how))
		require.NoError(p, err)
	}
}

func TestLinksFollowAModel(t *testing.T) {
	for seed, shared := range []schema.SharedIdentities{nil, {{"ios", "web"}}, {{schema.AllApps}}} {
		t.Run(shared.String(), func(t *testing.T) {
			t.Parallel()
			p, dice := newPipeline(t), rand.New(rand.NewPCG(uint64(seed), 7))
			applier := ingest.Applier{Lake: p.lake, Engine: p.engine}
			_, err := applier.Apply(t.Context(), schema.TableEntry{Name: "events", Declaration: schema.Declaration{SharedIdentities: shared}})
			require.NoError(t, err)
			type event struct{ scope, anonymous, user string }
			var events []event
			owners := map[[2]string]string{}
			for step := range 10 {
				for range 15 {
					app := []string{"web", "ios", "tv", ""}[dice.IntN(4)]
					e, kind, sentAs := event{scope: shared.Scope(app), anonymous: fmt.Sprint(`a"'é`, dice.IntN(12))}, "track", "anonymousId"
					user := []string{"", "", "undefined"}[dice.IntN(3)]
					if roll := dice.IntN(10); roll < 3 {
						e.user, kind = fmt.Sprint("u", dice.IntN(5)), []string{"track", "identify", "alias"}[roll]
						if device := [2]string{e.scope, e.anonymous}; kind != "track" {
							owners[device] = cmp.Or(owners[device], e.user)
						}
					}
					if kind == "alias" {
						sentAs = "previousId"
					}
					when := time.Now().AddDate(0, 0, -dice.IntN(3)).Format(time.RFC3339)
					p.send(kind, "events", app, fmt.Sprintf(`{"messageId":"%03d","timestamp":%q,%q:%q,"userId":%s}`,
						len(events), when, sentAs, e.anonymous, map[bool]string{true: "null", false: `"` + cmp.Or(e.user, user) + `"`}[e.user+user == ""]))
					events = append(events, e)
				}
				p.ingest()
				switch dice.IntN(4) {
				case 0:
					p.compact("events")
					p.compact("events_identities")
				case 1: // a kill before a round has recorded its work
					_, err := p.lake.DB().ExecContext(t.Context(), "DELETE FROM tarn_linked")
					require.NoError(t, err)
				}
				if step%3 == 1 {
					continue
				}
				p.link()
				var want []string
				for id, e := range events {
					want = append(want, fmt.Sprintf("%03d %s", id, cmp.Or(e.user, owners[[2]string{e.scope, e.anonymous}], e.anonymous)))
				}
				require.Equal(t, want, p.values("events", "id || ' ' || person_id"))
				require.EqualValues(t, len(owners), p.table("events_identities").Rows())
			}
		})
	}
}

func TestLinksSayHowFarTheyAreApplied(t *testing.T) {
	p := newPipeline(t)
	until := func(asked time.Time) time.Time {
		return identity.AppliedUntil(t.Context(), p.lake, p.table("events"), asked)
	}
	linked := func() []identity.Link {
		links, err := identity.LinkedIDs(t.Context(), p.lake, p.engine, "events", []string{"ann", "bob"})
		require.NoError(t, err)
		return links
	}
	asked := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	p.send("track", "events", "web", `{"anonymousId":"a"}`)
	p.ingest()
	require.Equal(t, asked, until(asked))

	p.send("identify", "events", "web", `{"anonymousId":"a","userId":"ann"}`)
	p.send("identify", "events", "web", `{"anonymousId":"a","userId":"bob"}`)
	before := time.Now()
	p.ingest()
	require.True(t, until(asked).Before(before))
	want := []identity.Link{{App: "web", AnonymousID: "a", UserID: "ann"}}
	require.Equal(t, want, linked())
	require.EqualValues(t, 1, p.link())
	require.Equal(t, asked, until(asked))
	require.Equal(t, want, linked())

	p.send("identify", "events", "web", `{"anonymousId":"b","userId":"cy"}`)
	p.ingest()
	require.WithinRange(t, until(asked), before.Add(-time.Millisecond), time.Now())
}

func TestNewEventsResolveWithoutAnAmendment(t *testing.T) {
	p := newPipeline(t)
	p.send("identify", "events", "web", `{"anonymousId":"a","userId":"an\"n"}`)
	p.ingest()
	p.link()
	p.send("batch", "events", "web", `{"batch":[{"messageId":"1","anonymousId":"b"},{"messageId":"2","anonymousId":"\u0061"},
		{"messageId":"3","anonymousId":"a","userId":"bob","properties":{"x":1,"user_id":null,"anonymous_id":"a","person_id":"a"}},{"messageId":"4","anonymousId":"a"}]}`)
	p.send("track", "events", "ios", `{"messageId":"5","anonymousId":"a"}`)
	live := ingest.NewLive(p.lake, p.engine, p.stream)
	live.LinkPatience = time.Minute
	require.NoError(t, live.CatchUp(t.Context()))
	persons := slices.DeleteFunc(p.values("events", "if(type = 'identify', '', id || person_id)"), func(s string) bool { return s == "" })
	require.Equal(t, []string{"1b", `2an"n`, "3bob", `4an"n`, "5a"}, persons)
	require.Zero(t, p.link())
}
