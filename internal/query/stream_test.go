package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
)

func TestOnlyASmallLimitOnTheWholeResultSparesTheRelay(t *testing.T) {
	e := engine.New(t.TempDir())
	defer e.Close()
	for text, large := range map[string]bool{
		"FROM range(9) ORDER BY 1 LIMIT 10 OFFSET 5":     false,
		"FROM range(9) UNION ALL FROM range(9) LIMIT 10": false,
		"FROM range(9)":                                     true,
		"FROM range(9) OFFSET 5":                            true,
		"FROM range(9) LIMIT 10%":                           true,
		"FROM range(9) LIMIT 10_000_000":                    true,
		"FROM range(9) LIMIT 10 * 1000000":                  true,
		"FROM range(9) UNION ALL (FROM range(9) LIMIT 10)":  true,
		"WITH few AS (FROM range(9) LIMIT 1) FROM range(9)": true,
	} {
		require.NoError(t, e.WithSession(t.Context(), "", func(s *engine.Session) error {
			parsed, err := parse(t.Context(), s, text)
			require.NoError(t, err)
			require.Equal(t, large, (&plan{parsed: parsed}).mayBeLarge(), text)
			return nil
		}))
	}
}
