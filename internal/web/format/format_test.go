package format

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{"12,345.68", Number(12345.678)}, {"-1,000", Number(-999.999)}, {"0.00123", Number(0.0012345)}, {"0", Number(math.Copysign(0, -1))},
		{"1e+300", Number(1e300)}, {Missing, Number(math.NaN())}, {Missing, Compact(math.Inf(1))},
		{"999", Compact(999.4)}, {"1K", Compact(999.5)}, {"1M", Compact(999_999)}, {"-12.3B", Compact(-12.34e9)},
		{"0 B", Bytes(0)}, {"1.5 MB", Bytes(1_500_000)},
		{"12.3%", Percent(0.1234)}, {"0.001%", Percent(0.00001)}, {"99.9%", Percent(0.99999)}, {"100%", Percent(1)},
		{"+12.3%", Change(0.1234)}, {"−50%", Change(-0.5)}, {"0%", Change(-0.0001)}, {Missing, Change(math.Inf(1))},
		{"1 query", Plural(1, "query")}, {"2 queries", Plural(2, "query")}, {"1,200 days", Plural(1200, "day")},
		{"3.2 ms", Duration(3240 * time.Microsecond)}, {"1.5 s", Duration(1500 * time.Millisecond)}, {"3 days", Duration(80 * time.Hour)},
		{"never", Ago(time.Time{})}, {"5 min ago", Ago(time.Now().Add(-5 * time.Minute))}, {"in 5 min", Ago(time.Now().Add(359 * time.Second))},
		{"Été", Sentence("été")}, {"", Sentence("")}, {"éé…", Clip(2, "ééé")}, {"éé", Clip(2, "éé")},
	} {
		assert.Equal(t, c[0], c[1])
	}
}
