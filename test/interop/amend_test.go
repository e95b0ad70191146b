package interop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/testenv"
)

// TestModel mixes loads, clicks, links, upserts, deletes, erasures, undos, compaction, changed definitions and kills, and
// after each compares the lake with a model. For a long run:
//
//	TARN_MODEL_STEPS=1000 TARN_MODEL_SEED=7 go test ./test/interop -run Model -timeout 1h
func TestModel(t *testing.T) {
	steps, stepsErr := strconv.Atoi(cmp.Or(os.Getenv("TARN_MODEL_STEPS"), "24"))
	seed, seedErr := strconv.ParseUint(cmp.Or(os.Getenv("TARN_MODEL_SEED"), "1"), 10, 64)
	require.NoError(t, cmp.Or(stepsErr, seedErr))
	h := &history{T: t, dir: t.TempDir(), lake: t.TempDir(), dice: rand.New(rand.NewPCG(seed, 0)), model: model{
		tables: map[string]map[string]record{}, rules: startingRules(), links: map[string]string{}, forgotten: map[string]bool{},
	}}
	h.define()
	for _, table := range []string{"installs", "clicks", "events", "impressions"} {
		h.tables[table] = map[string]record{}
		h.send(table, false)
	}
	var err error
	h.reader, err = app.Open(t.Context(), h.lake)
	require.NoError(t, err)
	defer h.reader.Close()
	var deck []func()
	for range steps {
		if len(deck) == 0 {
			deck = h.deck()
		}
		deck[0]()
		deck = deck[1:]
		h.compare()
	}
	t.Run("pyiceberg", func(t *testing.T) {
		testenv.Need(t, pyiceberg)
		want := h.expected()
		for table := range h.tables {
			require.Equal(t, want[table], records(table, scanTable[map[string]any](t, h.lake, table, "true").Rows), table)
		}
	})
}

// history is a lake and its model, under the same random commands.
type history struct {
	*testing.T
	model
	dir, lake string
	dice      *rand.Rand
	reader    *app.App
	files     int
}

func (h *history) deck() []func() {
	steps := []func(){h.redefine, h.remove, h.remove, h.undo, h.erase, func() { h.send("events", false) }, func() { h.send("events", false) }}
	for _, table := range plainTables {
		steps = append(steps, func() { h.send(table, false) }, func() { h.send(table, false) }, func() { h.send(table, true) },
			func() { h.run("table", "compact", table) })
	}
	h.dice.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	return steps
}

var plainTables = []string{"impressions", "clicks", "installs"}

func pick[T any](dice *rand.Rand, among ...T) T { return among[dice.IntN(len(among))] }

// run sometimes kills the command first, and then repeats it as its user would.
func (h *history) run(args ...string) {
	if h.dice.IntN(3) == 0 {
		cmd := h.command(args...)
		require.NoError(h, cmd.Start())
		killer := time.AfterFunc(time.Duration(50+h.dice.IntN(400))*time.Millisecond, func() { _ = cmd.Process.Kill() })
		h.Log("killed:", cmd.Wait())
		killer.Stop()
	}
	h.finish(args...)
}

func (h *history) finish(args ...string) {
	h.Log(args)
	out, err := h.command(args...).CombinedOutput()
	require.NoError(h, err, "%s", out)
	require.NotContains(h, string(out), "behind")
}

func (h *history) command(args ...string) *exec.Cmd {
	return exec.Command(testenv.Tarn(h), append(args, "--lake", h.lake)...)
}

func (h *history) write(extension string, content []byte) string {
	h.files++
	path := filepath.Join(h.dir, fmt.Sprint(h.files, extension))
	require.NoError(h, os.WriteFile(path, content, 0o600))
	return path
}

func (h *history) define() {
	text := []byte("tables:\n")
	for _, table := range plainTables {
		text = append(text, "  "+table+": {time: timestamp, id: id, user: who}\n"...)
	}
	text = append(text, "attributions:\n"...)
	for _, r := range h.rules {
		text = append(text, r.yaml()...)
	}
	h.run("apply", h.write(".yaml", text))
}

func (h *history) redefine() {
	r := &h.rules[h.dice.IntN(len(h.rules))]
	r.hours, r.touch = pick[int64](h.dice, 6, 24, 48, 120), pick(h.dice, "first", "last")
	h.define()
}

const ids, people = 120, 12

// invent makes a row on a coarse grid of times, so that ties and the window's edges are common.
func (h *history) invent(table string, day int) record {
	moment := time.Date(2024, time.May, 1+day, 6*h.dice.IntN(8), 0, 0, 0, time.UTC)
	// Later people take the place of the forgotten.
	person := h.dice.IntN(people + len(h.forgotten)/2)
	r := record{"id": fmt.Sprintf("%.1s%03d", table, h.dice.IntN(ids)), "timestamp": fmt.Sprint(moment.UnixMicro())}
	switch table {
	case "events":
		if r["type"], r["anonymous_id"] = "track", fmt.Sprint("browser-", person, "-"); h.dice.IntN(5) == 0 {
			r["type"], r["user_id"] = "identify", fmt.Sprint("user-", person, "-")
		}
		return r
	case "clicks", "installs":
		// Most refer to a row that is there, and follow it closely.
		before := map[string]string{"clicks": "impressions", "installs": "clicks"}[table]
		r["ref"] = fmt.Sprintf("%.1s%03d", before, h.dice.IntN(ids))
		if earlier := h.tables[before][r["ref"]]; earlier != nil {
			r["timestamp"] = fmt.Sprint(earlier.time() + int64(h.dice.IntN(11)-1)*6*time.Hour.Microseconds())
		}
	}
	r["who"], r["price"] = fmt.Sprint("user-", person, "-"), fmt.Sprint(h.dice.IntN(1000))
	return r
}

// batch has rows of a few days. Unless they are to replace, those with a known id repeat the stored row.
func (h *history) batch(table string, upsert bool) (rows []record, args []string) {
	var lines bytes.Buffer
	days := []int{h.dice.IntN(12), h.dice.IntN(12)}
	for range 30 {
		r := h.invent(table, pick(h.dice, days...))
		if known := h.tables[table][r["id"]]; known != nil && (!upsert || h.dice.IntN(4) == 0) {
			r = known
		}
		if slices.ContainsFunc(rows, func(other record) bool { return other["id"] == r["id"] }) {
			continue
		}
		line := maps.Clone(r)
		if table == "events" {
			line = record{"messageId": r["id"], "type": r["type"], "event": "seen", "anonymousId": r["anonymous_id"], "userId": r["user_id"]}
			maps.DeleteFunc(line, func(_, value string) bool { return value == "" })
		}
		rows, line["timestamp"] = append(rows, r), time.UnixMicro(r.time()).UTC().Format(time.RFC3339)
		require.NoError(h, json.NewEncoder(&lines).Encode(line))
	}
	if args = []string{"load", table, h.write(".jsonl", lines.Bytes())}; table == "events" {
		args = append(args, "--as", "segment", "--app-id", "web")
	} else if upsert {
		args = append(args, "--upsert")
	}
	return rows, args
}

func (h *history) send(table string, upsert bool) {
	rows, args := h.batch(table, upsert)
	h.run(args...)
	h.load(table, rows, upsert)
}

func (h *history) undo() {
	table := pick(h.dice, plainTables...)
	_, args := h.batch(table, h.dice.IntN(2) == 0)
	h.run(args...)
	h.finish("table", "undo", table)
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

func (h *history) compare() {
	want := h.expected()
	for table := range h.tables {
		require.Equal(h, want[table], h.ask(table, "*"), table)
	}
	for _, r := range h.rules {
		require.Equal(h, want[r.name+"_unmatched"], h.ask(r.name+"_unmatched", "id"), r.name)
	}
	id := fmt.Sprintf("i%03d", h.dice.IntN(ids))
	found := slices.DeleteFunc(want["impressions"], func(r record) bool { return r["id"] != id })
	require.ElementsMatch(h, found, h.ask("impressions WHERE id = '"+id+"'", "*"))
}

func (h *history) ask(from, columns string) []record {
	var out bytes.Buffer
	sink, err := output.New(output.JSON, &out, io.Discard)
	require.NoError(h, err)
	require.NoError(h, h.reader.SQL(h.Context(), query.Request{SQL: "SELECT " + columns + " FROM " + from}, sink))
	var answer struct {
		Columns []string
		Rows    [][]any
	}
	require.NoError(h, json.Unmarshal(out.Bytes(), &answer))
	rows := make([]map[string]any, len(answer.Rows))
	for i, values := range answer.Rows {
		rows[i] = map[string]any{}
		for j, value := range values {
			if moment, err := time.Parse(time.RFC3339, fmt.Sprint(value)); err == nil {
				value = float64(moment.UnixMicro())
			}
			rows[i][answer.Columns[j]] = value
		}
	}
	return records(from, rows)
}

// records keeps of a table's rows what the model knows.
func records(table string, rows []map[string]any) (all []record) {
	for _, row := range rows {
		r := record{}
		for column, value := range row {
			modelled := table != "events" || slices.Contains(strings.Fields("id timestamp type user_id anonymous_id person_id install_id"), column)
			if number, ok := value.(float64); ok {
				value = int64(number)
			}
			if value != nil && modelled && column != "_source" {
				r[column] = fmt.Sprint(value)
			}
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b record) int { return cmp.Compare(a["id"], b["id"]) })
	return all
}
