//go:build linux

// Package model puts a lake and a simple model of it through the same random history, and compares them after each step.
//
//	TARN_MODEL_STEPS=1000 TARN_MODEL_SEED=7 go test ./test/model -timeout 2h
package model

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/testenv/tarntest"
)

// TestModel goes through the deck of steps once, unless it is told a number.
func TestModel(t *testing.T) {
	if inOwnNamespace(t) {
		return
	}
	seed := tarntest.Setting(t, "TARN_MODEL_SEED", 1)
	h := &history{Site: tarntest.New(t), dice: rand.New(rand.NewPCG(uint64(seed), 0)), layouts: map[string]string{}, model: model{
		tables: map[string]map[string]record{}, rules: startingRules(), links: map[string]string{}, forgotten: map[string]bool{},
	}}
	h.disk = newDisk(t, h.Lake)
	h.finish(h.definitions()...)
	for _, table := range []string{"installs", "clicks", "events", "impressions"} {
		h.tables[table] = map[string]record{}
		h.send(table, false)
	}
	h.trackKey, h.clickKey = h.Key("write", "--app", "web"), h.Key("write", "--table", "clicks")
	var err error
	h.reader, err = app.Open(t.Context(), h.Lake)
	require.NoError(t, err)
	defer h.reader.Close()

	deck := h.deck()
	steps := tarntest.Setting(t, "TARN_MODEL_STEPS", len(deck))
	for step := range steps {
		if end, limited := t.Deadline(); limited && time.Until(end) < time.Minute {
			t.Fatalf("seed %d agreed with the model for %d of %d steps; the rest need a longer -timeout", seed, step, steps)
		}
		if len(deck) == 0 {
			deck = h.deck()
		}
		deck[0]()
		deck = deck[1:]
		h.compare(t)
	}
	h.finish("verify", "--dry-run")
	t.Run("pyiceberg", h.compareElsewhere)
}

// history is a lake and its model, under the same random commands.
type history struct {
	*tarntest.Site
	model
	dice               *rand.Rand
	disk               *disk
	reader             *app.App
	trackKey, clickKey string
	layouts            map[string]string
	// shapes counts the changes of columns. Each odd one adds a column of integers, and the next gives it fractions.
	shapes int
	// sent are the requests that a server has acknowledged.
	sent []request
}

func (h *history) deck() []func() {
	some := func() string { return pick(h.dice, plainTables...) }
	steps := []func(){
		h.redefine, h.relayOut, h.reshape, h.reshape, h.remove, h.undo, h.erase, h.serve, h.serve, h.removeLive, h.summarize, h.runJob,
		func() { h.send("events", false) }, func() { h.send("impressions", false) }, func() { h.send(some(), false) },
		func() { h.send(some(), true) }, func() { h.run("table", "compact", pick(h.dice, some(), "events")) },
	}
	h.dice.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	return steps
}

var plainTables = []string{"impressions", "clicks", "installs"}

func pick[T any](dice *rand.Rand, among ...T) T { return among[dice.IntN(len(among))] }

// run sometimes has the command fail first, and then repeats it as its user would.
func (h *history) run(args ...string) {
	switch h.dice.IntN(4) {
	case 0:
		h.kill(args...)
	case 1:
		h.starve(args...)
	}
	h.finish(args...)
}

func (h *history) kill(args ...string) {
	cmd := h.Command(h.Context(), args...)
	require.NoError(h, cmd.Start())
	killer := time.AfterFunc(time.Duration(50+h.dice.IntN(400))*time.Millisecond, func() { _ = cmd.Process.Kill() })
	h.Log("killed:", args, cmd.Wait())
	killer.Stop()
}

// starve runs a command on a disk that is full, or nearly.
func (h *history) starve(args ...string) {
	var log strings.Builder
	cmd := h.Command(h.Context(), args...)
	cmd.Stderr = &log
	free := h.disk.fill(h.room())
	require.NoError(h, cmd.Start())
	h.disk.confine(cmd.Process.Pid)
	err := cmd.Wait()
	h.Log("on a full disk:", args, err, &log)
	free()
	require.Contains(h, []int{0, 1, 3}, cmd.ProcessState.ExitCode())
}

func (h *history) room() int64 { return pick[int64](h.dice, 0, 4<<10, 16<<10, 48<<10, 96<<10, 200<<10) }

func (h *history) finish(args ...string) string {
	h.Log(args)
	outcome := h.Run(args...)
	require.NotContains(h, outcome.Out+outcome.Errors, "behind")
	return outcome.Out
}

func (h *history) definitions() (args []string) {
	text := []byte("tables:\n")
	for _, table := range plainTables {
		text = append(text, "  "+table+": {time: timestamp, id: id, user: who"+h.layouts[table]+"}\n"...)
	}
	text = append(text, "attributions:\n"...)
	for _, r := range h.rules {
		text = append(text, r.yaml()...)
	}
	return []string{"apply", h.Write(".yaml", string(text)), "--force"} // the files are tiny
}

func (h *history) redefine() {
	r := &h.rules[h.dice.IntN(len(h.rules))]
	r.hours, r.touch = pick[int64](h.dice, 6, 24, 48, 120), pick(h.dice, "first", "last")
	h.run(h.definitions()...)
}

func (h *history) relayOut() {
	h.layouts[pick(h.dice, plainTables...)] = ", partition: " + pick(h.dice, "[day]", "[month]", `[day, "bucket(2, id)"]`) + ", sort: " + pick(h.dice, "[timestamp]", "[id]")
	h.run(h.definitions()...)
}

func (h *history) reshape() {
	h.shapes++
	h.send("impressions", false)
}

func (h *history) send(table string, upsert bool) {
	rows, args := h.batch(table, upsert)
	h.run(args...)
	h.load(table, rows, upsert)
}

// undo cannot be repeated blindly, so after a failure it asks the history whether it has happened.
func (h *history) undo() {
	table := pick(h.dice, plainTables...)
	_, args := h.batch(table, h.dice.IntN(2) == 0)
	h.run(args...)
	undos := func() int { return strings.Count(h.finish("table", "history", table), `"undone":true`) }
	before := undos()
	if pick(h.dice, h.kill, h.starve)("table", "undo", table); undos() == before {
		h.finish("table", "undo", table)
	}
}

func (h *history) remove() {
	table, price := pick(h.dice, plainTables...), h.dice.IntN(1000)
	before := time.Date(2024, time.May, 1+h.dice.IntN(14), 0, 0, 0, 0, time.UTC)
	h.run("table", "delete", table, "--where", fmt.Sprintf("price::INT > %d AND timestamp < '%s'", price, before.Format(time.DateOnly)))
	maps.DeleteFunc(h.tables[table], func(_ string, r record) bool {
		own, _ := strconv.Atoi(r["price"])
		return own > price && r.time() < before.UnixMicro()
	})
}

func (h *history) erase() {
	user := fmt.Sprint("user-", h.dice.IntN(people+len(h.forgotten)/2), "-")
	h.run("forget", user)
	h.forget(user)
}

// summarize makes a rollup that the comparison's queries then use.
func (h *history) summarize() {
	h.run("rollup", "create", "impressions", "--by", pick(h.dice, "who", "who,click_id"))
}

// runJob runs the days that are new or stale.
func (h *history) runJob() {
	h.finish("apply", h.Write(".yaml", `jobs:
  daily:
    interval: day
    from: 2100-01-01
    sql: SELECT count(*) AS n, count(clicked_at) AS clicked FROM impressions WHERE timestamp >= $start AND timestamp < $end
    into: daily`))
	args := []string{"job", "run", "daily", "--from", "2024-05-03", "--to", "2024-05-06", "--no-wait"}
	h.run(args...)
	var want []record
	impressions := h.expected()["impressions"]
	for day := 3; day <= 6; day++ {
		var n, clicked int
		for _, r := range impressions {
			if time.UnixMicro(r.time()).UTC().Day() == day {
				n, clicked = n+1, clicked+min(1, len(r["clicked_at"]))
			}
		}
		want = append(want, record{"id": fmt.Sprint(day), "n": fmt.Sprint(n), "clicked": fmt.Sprint(clicked)})
	}
	require.Equal(h, want, h.ask(h, "daily", "day(interval_start) AS id, n, clicked"))
}
