package derive

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

var testDef = &schema.Table{
	Columns: []schema.Column{
		{ID: 1, Name: "at", Type: schema.Timestamp}, {ID: 2, Name: "user", Type: schema.Text},
		{ID: 3, Name: "city", Type: schema.Text}, {ID: 4, Name: "unset", Type: schema.Unknown},
	},
	Roles: schema.Roles{Time: "at", User: "user"}, Partition: schema.Daily, Indexed: []string{"city", "unset"},
}

// loaded is a table of 40 days from 1970-01-01, built with so little memory that every batch becomes files.
func loaded(t *testing.T) (l *lake.Lake, everyone, inOneCity sketch.Sketch) {
	l, err := lake.Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	b, err := NewSketchBuilder(l, "t", testDef)
	require.NoError(t, err)
	defer b.Close()
	b.limit = 1

	var (
		all, some []uint64
		files     []*lake.File
		adders    sync.WaitGroup
	)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range int32(44) {
		day, batch := i%40, columnar.NewBatch(testDef.Columns)
		for range []int{25_000, 1000, 1000, 1000}[i%4] {
			row, user, city := batch.Grow(1), fmt.Append(nil, random.IntN(100_000)), random.IntN(300)
			batch.Vectors[0].SetNumber(row, int64(day)*schema.MicrosPerDay)
			batch.Vectors[1].SetText(row, user)
			batch.Vectors[2].SetText(row, fmt.Append(nil, city))
			if all = append(all, sketch.Hash(user)); city == 299 {
				some = append(some, sketch.Hash(user))
			}
		}
		w, err := l.NewFile("t", testDef, day, lake.Origin{})
		require.NoError(t, err)
		require.NoError(t, w.Write(batch))
		f, err := w.Close()
		require.NoError(t, err)
		files = append(files, f)
		adders.Go(func() { _ = b.Add(batch) }) // Commit reports any error again
	}
	adders.Wait()
	source, err := l.Commit(t.Context(), "t", func(*lake.Table) (*lake.Change, error) { return &lake.Change{Def: testDef, Add: files}, nil })
	require.NoError(t, err)
	require.NoError(t, b.Commit(t.Context(), source, files))
	plain := func(hashes []uint64) sketch.Sketch {
		slices.Sort(hashes)
		return sketch.Of(slices.Compact(hashes)).Trim(sketch.Entries)
	}
	return l, plain(all), plain(some)
}

func TestMonthsAndDaysGiveTheSameSketch(t *testing.T) {
	l, everyone, inOneCity := loaded(t)
	s, err := NewSketchReader(l).Open(t.Context(), "t")
	require.NoError(t, err)
	for table, state := range s.states[:sketchTables] {
		require.LessOrEqual(t, len(state.Partitions(0, 0)), maxMonthFiles[table])
		stored, err := os.ReadDir(filepath.Dir(l.Path(state.Files[0].Name)))
		require.NoError(t, err)
		require.Len(t, stored, len(state.Files), "merged files are removed")
	}
	span := func(first, end int32) Plan { return s.Plan(s.recipe.days(first, end)) }
	for _, plans := range [][]Plan{{span(0, 40)}, {span(0, 35), span(35, 40)}, {span(0, 9), span(9, 35), span(35, 40)}} {
		for _, c := range []struct {
			Selection
			want sketch.Sketch
		}{{Selection{}, everyone}, {Selection{Attr: "city", Values: []string{"299"}}, inOneCity}} {
			got := sketch.Of(nil)
			for _, plan := range plans {
				require.Empty(t, plan.Uncovered)
				part, err := s.Union(t.Context(), plan, c.Selection)
				require.NoError(t, err)
				got = got.Union(part).Trim(sketch.Entries)
			}
			require.True(t, c.want.Theta == got.Theta && slices.Equal(c.want.Hashes, got.Hashes))
		}
	}
	require.Contains(t, span(0, 40).reads[0].file.Name, schema.MonthlySketchesSuffix)
	require.NotContains(t, span(0, 9).reads[0].file.Name, schema.MonthlySketchesSuffix)

	// In step, a refresh has nothing to read, so it needs no engine.
	require.NoError(t, RefreshSketches(t.Context(), l, nil, "t"))

	f := s.states[monthly].Files[0]
	content, err := os.ReadFile(l.Path(f.Name))
	require.NoError(t, err)
	content[bytes.Index(content, binary.LittleEndian.AppendUint64(nil, everyone.Hashes[0]))] ^= 1
	require.NoError(t, os.WriteFile(l.Path(f.Name), content, 0o600))
	_, err = s.Union(t.Context(), span(0, 40), Selection{})
	require.ErrorContains(t, err, "damaged")
}

func TestDayStart(t *testing.T) {
	for name, want := range map[string]string{
		"Asia/Kolkata":      "2024-03-31T00:00:00+05:30",
		"America/Sao_Paulo": "2018-11-04T01:00:00-02:00", // no midnight
		"America/Havana":    "2023-11-05T00:00:00-04:00", // the first of two
	} {
		zone, err := schema.Zone(name)
		require.NoError(t, err)
		day, err := time.Parse(time.DateOnly, want[:10])
		require.NoError(t, err)
		require.Equal(t, want, time.UnixMicro(DayStart(schema.Daily.Of(day.UnixMicro()), zone)).In(zone).Format(time.RFC3339))
	}
}
