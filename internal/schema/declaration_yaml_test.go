package schema

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestYAMLDeclaresTheSame(t *testing.T) {
	parse := func(text string) Declaration {
		definitions, err := ParseDefinitions([]byte(text))
		require.NoError(t, err, text)
		return definitions.Tables[0].Declaration
	}
	whole := parse(`tables: {t: {time: at, user: none, id: [a, b], timezone: Europe/Oslo, index: none, columns: {"null": long, "7": json},
		check: ["a IN ('x', 'y: z')\nOR b"], derive: {c: "[a, b]"}, anonymize: {"mails[].to": hash}, share_identities: [[x, y], [v, w]],
		partition: [hour, "bucket(16, a)", value(day)], sort: none, retain: 2w}}`)
	for field, value := range reflect.ValueOf(whole).Fields() {
		require.True(t, !value.IsZero() || field.Name == "Applied" || field.Name == "Attributed", "YAML and this test must cover %s", field.Name)
	}
	for _, d := range []Declaration{whole, {}} {
		text, err := d.YAML("t")
		require.NoError(t, err)
		require.Equal(t, d, parse(text))
	}
}
