package engine

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// firstRow holds a result's first row as a JSON object.
type firstRow struct {
	columns []string
	json    string
}

func (r *firstRow) Begin(columns []string) error {
	r.columns = columns
	return nil
}

func (r *firstRow) Row(cells []Cell) error {
	r.json = string(AppendObject(nil, r.columns, cells))
	return nil
}

func one(t *testing.T, e *Engine, statement Statement) string {
	t.Helper()
	var row firstRow
	require.NoError(t, e.WithSession(t.Context(), statement.Timezone, func(s *Session) error {
		return s.Stream(t.Context(), statement.SQL, &row)
	}), statement.SQL)
	var relayed firstRow
	require.NoError(t, e.WithSession(t.Context(), statement.Timezone, func(s *Session) error {
		return s.Relay(t.Context(), statement.SQL, &relayed)
	}), statement.SQL)
	require.Equal(t, row, relayed, "both ways give the same")
	return row.json
}

func start(t *testing.T, scratchDir string) *Engine {
	e := New(scratchDir)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func TestValues(t *testing.T) {
	e := start(t, t.TempDir())
	for expression, want := range map[string]string{
		`170141183460469231731687303715884105727`:         `170141183460469231731687303715884105727`,
		`-12345678901234567890.123456789::DECIMAL(38, 9)`: `-12345678901234567890.123456789`,
		`[0.1::DOUBLE, 1e21, 1e20, 'nan', '-inf', NULL]`:  `[0.1,1e+21,100000000000000000000,"NaN","-Infinity",null]`,
		`[0.05, -0.5, 0]`:                              `[0.05,-0.5,0]`,
		`0.1::FLOAT`:                                   `0.1`,
		`NULL`:                                         `null`,
		`'<a>' || chr(10)`:                             `"<a>\n"`,
		`TIMESTAMPTZ '2025-01-05 01:00:00.5Z'`:         `"2025-01-05T06:30:00.5+05:30"`,
		`TIMESTAMPTZ '1800-01-01 00:00:00Z'`:           `"1800-01-01T00:00:00Z"`,
		`TIMESTAMP '2025-01-05 01:00'`:                 `"2025-01-05T01:00:00+05:30"`,
		`[DATE '2025-01-05', 'infinity', '-infinity']`: `["2025-01-05","infinity","-infinity"]`,
		`['infinity'::TIMESTAMPTZ, '-infinity']`:       `["infinity","-infinity"]`,
		`INTERVAL 36 HOUR`:                             `"36:00:00"`,
		`TIME '12:30'`:                                 `"12:30:00"`,
		`'00000000-0000-0000-0000-00000000000a'::UUID`: `"00000000-0000-0000-0000-00000000000a"`,
		`'\xAAb'::BLOB`:                                `"\\xAAb"`,
		`{z: true, a: [DATE '2025-01-05']}`:            `{"z":true,"a":["2025-01-05"]}`,
		`MAP {'NaN': 'nan'::DOUBLE}`:                   `{"NaN":"NaN"}`,
		`(1, 2)`:                                       `[1,2]`,
		`1::VARIANT`:                                   `1`,
		`'{"z": 12345678901234567890123, "a": 0.10000000000000000001}'::JSON`: `{"z":12345678901234567890123,"a":0.10000000000000000001}`,
		`['12345678901234567890123'::JSON]`:                                   `[12345678901234567890123]`,
	} {
		require.Equal(t, `{"v":`+want+`}`, one(t, e, Statement{SQL: "SELECT " + expression + " AS v; -- ;", Timezone: "Asia/Kolkata"}), expression)
	}
}

func TestQuoting(t *testing.T) {
	text := "a'\"\\\x00é"
	got := one(t, start(t, t.TempDir()), Statement{SQL: "SELECT " + Literal(text) + " AS " + Ident(text)})
	require.Equal(t, `{"a'\"\\`+"\uFFFD"+`é":"a'\"\\\u0000é"}`, got)
}

func TestZoneEndsWithItsStatement(t *testing.T) {
	e := start(t, t.TempDir())
	const zone = "SELECT current_setting('TimeZone') AS zone"
	require.JSONEq(t, `{"zone":"Europe/Oslo"}`, one(t, e, Statement{SQL: zone, Timezone: "Europe/Oslo"}))
	require.JSONEq(t, `{"zone":"UTC"}`, one(t, e, Statement{SQL: zone}))
	require.ErrorContains(t, e.Exec(t.Context(), Statement{SQL: zone, Timezone: "Local"}), "unknown time zone")
}

func TestSpillsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	e := start(t, dir)
	require.NoError(t, e.Exec(t.Context(), Statement{SQL: "SET memory_limit = '20MB'; CREATE TABLE big AS FROM range(4_000_000)"}))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.NoError(t, e.Close())
	entries, err = os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, entries)
}
