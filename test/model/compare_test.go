//go:build linux

package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/audience"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func (h *history) compare(t require.TestingT) {
	h.compareRows(t)
	want := h.expected()
	id := fmt.Sprintf("i%03d", h.dice.IntN(ids))
	found := slices.DeleteFunc(slices.Clone(want["impressions"]), func(r record) bool { return r["id"] != id })
	require.ElementsMatch(t, found, h.ask(t, "impressions WHERE id = '"+id+"'", "*"))

	counts := map[string]int{}
	for _, r := range want["impressions"] {
		counts[r["who"]]++
	}
	var groups []record
	for _, who := range slices.Sorted(maps.Keys(counts)) {
		groups = append(groups, record{"id": who, "n": fmt.Sprint(counts[who])})
	}
	require.Equal(t, groups, h.ask(t, "impressions GROUP BY who", "who AS id, count(*) AS n"))
	h.compareAudience(t, "events", "person_id", want["events"])
	h.compareAudience(t, pick(h.dice, plainTables...), "who", nil)
}

func (h *history) compareRows(t require.TestingT) {
	want := h.expected()
	for table := range h.tables {
		require.Equal(t, want[table], h.ask(t, table, "*"), table)
	}
	for _, r := range h.rules {
		require.Equal(t, want[r.name+"_unmatched"], h.ask(t, r.name+"_unmatched", "id"), r.name)
	}
}

// compareAudience sizes the users of some days who had no two rows on others. That takes sketches and a scan.
func (h *history) compareAudience(t require.TestingT, table, user string, rows []record) {
	if rows == nil {
		rows = slices.Collect(maps.Values(h.tables[table]))
	}
	first, second := 1+h.dice.IntN(12), 1+h.dice.IntN(12)
	users, others := map[string]bool{}, map[string]int{}
	for _, r := range rows {
		moment := time.UnixMicro(r.time()).UTC()
		if moment.Month() == time.May && moment.Day() >= first && moment.Day() <= first+2 {
			users[r[user]] = true
		}
		if moment.Month() == time.May && moment.Day() == second {
			others[r[user]]++
		}
	}
	maps.DeleteFunc(users, func(id string, _ bool) bool { return others[id] >= 2 })
	definition := fmt.Appendf(nil, "except: [{from: 2024-05-%02d, to: 2024-05-%02d}, {from: 2024-05-%02d, to: 2024-05-%02[3]d, min_count: 2}]", first, first+2, second)
	tree, err := audience.Parse(definition)
	require.NoError(t, err)
	size, err := h.reader.AudienceSize(h.Context(), audience.Request{Table: table, Definition: tree})
	require.NoError(t, err)
	require.EqualValues(t, len(users), size.Estimate, "%s: %s", table, definition)
}

// compareElsewhere has pyiceberg read the tables.
func (h *history) compareElsewhere(t *testing.T) {
	python, want := testenv.Need(t, "TARN_PYICEBERG_PYTHON"), h.expected()
	for table := range h.tables {
		shown, err := h.reader.Table(t.Context(), table)
		require.NoError(t, err)
		cmd := exec.Command(python, "../interop/testdata/scan_table.py")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"metadata":%q,"filter":"true"}`, shown.MetadataLocation))
		out, err := cmd.Output()
		require.NoError(t, err)
		require.Equal(t, want[table], records(table, tarntest.Decode[struct{ Rows []map[string]any }](t, string(out)).Rows), table)
	}
}

func (h *history) ask(t require.TestingT, from, columns string) []record {
	var out bytes.Buffer
	sink, err := output.New(output.JSON, &out, io.Discard)
	require.NoError(t, err)
	require.NoError(t, h.reader.SQL(h.Context(), query.Request{SQL: "SELECT " + columns + " FROM " + from}, sink))
	var answer struct {
		Columns []string
		Rows    [][]any
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &answer))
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
				value = strconv.FormatFloat(number, 'f', -1, 64)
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
