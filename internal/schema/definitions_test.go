package schema_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func TestDefinitionsKeepTheirOrder(t *testing.T) {
	d, err := schema.ParseDefinitions([]byte(`
tables:
  Bids: &bids
    id: [a, B]
    index: none
    columns: {z: "VARCHAR(20)", a: timestamp with time zone}
    derive: {Z 2: z || z, b: 1}
    check: z <> ''
  copy: *bids
  bare:`))
	require.NoError(t, err)
	want := schema.Declaration{
		Roles: schema.Roles{ID: "a,B"}, Index: []string{}, Check: []string{"z <> ''"},
		Columns: []schema.Column{{Name: "z", Type: schema.Text}, {Name: "a", Type: schema.Timestamp}},
		Derive:  []schema.Derivation{{Column: "z_2", SQL: "z || z"}, {Column: "b", SQL: "1"}},
	}
	require.Equal(t, "bids", d.Tables[0].Name)
	require.Equal(t, want, d.Tables[0].Declaration)
	require.Equal(t, want, d.Tables[1].Declaration)
	require.Zero(t, d.Tables[2].Declaration)
}

func TestMistakesHaveALine(t *testing.T) {
	const table = "tables:\n  t:\n    "
	for text, want := range map[string]string{
		"":                                        "defines nothing",
		"tabels: {}":                              `line 1: unknown key "tabels": did you mean "tables"?`,
		"tables: [t]":                             "line 1: expected entries",
		"tables: {}\n---\ntables: {}":             "second document",
		"tables:\n  t:\n  T:":                     "line 3: the table t is defined twice",
		"tables:\n  t_rejects:":                   `line 2: the name "t_rejects" is reserved`,
		table + "checks: []":                      `line 3: unknown key "checks": did you mean "check"?`,
		table + "time: a\n    time: b":            `line 4: the key "time" is there twice`,
		table + "user:":                           "line 3: a value is missing",
		table + "user: [a, b]":                    "line 3: expected a single value",
		table + "timezone: Oslo":                  "line 3: unknown time zone",
		table + "columns:\n      a: dubble":       `line 4: unknown type "dubble": did you mean "double"?`,
		table + "columns:\n      a: DECIMAL(9,2)": "line 4: there is no exact type",
		table + "derive: {a: round(b, 2)}":        "put one with a comma in quotes",
		table + "derive: {a: 1, A: 2}":            "line 3: the column a is derived twice",
	} {
		_, err := schema.ParseDefinitions([]byte(text))
		require.ErrorContains(t, err, want, text)
	}
}
