package rawjson

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzAgreesWithTheStandardParser(f *testing.F) {
	for _, seed := range []string{
		` {"a" : [1, -0.5e+3, true, false, null, {}, []], "long enough é":"\u00e9\n\"\\ and more"} `,
		"", "01", "-", "1.", "1e", "[1,]", `{"a":1,}`, `{"a"}`, `"\u12g4"`, `"\x"`, "\"a long\ttext\"", `"open`, "nul", "1 2",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if len(b) <= maxDepth {
			require.Equal(t, json.Valid(b), Ends(b, Value(b, Space(b, 0))))
		}
		if utf8.Valid(b) {
			quoted := AppendText(nil, b)
			require.True(t, json.Valid(quoted))
			require.Equal(t, string(b), string(Text(quoted)))
		}
	})
}

func TestDepthIsBounded(t *testing.T) {
	require.Equal(t, Invalid, Value([]byte(strings.Repeat(`[{"a":`, 1<<20)), 0))
}

func TestMemberIsAtTheTop(t *testing.T) {
	require.Equal(t, `"outer"`, string(Member([]byte(`{"p":{"k":"inner"},"k":"outer", cut off`), `"k"`)))
	require.Nil(t, Member([]byte(`[{"k":1}]`), `"k"`))
}
