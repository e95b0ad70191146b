package wrangle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func jsonLines(lines ...string) trial {
	return trial{name: "a.jsonl", content: strings.Join(lines, "\n") + "\n", roles: lookUp}
}

func TestEveryLayoutOfJSONGivesTheSameRows(t *testing.T) {
	a, b := `{"n":1,"o":{"s":"x}\"]"},"l":[1,{"k":"é"}]}`, `{"n":2}`
	var pretty bytes.Buffer
	require.NoError(t, json.Indent(&pretty, []byte(a), "", "  "))
	want := []map[string]string{{"n": "1", "o_s": `x}"]`, "l": `[1,{"k":"é"}]`}, {"n": "2"}}
	for name, content := range map[string]string{
		"lines":          a + "\n" + b + "\n",
		"windows":        byteOrderMark + a + "\r\n\r\n" + b,
		"old mac":        a + "\r" + b + "\r",
		"one line":       a + b,
		"commas":         a + ",\n" + b + ",\n",
		"escapes":        strings.ReplaceAll(a, "é", `\u00e9`) + "\n" + b,
		"array":          "[" + a + ", " + b + "]",
		"array of lines": "[\n" + a + ",\n" + b + "\n]\n",
		"pretty":         pretty.String() + "\n" + b,
		"wrapped":        `{"Records": [` + pretty.String() + "," + b + "]}",
		"wrapped twice":  `{"Records":[` + a + "]}\n" + `{"Records":[]}{"Records":[` + b + "]}",
		"envelope":       `{"count":2,"data":[` + a + "," + b + `],"next":{"page":[2]}}`,
		"utf-16":         "\xff\xfe" + utf16LE(a+"\n"+b),
	} {
		out := trial{name: "a", content: content, roles: lookUp}.must(t)
		require.Equal(t, want, out.rows, name)
		require.Empty(t, out.rejects, name)
	}
}

func utf16LE(text string) (out string) {
	for _, r := range text {
		out += string([]byte{byte(r), byte(r >> 8)})
	}
	return out
}

func TestAnEventWithAListIsNoEnvelope(t *testing.T) {
	for list, time := range map[string]string{"items": "time", "entries": "created", "products": "created"} {
		out := trial{name: "a.json", content: fmt.Sprintf(`{%q:[{"n":1}],%q:"2024-01-01"}`, list, time)}.must(t)
		require.Equal(t, []string{`[{"n":1}]`}, out.column(list))
	}
}

func TestNothingBesideAWrappedListIsLost(t *testing.T) {
	out := jsonLines(`{"orders":[{"n":1}]}`, `{"n":2,"orders":[]}`, `{"orders":[{"n":3}],"n":4}`).must(t)
	require.Equal(t, []string{"1", "2", "3"}, out.column("n"))
	require.Contains(t, out.rejects[0]["raw"], `"n":4`)
}

func TestAMissingBraceCostsOneRecord(t *testing.T) {
	out := jsonLines("[", `{"n":1},`, `{"n":2,`, `{"n":3},`, `{"n":4}`, "]").must(t)
	require.Equal(t, []string{"1", "3", "4"}, out.column("n"))
	require.Len(t, out.rejects, 1)
}

func TestBrokenRecordsAreRejectedAloneAndChangeNoType(t *testing.T) {
	out := jsonLines(`{"n":"text","junk":1,`, `{"n":1}`, `[1]`, `{"n":"`+"\xff"+`"}`, `{"n":01}`, `{"n":2} x`,
		strings.Repeat(`{"a":`, schema.MaxDepth+1)+"1"+strings.Repeat("}", schema.MaxDepth+1), `{"n":3}`).must(t)
	require.Equal(t, map[string]string{"n": "long"}, out.types())
	require.Equal(t, []string{"1", "3"}, out.column("n"))
	for i, want := range []struct{ source, reason string }{
		{"a.jsonl:1", "the line ends"}, {"a.jsonl:3", "not a JSON object"}, {"a.jsonl:4", "--encoding"},
		{"a.jsonl:5", "expected a value"}, {"a.jsonl:6", "the end of the line"}, {"a.jsonl:7", "64 levels"},
	} {
		require.Equal(t, want.source, out.rejects[i]["source"])
		require.Contains(t, out.rejects[i]["reason"], want.reason)
	}
	require.Equal(t, `{"n":"\xFF"}`, out.rejects[2]["raw"])

	out = jsonLines("[", `{"n":1},`, `{"n":1 2},`, `7,`, `{"n":3},`).must(t)
	require.Equal(t, []string{"1", "3"}, out.column("n"))
	require.Len(t, out.rejects, 3)
	require.Contains(t, out.rejects[0]["reason"], "cut short")
	require.Equal(t, "a.jsonl:3", out.rejects[1]["source"])
}

func TestAnOverlongRecordIsRefusedAlone(t *testing.T) {
	fits := strings.Repeat("x", schema.MaxRecordBytes-10)
	out := jsonLines(`{"s":"a"}`, `{"s":"`+fits+fits+`"}`, `{"s":"`+fits+`"}`, `{"s":`).must(t)
	require.True(t, len(out.rows) == 2 && out.rows[1]["s"] == fits)
	require.Contains(t, out.rejects[0]["reason"], "longer than 16 MB")
	require.Equal(t, []string{"2", "4"}, []string{out.rejects[0]["line"], out.rejects[1]["line"]})
}

func TestOddStrings(t *testing.T) {
	out := jsonLines(`{"s":"a\u0000b"}`, `{"s":"\ud800x\ud83d\ude00"}`, `{"s":"NULL"}`, `{"s":""}`, `{"l":["\udc00"]}`).must(t)
	require.Equal(t, []string{"a\x00b", "\uFFFDx😀", "NULL", "", "NULL"}, out.column("s"))
	require.Contains(t, out.rows[2], "s")
	require.Equal(t, "[\"\uFFFD\"]", out.rows[4]["l"])
}

func TestSpellingsOfOneName(t *testing.T) {
	drift := jsonLines(`{"CustomerID":1}`, `{"customerId":2}`).must(t)
	require.Equal(t, []string{"1", "2"}, drift.column("customerid"))

	one := jsonLines(`{"sku":"a","SKU":"b","geo.city":"c","geo":{"city":"d"},"geo_city":"e","_source":"f","sku":"g"}`).must(t)
	other := jsonLines(`{"_source":"f","geo_city":"e","geo":{"city":"d"},"geo.city":"c","SKU":"b","sku":"a","sku":"g"}`).must(t)
	require.Equal(t, one.rows, other.rows)
	require.Len(t, one.rows[0], 7)
	require.Equal(t, []string{"a", "e", `{"sku":"g"}`}, []string{one.rows[0]["sku"], one.rows[0]["geo_city"], one.rows[0]["_extra"]})

	later := jsonLines(`{"SKU":"b"}`)
	later.def = one.def
	for name, value := range later.must(t).rows[0] {
		require.Equal(t, one.rows[0][name], value)
	}
}

func TestTwoSpellingsOfTheTime(t *testing.T) {
	for _, line := range []string{`{"time":"2024-01-01","Time":"2025-01-01"}`, `{"Time":"2025-01-01","time":"2024-01-01"}`} {
		out := trial{name: "a.jsonl", content: line + "\n" + `{"Time":"2026-01-01"}`}.must(t)
		require.Equal(t, []string{"2024-01-01T00:00:00Z", "2026-01-01T00:00:00Z"}, out.column("time"))
		require.Len(t, out.rows[0], 2)
	}
}

func TestColumnsAreBounded(t *testing.T) {
	var lines []string
	for i := range 20000 {
		lines = append(lines, fmt.Sprintf(`{"k%d":%[1]d,"n":%[1]d}`, i))
	}
	out := jsonLines(lines...).must(t)
	require.Len(t, out.def.Columns, schema.MaxColumns)
	for i, row := range out.rows {
		key, value := fmt.Sprint("k", i), fmt.Sprint(i)
		require.Equal(t, value, row["n"])
		require.True(t, row[key] == value || row["_extra"] == `{"`+key+`":`+value+`}`, row)
	}
	require.Len(t, out.rows, len(lines))
}

// checkAgainstLibrary wraps a value in a list, which is kept as JSON, and compares the outcome with encoding/json's.
func checkAgainstLibrary(t *testing.T, value string) {
	line := `{"first":0,"v":[` + value + `]}`
	if strings.ContainsAny(value, "\n\r") || strings.Contains(value, "NaN") || strings.Contains(value, "Infinity") ||
		strings.Count(line, "[")+strings.Count(line, "{") > schema.MaxDepth {
		return // where Tarn differs on purpose
	}
	out := jsonLines(`{"first":0}`, line).must(t)
	if !json.Valid([]byte("["+value+"]")) || !utf8.ValidString(value) {
		require.True(t, len(out.rejects) > 0 || json.Valid([]byte(line)) || len(out.rows) > 2, line)
		return
	}
	require.Empty(t, out.rejects, line)
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&value))
		return value
	}
	want := decode("[" + value + "]")
	require.Equal(t, want, decode(out.rows[1]["v"]))
	if list := want.([]any); len(list) == 1 {
		if text, ok := list[0].(string); ok {
			require.Equal(t, text, jsonLines(`{"v":"x"}`, `{"v":`+value+`}`).must(t).rows[1]["v"])
		}
	}
}

func TestParserAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := strings.Fields(`"a" "é\n" "\ud83d\ude00" "\ud800" "\u0000\\" "0123456789abcdef!#" 1 -0 1.50 1e3 2E-2 123456789012345678901 true false null [] {} {"k":1} [1,[2]]`)
	noise := []string{`"`, `\`, ",", ":", "[", "]", "{", "}", " ", "\t", "0", ".", "e", "-", "u", "\x01", "\xc3"}
	for range 1500 {
		value := parts[random.IntN(len(parts))]
		for range random.IntN(3) {
			value = []string{`{"a": ` + value + ` }`, value + " , " + parts[random.IntN(len(parts))], "[" + value + "]"}[random.IntN(3)]
		}
		if at := random.IntN(2 * len(value)); at < len(value) {
			value = value[:at] + noise[random.IntN(len(noise))] + value[at+random.IntN(2):]
		}
		checkAgainstLibrary(t, value)
	}
}

func FuzzJSONValue(f *testing.F) {
	f.Add(`{"a":"\u00e9\ud83d\ude00","b":[1.5e3,true,null]}`)
	f.Fuzz(checkAgainstLibrary)
}

// FuzzFile takes any bytes for a file of any format. It may fail, but not panic or store what is not UTF-8.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		`{"time":1700000000,"user":7,"a":{"b":[1]},"A":null}`, `{"Records":[{"ts":"01/02/2024"},{"ts":"13/02/2024"}]}`, "[\n{\n\"date\": \"2024-01-01\"}]",
		"Title\ntime;n;s\n2024-01-01 10:00;1.234,5;\"a\n\"\"b\"\n3 Jan 2024;NA; 5\" x\n", "PAR1xxxxPAR1",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, content string, timed bool) {
		tr := trial{name: "a", content: content}
		if !timed {
			tr.roles = lookUp
		}
		out, _ := tr.run(t)
		for _, row := range append(out.rows, out.rejects...) {
			for name, value := range row {
				require.True(t, utf8.ValidString(name+value), "%q: %q", name, value)
			}
		}
	})
}
