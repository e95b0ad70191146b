package query

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

func TestAJoinHoldsItsSmallerSide(t *testing.T) {
	f, at := newFixture(t), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	def := func() *schema.Table {
		return definition(schema.Column{Name: "timestamp", Type: schema.Timestamp}, schema.Column{Name: "page", Type: schema.Text})
	}
	rows := make([][]any, 600_000)
	for i := range rows {
		rows[i] = []any{at, "a page whose name is long enough to take room in a hash table, many times over"}
	}
	f.create("large", def(), rows)
	f.create("small", def(), rows[:1])
	f.engine = engine.NewConfined(f.lake.ScratchDir(), engine.Confinement{Dir: f.lake.TablesDir(), MemoryBytes: 32e6})
	defer f.engine.Close()
	for _, from := range []string{"small JOIN large USING (page)", "large JOIN small USING (page)", "large WHERE page IN (SELECT page FROM small)"} {
		require.Equal(t, []string{"600000"}, f.run("SELECT count(large.timestamp) FROM "+from).rows, from)
	}
}
