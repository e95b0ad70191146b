package clock

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func checkISO(t *testing.T, text string) {
	got, ok := ParseISO([]byte(text))
	want, err := time.Parse(time.RFC3339Nano, text)
	if _, offset := want.Zone(); err == nil && want.Year() > 0 && text[13] == ':' && max(offset, -offset) < 86400 && !strings.HasSuffix(text, ":60") {
		require.True(t, ok, text)
		require.Equal(t, want.UnixMicro(), got.Micros, text)
	}
}

func TestISOAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 20000 {
		at := time.Unix(random.Int64N(9e9)-3e9, random.Int64N(1e9)).In(time.FixedZone("", (random.IntN(96)-48)*900))
		checkISO(t, at.Format(time.RFC3339Nano))
	}
}

func FuzzTime(f *testing.F) {
	f.Add("2024-02-29T23:59:59.123456789+05:30", "")
	f.Add("20240201103000123", "yyyyMMddHHmmssSSS")
	f.Fuzz(func(t *testing.T, text, format string) {
		checkISO(t, text)
		if c, err := New("time", format, time.UTC); err == nil {
			_, _ = c.Read([]byte(text))
		}
	})
}
