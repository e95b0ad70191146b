//go:build linux

package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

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
	if table == "impressions" && h.shapes > 0 {
		r[fmt.Sprint("number_", (h.shapes+1)/2)] = fmt.Sprint(float64(h.dice.IntN(100)) + 0.5*float64(1-h.shapes%2))
	}
	return r
}

// line is a row as it is sent.
func (h *history) line(table string, r record) []byte {
	fields := record{"messageId": r["id"], "type": r["type"], "event": "seen", "anonymousId": r["anonymous_id"], "userId": r["user_id"]}
	if table != "events" {
		fields = maps.Clone(r)
	}
	fields["timestamp"] = time.UnixMicro(r.time()).UTC().Format(time.RFC3339)
	object := map[string]any{}
	for name, value := range fields {
		if strings.HasPrefix(name, "number_") {
			object[name] = json.Number(value)
		} else if value != "" {
			object[name] = value
		}
	}
	line, err := json.Marshal(object)
	require.NoError(h, err)
	return append(line, '\n')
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
		rows = append(rows, r)
		lines.Write(h.line(table, r))
	}
	if args = []string{"load", table, h.Write(".jsonl", lines.String())}; table == "events" {
		args = append(args, "--as", "segment", "--app-id", "web")
	} else if upsert {
		args = append(args, "--upsert")
	}
	return rows, args
}
