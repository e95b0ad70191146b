package derive

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/crew"
	"tarn/internal/lake"
)

func (w *world) refresh() { require.NoError(w, Refresh(w.Context(), w.lake, w.engine, "t")) }

// backfill returns the months that it built.
func (w *world) backfill(days Days) (months []string) {
	require.NoError(w, Backfill(w.Context(), crew.Crew{Lake: w.lake}, w.engine, "t", days, func(p Progress) {
		if p.Done > 0 {
			months = append(months, p.Month)
		}
	}))
	return months
}

func (w *world) requested() bool { return must(Requested(w.Context(), w.lake, w.open().Source)) }

func (w *world) damage(f *lake.File) {
	require.NoError(w, os.Truncate(w.lake.Path(f.Name), f.Bytes/2))
}

func (w *world) loadFourMonths() {
	for month := range 4 {
		w.load(int32(31*month), "a", 100*month, 100*month+150)
	}
}

func TestBackfillInPartsEqualsOneGo(t *testing.T) {
	whole, parts := newWorld(t), newWorld(t)
	whole.loadFourMonths()
	parts.loadFourMonths()
	require.Equal(t, []string{"1970-04", "1970-03", "1970-02", "1970-01"}, whole.backfill(AllDays))

	require.Equal(t, []string{"1970-02"}, parts.backfill(Days{35, 40}))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	require.ErrorIs(t, Backfill(ctx, crew.Crew{Lake: parts.lake}, parts.engine, "t", AllDays, func(p Progress) {
		if p.Done == 1 {
			interrupt()
		}
	}), context.Canceled)
	require.Equal(t, []string{"1970-03", "1970-01"}, parts.backfill(AllDays))
	require.Empty(t, parts.backfill(AllDays))

	for _, selection := range []Selection{{}, {Attr: "parity", Values: []string{"1"}}} {
		require.Equal(t, whole.users(Always, selection), parts.users(Always, selection))
	}
	require.Len(t, parts.users(Always, Selection{}).Hashes, 450)
}

func TestDamageIsRepaired(t *testing.T) {
	w := newWorld(t)
	w.loadFourMonths()
	w.refresh()
	require.NoError(t, BuildSample(t.Context(), w.lake, w.engine, "t"))

	w.damage(w.open().states[daily].Files[0])
	w.damage(w.open().states[sampled].Files[1])
	require.Equal(t, []string{"1970-01", "1970-02"}, w.backfill(AllDays), "a backfill looks for it")
	w.requireSample(0)

	s := w.open()
	w.damage(s.states[monthly].Files[2])
	_, err := s.Union(t.Context(), s.Plan(Always), Selection{})
	require.Error(t, err)
	require.Len(t, w.open().Plan(Always).Uncovered, 1, "a reader that meets it gives up that month alone")
	require.True(t, w.requested())
	w.refresh()
	require.False(t, w.requested())

	for i := range maxMonthFiles[monthly] {
		w.load(0, "a", 1000+i, 1001+i)
		if w.refresh(); i == 0 { // the last one merges this file
			w.damage(w.open().states[monthly].Files[1])
		}
	}
	require.Len(t, w.users(Always, Selection{}).Hashes, 450+maxMonthFiles[monthly])
}

func TestUsedAttributesGetIndexed(t *testing.T) {
	w := newWorld(t)
	w.loadFourMonths()
	w.refresh()
	user, parity, digit, serial := w.def.Columns[1], w.def.Columns[3], w.def.Columns[4], w.def.Columns[5]
	w.open().NoteUse(t.Context(), user, parity)
	require.False(t, w.requested())
	w.open().NoteUse(t.Context(), digit, serial)
	require.True(t, w.requested())

	require.Equal(t, []string{"1970-02"}, w.backfill(Days{31, 31}))
	s := w.open()
	require.Equal(t, []string{"parity", "digit"}, s.Source.Def.Indexed, "serial has too many values")
	require.True(t, s.IndexesDuring(digit, days(31, 59)))
	require.False(t, s.IndexesDuring(digit, days(0, 59)))
	require.True(t, s.IndexesDuring(parity, Always))
	require.Len(t, w.users(Always, Selection{Attr: "parity", Values: []string{"0"}}).Hashes, 225, "other sketches stay in use")

	w.refresh()
	s = w.open()
	require.True(t, s.IndexesDuring(digit, Always))
	require.Len(t, w.users(Always, Selection{Attr: "digit", Values: []string{"7"}}).Hashes, 45)
	s.NoteUse(t.Context(), digit, serial)
	require.Same(t, s, w.open(), "nothing was written")
	require.False(t, w.requested())
}
