package wrangle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

// valuesFile holds values under the name v. JSON values are given as JSON.
func valuesFile(format string, values ...string) trial {
	if format == "csv" {
		return csvFile("k;v\nk;" + strings.Join(values, "\nk;") + "\n")
	}
	return jsonLines(`{"k":"k","v":` + strings.Join(values, "}\n"+`{"k":"k","v":`) + "}")
}

func TestTypesHoldEveryValue(t *testing.T) {
	for _, c := range []struct{ format, values, wantType, want string }{
		{"json", `1 -2 null`, "long", "1 -2 NULL"},
		{"json", `1 2.5 1e3 NaN`, "double", "1 2.5 1000 NaN"},
		{"json", `0.0 0.1 0.30000000000000004`, "double", "0 0.1 0.30000000000000004"},
		{"json", `null null`, "unknown", "NULL NULL"},
		{"json", `null "a"`, "text", "NULL a"},
		{"json", `1.50 "007" 7 true`, "text", "1.50 007 7 true"},
		{"json", `"7"`, "text", "7"},
		{"json", `9007199254740993 -9223372036854775808`, "long", "9007199254740993 -9223372036854775808"},
		{"json", `9007199254740993 0.5`, "text", "9007199254740993 0.5"},
		{"json", `1 18446744073709551617`, "text", "1 18446744073709551617"},
		{"json", `1e999`, "text", "1e999"},
		{"json", `true false`, "boolean", "true false"},
		{"json", `"2024-02-29"`, "date", "2024-02-29"},
		{"json", `"2023-02-29"`, "text", "2023-02-29"},
		{"json", `"2024-01-01" "2024-01-01T05:30:00+05:30"`, "timestamp", "2024-01-01T00:00:00Z 2024-01-01T00:00:00Z"},
		{"json", `["a"] "b" 1`, "json", `["a"] "b" 1`},
		{"csv", `1 NA N/A null \N`, "long", "1 NULL NULL NULL NULL"},
		{"csv", `NO NA null`, "text", "NO NA null"},
		{"csv", `2024-01-01 NA`, "date", "2024-01-01 NULL"},
		{"csv", `007 7`, "text", "007 7"},
		{"csv", `+4712345678`, "text", "+4712345678"},
		{"csv", `TRUE False`, "boolean", "true false"},
		{"csv", `192.168.100.200`, "text", "192.168.100.200"},
		{"csv", `1.234 .5 −2`, "double", "1.234 0.5 -2"},
		{"csv", `1.234 2,5 1.234.567 0,125`, "double", "1234 2.5 1234567 0.125"},
		{"csv", `1,234 1,234,567`, "long", "1234 1234567"},
		{"csv", `1,234 2,5`, "double", "1.234 2.5"},
		{"csv", `10.106.206.121`, "text", "10.106.206.121"},
		{"csv", `1,2,3 1,5`, "text", "1,2,3 1,5"},
	} {
		out := valuesFile(c.format, strings.Fields(c.values)...).must(t)
		require.Equal(t, c.wantType, out.types()["v"], c.values)
		require.Equal(t, strings.Fields(c.want), out.column("v"), c.values)
	}
}

func TestVersionsAreNoNumbers(t *testing.T) {
	out := csvFile("appVersion,osv,conversion_rate\n1.10,14.10,0.50\n1.1,14.1,0.5\n").must(t)
	require.Equal(t, map[string]string{"appversion": "1.10", "osv": "14.10", "conversion_rate": "0.5"}, out.rows[0])
}

func TestALateValueDecidesTheType(t *testing.T) {
	values := slices.Concat(slices.Repeat([]string{"null", "1.10"}, 100_000), []string{`"x"`})
	column := valuesFile("json", values...).must(t).column("v")
	require.Equal(t, []string{"NULL", "1.10", "x"}, column[len(column)-3:])
}

func TestStoredColumnsTakeWhatFitsExactly(t *testing.T) {
	for _, c := range []struct {
		stored         schema.Type
		values         string
		wantType, want string
	}{
		{schema.Double, `4 "2.5" 9007199254740993 "x"`, "double", `4 2.5 {"v":9007199254740993} {"v":"x"}`},
		{schema.Long, `4.0 "7" "007" true [1] "2.5"`, "long", `4 7 {"v":"007"} {"v":true} {"v":[1]} {"v":"2.5"}`},
		{schema.Long, `1 2.5`, "double", `1 2.5`},
		{schema.Text, `1.50 true [1]`, "text", `1.50 true [1]`},
		{schema.Bool, `"true" 1`, "boolean", `true {"v":1}`},
		{schema.Date, `"2024-01-01T00:00:00" "2024-01-01T10:00:00Z"`, "date", `2024-01-01 {"v":"2024-01-01T10:00:00Z"}`},
		{schema.Unknown, `1`, "long", `1`},
	} {
		tr := valuesFile("json", strings.Fields(c.values)...)
		tr.def = &schema.Table{Columns: []schema.Column{{ID: 3, Name: "v", Type: c.stored, Spelling: "v"}}}
		out := tr.must(t)
		require.Equal(t, c.wantType, out.types()["v"], c.values)
		require.Equal(t, out.def.Columns[0].Type == c.stored, out.def.Columns[0].ID == 3, "a new type needs a new id")
		for i, want := range strings.Fields(c.want) {
			require.Equal(t, want, out.rows[i]["v"]+out.rows[i]["_extra"], c.values)
		}
	}
}

func TestShortCutsAgreeWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var values []string
	for range 20000 {
		values = append(values, strconv.FormatFloat(random.NormFloat64()*powersOfTen[random.IntN(9)], 'f', 1+random.IntN(9), 64))
	}
	for i, got := range valuesFile("json", values...).must(t).column("v") {
		want, _ := strconv.ParseFloat(values[i], 64)
		require.Equal(t, strconv.FormatFloat(want, 'f', -1, 64), got)
	}
}

func TestUsers(t *testing.T) {
	users := func(format string, values ...string) wrangled {
		tr := valuesFile(format, values...)
		tr.roles.User = "v"
		return tr.must(t)
	}
	out := users("json", `7`, `"7"`, `7.0`, `"007"`, `"7.0"`, `""`, `null`, `"null"`, `"undefined"`, `"00000000-0000-0000-0000-000000000000"`, `"bernard"`)
	require.Equal(t, strings.Fields("7 7 7 007 7.0 NULL NULL NULL NULL NULL bernard"), out.column("v"))
	require.Equal(t, `{"v":"undefined"}`, out.rows[8]["_extra"])
	require.Equal(t, strings.Fields("17850 17850 NULL"), users("csv", "17850.0", "17850", "NA").column("v"))
	require.Equal(t, strings.Fields("ann NULL NULL 100000 12e3"), users("csv", "ann", "NA", `\N`, "1e+05", "12e3").column("v"))
}

func TestRoles(t *testing.T) {
	load := func(header, row string, given schema.Roles) (wrangled, error) {
		return trial{name: "a.csv", content: header + "\n" + row + "\n", roles: given}.run(t)
	}
	out, err := load("InvoiceDate,CustomerID,device_id,App,EventName,time", "2024-01-01,1,d,a,e,10:00", schema.Roles{})
	require.NoError(t, err)
	require.Equal(t, schema.Roles{Time: "invoicedate", User: "customerid", App: "app", Event: "eventname"}, out.def.Roles)

	out, err = load("ts,user,p.Kind", "2024-01-01,1,e", schema.Roles{User: NoColumn, Event: "p.Kind"})
	require.NoError(t, err)
	require.Equal(t, schema.Roles{Time: "ts", Event: "p_kind"}, out.def.Roles)

	for _, c := range []struct {
		header, row string
		given       schema.Roles
		want        string
	}{
		{"created,updated", "2024-01-01,2024-01-02", schema.Roles{}, "the time could be created or updated"},
		{"ts,user_id,uid", "2024-01-01,1,2", schema.Roles{}, "the user could be user_id or uid"},
		{"a,b", "x,1", schema.Roles{}, "--time none"},
		{"ts,channel", "2024-01-01,x", schema.Roles{Event: "chanel"}, `did you mean "channel"`},
		{"ts,a", "2024-01-01,x", schema.Roles{Event: "a", App: "a"}, "another role"},
	} {
		_, err := load(c.header, c.row, c.given)
		require.ErrorContains(t, err, c.want)
	}
}

func TestRowsAreSortedByDayAppEventAndTime(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	var file strings.Builder
	for n := range 60000 {
		at := time.Date(2024, 1, 1+random.IntN(3), 0, 0, random.IntN(86400), 0, time.UTC)
		app := []string{`null`, `"b"`, `"a"`, `"é"`, `10`, `9`}[random.IntN(6)]
		fmt.Fprintf(&file, `{"n":%d,"event":"e%d","app":%s,"time":%d}`+"\n", n, random.IntN(300), app, at.Unix())
	}
	rows := trial{name: "a.jsonl", content: file.String()}.must(t).rows
	require.Len(t, rows, 60000)
	require.True(t, slices.IsSortedFunc(rows, func(a, b map[string]string) int {
		return cmp.Or(cmp.Compare(a["time"][:10], b["time"][:10]), cmp.Compare(a["app"], b["app"]),
			cmp.Compare(a["event"], b["event"]), cmp.Compare(a["time"], b["time"]))
	}))
}
