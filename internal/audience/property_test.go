package audience

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/derive"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

var (
	// The days hold the end of a month and the start of summer time in Oslo.
	firstDay  = time.Date(2024, time.March, 29, 0, 0, 0, 0, time.UTC)
	apps      = []string{"a", "b", ""}
	eventKind = []string{"view", "buy", "share", ""}
	countries = []string{"US", "NO", "007", ""}
)

const days = 6

type dice struct{ *rand.Rand }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func (d dice) events(n int) (events []event) {
	start := d.IntN(days)
	hours := 24 * (1 + d.IntN(days-start))
	for range n {
		e := event{
			at: firstDay.Add(time.Duration(24*start+d.IntN(hours)) * time.Hour), app: pick(d, apps), name: pick(d, eventKind),
			country: pick(d, countries), push: d.IntN(3) == 0, level: d.Int64N(3),
		}
		if d.IntN(20) > 0 {
			e.user = fmt.Sprint("u", d.IntN(200))
		}
		events = append(events, e)
	}
	return events
}

type set = map[string]bool

// tree is a random definition and its users. Unless mayScan, sketches can answer it.
func (d dice) tree(events []event, zone *time.Location, depth int, mayScan bool) (string, set) {
	if depth == 0 || d.IntN(4) == 0 {
		return d.criterion(events, zone, mayScan)
	}
	op := pick(d, []Op{Union, Intersect, Except})
	text, users := d.tree(events, zone, depth-1, mayScan)
	for range 1 + d.IntN(2) {
		otherText, other := d.tree(events, zone, depth-1, mayScan)
		if text += ", " + otherText; op == Union {
			maps.Copy(users, other)
		} else {
			maps.DeleteFunc(users, func(user string, _ bool) bool { return other[user] == (op == Except) })
		}
	}
	return fmt.Sprintf("{%s: [%s]}", op, text), users
}

// criterion may be of any kind if mayScan.
func (d dice) criterion(events []event, zone *time.Location, mayScan bool) (string, set) {
	fields, matching := d.match(events, zone, mayScan)
	keep := func([]event) bool { return true }
	switch kind, n := d.IntN(8), 1+d.IntN(2); {
	case !mayScan:
	case kind == 0:
		fields += fmt.Sprintf(", min_count: %d, max_count: %d", n, n+1)
		keep = func(own []event) bool { return n <= len(own) && len(own) <= n+1 }
	case kind == 1:
		fields += fmt.Sprintf(", having: max(level) - min(level) >= %d", n)
		keep = func(own []event) bool {
			byLevel := func(a, b event) int { return cmp.Compare(a.level, b.level) }
			return slices.MaxFunc(own, byLevel).level-slices.MinFunc(own, byLevel).level >= int64(n)
		}
	case kind < 4:
		return d.sequence(events, zone)
	}
	users := set{}
	for user, own := range matching {
		if keep(own) {
			users[user] = true
		}
	}
	return "{" + fields + "}", users
}

// sequence tries every chain of events.
func (d dice) sequence(events []event, zone *time.Location) (string, set) {
	var texts []string
	var steps []map[string][]event
	for range 2 + d.IntN(2) {
		fields, matching := fmt.Sprintf("event: [%s, %s]", eventKind[0], eventKind[1]), byUser(events, func(e *event) bool { return slices.Contains(eventKind[:2], e.name) })
		if d.IntN(3) == 0 {
			fields, matching = d.match(events, zone, true)
		}
		texts, steps = append(texts, "{"+fields+"}"), append(steps, matching)
	}
	text, within := "sequence: ["+strings.Join(texts, ", ")+"]", 1000*time.Hour
	if d.IntN(3) > 0 {
		within = time.Duration(1+d.IntN(48)) * time.Hour
		text += fmt.Sprintf(", within: %.0fh", within.Hours())
	}
	var completes func(first, last event, step int) bool
	completes = func(first, last event, step int) bool {
		return step == len(steps) || slices.ContainsFunc(steps[step][first.user], func(e event) bool {
			return e.at.After(last.at) && e.at.Sub(first.at) <= within && completes(first, e, step+1)
		})
	}
	users := set{}
	for user, starts := range steps[0] {
		if slices.ContainsFunc(starts, func(e event) bool { return completes(e, e, 1) }) {
			users[user] = true
		}
	}
	return "{" + text + "}", users
}

func byUser(events []event, test func(*event) bool) map[string][]event {
	matching := map[string][]event{}
	for i := range events {
		if e := &events[i]; e.user != "" && test(e) {
			matching[e.user] = append(matching[e.user], *e)
		}
	}
	return matching
}

// match is random fields about one event, and the events that meet them.
func (d dice) match(events []event, zone *time.Location, mayScan bool) (string, map[string][]event) {
	var (
		fields, attrs []string
		tests         []func(*event) bool
	)
	anyOf := func(list *[]string, name string, from []string, of func(*event) string) {
		values := []string{pick(d, from), pick(d, from)}
		*list = append(*list, fmt.Sprintf("%s: [%s]", name, strings.Join(values, ", ")))
		tests = append(tests, func(e *event) bool { return slices.Contains(values, of(e)) })
	}
	if d.IntN(2) == 0 {
		from := time.Date(firstDay.Year(), firstDay.Month(), firstDay.Day()+d.IntN(days+1)-1, 0, 0, 0, 0, zone)
		end := from.AddDate(0, 0, 1+d.IntN(days))
		fields = append(fields, "from: "+from.Format(time.DateOnly), "to: "+end.AddDate(0, 0, -1).Format(time.DateOnly))
		tests = append(tests, func(e *event) bool { return !e.at.Before(from) && e.at.Before(end) })
	}
	if d.IntN(3) == 0 {
		anyOf(&fields, "app", apps[:2], func(e *event) string { return e.app })
	}
	if d.IntN(2) == 0 {
		anyOf(&fields, "event", eventKind[:3], func(e *event) string { return e.name })
	}
	if d.IntN(3) == 0 {
		anyOf(&attrs, "Geo.Country", countries[:3], func(e *event) string { return e.country })
	}
	if d.IntN(4) == 0 && (mayScan || attrs == nil) {
		anyOf(&attrs, "push", []string{"true", "false"}, func(e *event) string { return strconv.FormatBool(e.push) })
	}
	if d.IntN(10) == 0 && mayScan {
		anyOf(&attrs, "level", []string{"0", "1", "9"}, func(e *event) string { return strconv.FormatInt(e.level, 10) })
	}
	if d.IntN(6) == 0 && mayScan {
		fields = append(fields, `where: 'push OR hour("at") < 12'`)
		tests = append(tests, func(e *event) bool { return e.push || e.at.In(zone).Hour() < 12 })
	}
	return strings.Join(append(fields, "attrs: {"+strings.Join(attrs, ", ")+"}"), ", "), byUser(events, func(e *event) bool {
		return !slices.ContainsFunc(tests, func(test func(*event) bool) bool { return !test(e) })
	})
}

// step changes the table at random. Sketches are committed at once, late or never.
func (d dice) step(w *world, late *[]func()) {
	table := w.table()
	switch step := d.IntN(10); {
	case step < 3 || len(table.Files) == 0:
		w.load(d.events(60))()
	case step == 3:
		*late = append(*late, w.load(d.events(60)))
	case step == 4 && len(*late) > 0:
		(*late)[0]()
		*late = (*late)[1:]
	case step == 5:
		w.load(d.events(30), pick(d, table.Files))()
	case step == 6:
		w.deleteSome(pick(d, table.Files))
	case step == 7:
		w.compact(pick(d, table.Files).Partition)
	default:
		if last, ok := table.LastUndoable(); ok && last.Sequence > 1 {
			if _, err := w.lake.Undo(w.Context(), "t", last.ID); err != nil {
				require.ErrorContains(w, err, "compacted since")
			}
		}
	}
}

func TestRandomHistoriesAgreeWithSets(t *testing.T) {
	zones := []string{"UTC", "Europe/Oslo", "America/Los_Angeles"}
	for seed, tableZone := range zones {
		t.Run(tableZone, func(t *testing.T) {
			t.Parallel()
			d, w := dice{rand.New(rand.NewPCG(uint64(seed), 1))}, newWorld(t, tableZone)
			check := func(request Options, mayScan bool) Result {
				zone, err := schema.Zone(cmp.Or(request.Timezone, tableZone))
				require.NoError(t, err)
				definition, users := d.tree(w.live(w.table().Files), zone, 2, mayScan)
				result := w.size(definition, request)
				require.EqualValues(t, len(users), result.Estimate, "%s %+v", definition, request)
				require.True(t, result.Exact)
				require.NotContains(t, fmt.Sprint(result.Notes), "could not be read")
				return result
			}
			w.load(d.events(300))()
			var late []func()
			for range 30 {
				d.step(w, &late)
				check(Options{}, false)
				check(Options{Timezone: pick(d, zones), Exact: d.IntN(4) == 0, NoCache: d.IntN(3) == 0}, true)
				if d.IntN(4) == 0 {
					w.refresh()
					for range 10 {
						require.Equal(t, BySketch, check(Options{}, false).Method)
					}
				}
			}
		})
	}
}

func TestSampleHasExactlyItsUsers(t *testing.T) {
	t.Parallel()
	d, w := dice{rand.New(rand.NewPCG(7, 1))}, newWorld(t, "")
	w.load(d.events(1500))()
	var late []func()
	for i := range 30 {
		if i%5 == 0 {
			require.NoError(t, derive.BuildSample(t.Context(), w.lake, w.engine, "t"))
		} else {
			d.step(w, &late)
		}
		text, users := d.criterion(w.live(w.table().Files), time.UTC, true)
		definition, err := Parse([]byte(text))
		require.NoError(t, err)
		q, err := w.evaluator.prepare(t.Context(), Request{Table: "t", Definition: definition}, "")
		require.NoError(t, err)
		found, err := q.recall(t.Context(), q.root.leaf, BySample)
		require.NoError(t, err)
		var wanted []uint64
		for user := range users {
			if hash := sketch.Hash([]byte(user)); hash < derive.SampleTheta {
				wanted = append(wanted, hash)
			}
		}
		require.ElementsMatch(t, wanted, found.Hashes, text)
	}
}

func TestBoundsHoldTheTruth(t *testing.T) {
	const trials, population, parts = 25, 24_000, 12
	// Each trial is an app with ids of its own. Its countries share no users, so their errors are nearly independent.
	var events []event
	for trial := range trials {
		for user := range population {
			events = append(events, event{at: firstDay, user: fmt.Sprint(trial, "-", user), app: strconv.Itoa(trial), country: strconv.Itoa(user % parts)})
		}
	}
	w := newWorld(t, "")
	w.load(events)()
	inside := 0
	for trial := range trials {
		for country := range parts {
			result := w.size(fmt.Sprintf("{except: [{app: %d}, {except: [{app: %[1]d}, {app: %[1]d, attrs: {geo_country: %d}}]}]}", trial, country), Options{MaxError: 1})
			require.False(t, result.Exact)
			if result.Lower <= population/parts && population/parts <= result.Upper {
				inside++
			}
		}
	}
	require.InDelta(t, 0.95, float64(inside)/(trials*parts), 0.04)
}
