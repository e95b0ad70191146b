package decode

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/sample"
	"tarn/internal/schema"
	"tarn/internal/stream"
	"tarn/internal/testenv"
)

const arrival = "2025-03-01T12:00:00Z"

func wrap(kind, body string) stream.Record {
	received, _ := time.Parse(time.RFC3339, arrival)
	e := collect.Envelope{
		Body: []byte(body), Received: received, Kind: kind, Table: "events", App: "shop",
		Address: []byte("192.0.2.0"), UserAgent: []byte(`agent "1"`),
	}
	return stream.Record{Position: "a1", Data: e.Record()}
}

func into(events *[]Event) func(Event) error {
	return func(e Event) error {
		e.Data = slices.Clone(e.Data)
		*events = append(*events, e)
		return nil
	}
}

func decoded(t testing.TB, kind, body string) (events []Event) {
	require.NoError(t, new(Decoder).Record("0", wrap(kind, body), into(&events)))
	return events
}

// requireColumns checks the columns that want names. A null also stands for one that is missing.
func requireColumns(t *testing.T, want string, e Event) {
	t.Helper()
	require.Empty(t, e.Reason)
	var wanted, got map[string]any
	require.NoError(t, json.Unmarshal([]byte(want), &wanted))
	require.NoError(t, json.Unmarshal(e.Data, &got))
	for column, value := range wanted {
		require.Equal(t, value, got[column], "%s of %s", column, e.Data)
	}
}

func TestALine(t *testing.T) {
	events := decoded(t, "track", `{"messageId":"m\u0031","event":"Buy","userId":12345678901234567890,"properties":{"n":1.50},
		"timestamp":"2025-03-01T12:59:00.5+01:00","integrations":{"All":true},"context":{"ip":"own"}}`)
	require.Len(t, events, 1)
	require.Equal(t, `{"id":"m1","timestamp":"2025-03-01T11:59:00.5Z","received_at":"2025-03-01T12:00:00Z","app_id":"shop",`+
		`"type":"track","event":"Buy","user_id":"12345678901234567890","anonymous_id":null,"person_id":"12345678901234567890",`+
		`"properties":{"n":1.50},"context":{"ip":"own","userAgent":"agent \"1\""},"message":{"integrations":{"All":true}}}`, string(events[0].Data))
	require.Equal(t, "m1", events[0].ID)
}

func TestColumns(t *testing.T) {
	for message, want := range map[string]string{
		`{}`: `{"id":"0:a1:0","timestamp":"` + arrival + `","person_id":null}`,

		`{"userId":"null","anonymousId":"a"}`:                                       `{"user_id":"null","person_id":"a"}`,
		`{"userId":"undefined","anonymousId":"a"}`:                                  `{"person_id":"a"}`,
		`{"userId":null,"anonymousId":"a"}`:                                         `{"person_id":"a","message":null}`,
		`{"userId":"","anonymousId":"00000000-0000-0000-0000-000000000000"}`:        `{"person_id":null}`,
		`{"userId":{"a":1},"properties":[1],"context":2,"type":"page"}`:             `{"type":"track","message":{"userId":{"a":1},"properties":[1],"context":2,"type":"page"}}`,
		`{"app_id":"x","App-Id":"x","person":{"id":"x"},"id":"x","_source":"x"}`:    `{"app_id":"shop","id":"0:a1:0","App-Id":null,"person":null,"_source":null}`,
		`{"groupId":7,"previousId":"p","name":"n","traits":{"a":1},"type":"track"}`: `{"group_id":"7","previous_id":"p","name":"n","traits":{"a":1},"message":null}`,

		// A clock a minute off, one further off, and one that was never set.
		`{"timestamp":"2025-03-01T11:58:00Z","sentAt":"2025-03-01T11:59:00Z"}`:         `{"timestamp":"2025-03-01T11:58:00Z","original_timestamp":null}`,
		`{"timestamp":"2025-03-01T12:01:00Z","sentAt":"2025-03-01T12:01:01Z"}`:         `{"timestamp":"2025-03-01T11:59:59Z","original_timestamp":"2025-03-01T12:01:00Z"}`,
		`{"originalTimestamp":"1970-01-01T00:00:00Z","sentAt":"1970-01-01T00:00:10Z"}`: `{"timestamp":"2025-03-01T11:59:50Z"}`,

		`{"timestamp":"2020-01-01T00:00:00Z","originalTimestamp":"2024-01-01T00:00:00Z","sentAt":"2024-01-01T00:00:00Z"}`: `{"timestamp":"2020-01-01T00:00:00Z"}`,

		`{"timestamp":"2020-01-01 10:00:00"}`:        `{"timestamp":"2020-01-01T10:00:00Z"}`,
		`{"timestamp":"2035-01-01T00:00:00Z"}`:       `{"timestamp":"` + arrival + `","original_timestamp":"2035-01-01T00:00:00Z"}`,
		`{"timestamp":"0001-01-01T00:00:00Z"}`:       `{"timestamp":"` + arrival + `","original_timestamp":"0001-01-01T00:00:00Z"}`,
		`{"timestamp":"soon","originalTimestamp":5}`: `{"timestamp":"` + arrival + `","original_timestamp":5,"message":{"timestamp":"soon"}}`,
	} {
		requireColumns(t, want, decoded(t, "track", message)[0])
	}
}

func TestTheWriteKeyIsNotStored(t *testing.T) {
	require.NotContains(t, string(decoded(t, "track", `{"writeKey":"k3y"}`)[0].Data), "k3y")
	require.NotContains(t, string(decoded(t, collect.Batch, `{"writeKey":"k3y","batch":[{"writeKey":"k3y"}]}`)[0].Data), "k3y")
}

func TestTimesAsLanguagesWriteThem(t *testing.T) {
	const want = `{"timestamp":"2024-01-01T10:00:00Z","original_timestamp":null}`
	for _, text := range []string{
		"2024-01-01T10:00Z", "2024-01-01T12:00+02:00", "2024-01-01T10:00", "2024-01-01T12:00:00+02",
		"2024-01-01 12:00:00.000+02", "2024-01-01 12:00:00 +0200", "2024-01-01 10:00:00 UTC",
	} {
		requireColumns(t, want, decoded(t, "track", `{"timestamp":"`+text+`"}`)[0])
	}
	requireColumns(t, want, decoded(t, "track", `{"timestamp":"2024-01-01T10:00:00Z","sentAt":"0001-01-01T00:00:00Z"}`)[0])
}

func TestBatch(t *testing.T) {
	long := `{"event":"` + strings.Repeat("x", schema.MaxEventBytes) + `"}`
	events := decoded(t, collect.Batch, `{"batch":[{"type":"page","timestamp":"2001-01-01T00:00:00Z","context":{"a":"own"}},7,`+long+`,{}],
		"context":{"a":1,"b":2,"ip":null,"userAgent":"u"},"sentAt":"2001-01-01T00:00:01Z","messageId":"batch","sequence":3}`)
	require.Len(t, events, 4)
	requireColumns(t, `{"type":"page","timestamp":"2025-03-01T11:59:59Z","context":{"a":"own","b":2,"ip":null,"userAgent":"u"}}`, events[0])
	require.Equal(t, []string{"7", "the message is not a JSON object"}, []string{string(events[1].Data), events[1].Reason})
	require.Contains(t, events[2].Reason, "over")
	requireColumns(t, `{"id":"0:a1:3","context":{"a":1,"b":2,"ip":null,"userAgent":"u"},"message":{"sequence":3}}`, events[3])
}

func TestRows(t *testing.T) {
	for _, body := range []string{`[{"id":1}, {"b": 2}]`, "\ufeff{\"id\":1}\r\n\r\n{\"b\":\n2}\n"} {
		events := decoded(t, collect.Rows, body)
		require.Len(t, events, 2)
		require.Equal(t, `{"id":1}{"b": 2}`, string(events[0].Data)+string(events[1].Data))
		require.False(t, events[0].Tracking)
	}
}

func TestABadBodyIsRejectedWhole(t *testing.T) {
	many := func(n int) string { return `"batch":[` + strings.Repeat("{},", n) + "{}]}" }
	for _, c := range []struct{ kind, body, reason string }{
		{"track", "", "not valid JSON"},
		{"track", `{"a":1} x`, "not valid JSON"},
		{"track", `[{}]`, "not a JSON object"},
		{"track", "{\"a\":\"\xff\"}", "UTF-8"},
		{collect.Batch, `{"batch":[{},{"a":}]}`, "not valid JSON"},
		{collect.Batch, `{"batch":{}}`, "no list"},
		{collect.Batch, "{" + many(schema.MaxBatchEvents), "over 10000"},
		{collect.Batch, `{"context":{"a":"` + strings.Repeat("x", 1<<20) + `"},` + many(20), "context is too large"},
		{collect.Rows, "{}\n{", "JSON Lines"},
		{collect.Rows, "[" + strings.Repeat("1,", schema.MaxBodyRows) + "1]", "over 200000"},
	} {
		events := decoded(t, c.kind, c.body)
		require.Len(t, events, 1)
		require.Contains(t, events[0].Reason, c.reason)
		require.Equal(t, c.body, string(events[0].Data))
	}
}

func TestHistory(t *testing.T) {
	var events []Event
	for _, line := range []string{
		`{"type":"track","timestamp":"2019-01-01T00:00:00Z","sentAt":"2018-01-01T00:00:00Z","receivedAt":"2019-01-01T00:00:05Z"}`,
		`{"batch":[{"messageId":"m","timestamp":"2019-01-01T00:00:00Z"},{"messageId":"timeless"}]}`,
	} {
		require.NoError(t, new(Decoder).History("old", []byte(line), into(&events)))
	}
	requireColumns(t, `{"id":null,"app_id":"old","timestamp":"2019-01-01T00:00:00Z","received_at":"2019-01-01T00:00:05Z","message":null}`, events[0])
	requireColumns(t, `{"id":"m","received_at":null}`, events[1])
	require.Contains(t, events[2].Reason, "timestamp")
}

func TestSegmentsFixtures(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data/segment"), "*.json"))
	require.NoError(t, err)
	ids := map[string]int{}
	for _, path := range paths {
		body, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, e := range decoded(t, collect.Batch, string(body)) {
			requireColumns(t, `{"app_id":"shop"}`, e)
			ids[e.ID]++
		}
	}
	require.Equal(t, map[string]int{"I'm unique": 13, "abc": 1}, ids)
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"batch":[{"userId":1,"timestamp":"2025-01-01T00:00:00Z","context":{"a":1},"x":[]},2],"context":{"b":{}},"sentAt":"2020-01-01"}`)
	f.Add("{\"messageId\":\"\\ud800\",\n\"properties\":{}}\n[{}]")
	f.Add(string(wrap("track", "{}").Data))
	var d Decoder // shared, to show what one body leaves behind for the next
	f.Fuzz(func(t *testing.T, body string) {
		var events []Event
		for _, kind := range []string{"track", collect.Batch, collect.Rows} {
			var again []Event
			require.NoError(t, d.Record("0", wrap(kind, body), into(&again)))
			require.Equal(t, decoded(t, kind, body), again)
			events = append(events, again...)
		}
		require.NoError(t, d.History("app", []byte(body), into(&events)))
		require.NoError(t, d.Record("0", stream.Record{Data: []byte(body)}, into(&events)))
		for _, e := range events {
			require.True(t, e.Reason != "" || json.Valid(e.Data) && e.Data[0] == '{' && !bytes.ContainsAny(e.Data, "\r\n"), "%s", e.Data)
		}
	})
}

func BenchmarkBatchesOf20(b *testing.B) {
	const rows = 2000
	var messages strings.Builder
	require.NoError(b, sample.Messages(&messages, sample.Options{Rows: rows}))
	var records []stream.Record
	for batch := range slices.Chunk(slices.Collect(strings.Lines(messages.String())), 20) {
		items := strings.ReplaceAll(strings.Join(batch, ","), "\n", "")
		records = append(records, wrap(collect.Batch, `{"batch":[`+items+`],"sentAt":"`+arrival+`"}`))
	}
	var d Decoder
	b.SetBytes(int64(messages.Len()))
	for b.Loop() {
		for _, record := range records {
			require.NoError(b, d.Record("0", record, func(Event) error { return nil }))
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/event")
}
