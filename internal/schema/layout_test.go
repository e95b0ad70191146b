package schema

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParsePartition(t *testing.T) {
	fields, err := ParsePartition(" Day, value(hour) ,BUCKET( 16 ,user id ),os,")
	require.NoError(t, err)
	require.Equal(t, []PartitionField{{ByDay, "", 0}, {ByValue, "hour", 0}, {ByBucket, "user id", 16}, {ByValue, "os", 0}}, fields)
	for _, bad := range []string{"bucket(id)", "bucket(id, 16)", "bucket(1, id)", "bucket(99999999999999999999, id)", "bucket(4, id", "year(at)", "day, month", "a)"} {
		_, err := ParsePartition(bad)
		require.Error(t, err, bad)
	}
}

// A definition stores its fields as text, so that must give them back.
func FuzzPartitionRoundTrip(f *testing.F) {
	for _, seed := range []string{"day, a, bucket(2, b)", "value(none), value(Day)", "((,", "none", "value(\u0085)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if fields, err := ParsePartition(text); err == nil {
			again, err := ParsePartition(strings.Join(FieldNames(fields), ", "))
			require.NoError(t, err)
			require.Equal(t, fields, again)
		}
	})
}
