package derive

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"testing"
	"time"
	"unique"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fastjson"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/sample"
	"tarn/internal/schema"
)

// sampleBatches are the sample events as a load passes them on: sorted row groups of one day.
func sampleBatches(b *testing.B, o sample.Options) (*schema.Table, []*columnar.Batch) {
	paths := [][]string{{"timestamp"}, {"user_id"}, {"app_id"}, {"event"}, {"context", "country"}, {"context", "os"},
		{"context", "app_version"}, {"properties", "plan"}, {"properties", "from_push"}}
	def := &schema.Table{
		Roles: schema.Roles{Time: "timestamp", User: "user_id", App: "app_id", Event: "event"}, Partition: schema.Daily, Indexed: sample.EventAttributes,
	}
	for i, name := range append([]string{"timestamp", "user_id", "app_id", "event"}, sample.EventAttributes...) {
		def.Columns = append(def.Columns, schema.Column{ID: i + 1, Name: name, Type: schema.Text})
	}
	def.Columns[0].Type, def.Columns[8].Type = schema.Timestamp, schema.Bool

	type event struct {
		numbers [2]int64
		texts   [7]unique.Handle[string]
	}
	byDay := make([][]event, cmp.Or(o.Days, 30))
	r, w := io.Pipe()
	go func() { w.CloseWithError(sample.Events(w, o)) }()
	var parser fastjson.Parser
	first := schema.Daily.Of(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	for lines := bufio.NewScanner(r); lines.Scan(); {
		record, err := parser.ParseBytes(lines.Bytes())
		require.NoError(b, err)
		at, err := time.Parse(time.RFC3339, string(record.GetStringBytes(paths[0]...)))
		require.NoError(b, err)
		e := event{numbers: [2]int64{at.UnixMicro()}}
		if record.GetBool(paths[8]...) {
			e.numbers[1] = 1
		}
		for i := range e.texts {
			e.texts[i] = unique.Make(string(record.GetStringBytes(paths[1+i]...)))
		}
		day := schema.Daily.Of(at.UnixMicro()) - first
		byDay[day] = append(byDay[day], e)
	}
	var batches []*columnar.Batch
	for _, events := range byDay {
		slices.SortStableFunc(events, func(x, y event) int {
			return cmp.Or(cmp.Compare(x.texts[1].Value(), y.texts[1].Value()), cmp.Compare(x.texts[2].Value(), y.texts[2].Value()))
		})
		for group := range slices.Chunk(events, 122_880) {
			batch := columnar.NewBatch(def.Columns)
			batch.Grow(len(group))
			for row, e := range group {
				batch.Vectors[0].SetNumber(row, e.numbers[0])
				batch.Vectors[8].SetNumber(row, e.numbers[1])
				for i, text := range e.texts {
					batch.Vectors[1+i].Texts.Exact = i > 0
					batch.Vectors[1+i].SetText(row, []byte(text.Value()))
				}
			}
			batches = append(batches, batch)
		}
	}
	return def, batches
}

// BenchmarkBuild makes and writes the sketches of 5M events with five attributes.
func BenchmarkBuild(b *testing.B) {
	def, batches := sampleBatches(b, sample.Options{Rows: 5_000_000})
	l, err := lake.Create(b.Context(), b.TempDir())
	require.NoError(b, err)
	defer l.Close()
	for b.Loop() {
		builder, err := NewSketchBuilder(l, "events", def)
		require.NoError(b, err)
		for _, batch := range batches {
			require.NoError(b, builder.Add(batch))
		}
		require.NoError(b, builder.Finish(b.Context()))
		for table, name := range []string{"daily-MB", "monthly-MB"} {
			b.ReportMetric(float64(builder.files[table][monthOf(schema.Daily.Of(batches[0].Vectors[0].Numbers[0]))][0].Bytes)/1e6, name)
		}
		builder.Close()
	}
}
