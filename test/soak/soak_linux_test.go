// Package soak keeps a real server under mixed traffic, and fails if something that it holds keeps growing.
//
//	TARN_SOAK=30m go test ./test/soak -timeout 45m -v
package soak

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

// parts divide a run. The first two are the warm-up.
const parts, warmUp, samplesInPart = 6, 2, 60

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("TARN_SOAK"), "8s"))
	require.NoError(t, err)
	s := start(t)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for _, h := range s.habits() {
		clients.Go(func() { s.keepUp(ctx, h) })
	}

	gauges, began := s.gauges(), time.Now()
	samples := make([][]float64, len(gauges))
	for time.Since(began) < length && !t.Failed() {
		time.Sleep(max(length/parts/samplesInPart, time.Second/4))
		s.hastenSweep()
		now := s.look()
		for i, g := range gauges {
			samples[i] = append(samples[i], g.read(now))
		}
	}
	stop()
	clients.Wait()

	for i, g := range gauges {
		levels := medians(samples[i])
		t.Logf("%-24s %9.1f", g.name, levels)
		if length/parts*warmUp < g.settles {
			continue
		}
		assert.False(t, grows(levels[warmUp:], g.noise), "%s keeps growing", g.name)
	}
	s.requireAllStored()
	require.NoError(t, s.server.End(syscall.SIGTERM))
	used := s.server.ProcessState.UserTime() + s.server.ProcessState.SystemTime()
	t.Logf("%d events; the server and its workers took %.2f of a core", s.events.Load(), used.Seconds()/time.Since(began).Seconds())
	for line := range strings.Lines(s.server.Log()) {
		assert.NotRegexp(t, "ERROR|WARN", line)
	}
}

// medians gives one level for each part, which a sawtooth or a burst does not move.
func medians(samples []float64) (levels []float64) {
	for i := range parts {
		part := slices.Sorted(slices.Values(samples[i*len(samples)/parts : (i+1)*len(samples)/parts]))
		if len(part) == 0 {
			part = []float64{0}
		}
		levels = append(levels, part[len(part)/2])
	}
	return levels
}

// grows reports whether levels rise by more than noise, and do so both early and late. One step is no leak.
func grows(levels []float64, noise float64) bool {
	rises := 0
	for i := 1; i < len(levels); i++ {
		if levels[i]-levels[i-1] > noise/float64(2*len(levels)) {
			rises++
		}
	}
	return rises >= len(levels)/2 && levels[len(levels)-1]-levels[0] > noise
}

func TestGrowthIsToldFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		at    func(i int) int
		grows bool
	}{
		"a leak":               {func(i int) int { return 100 + i/10 }, true},
		"a leak under a tooth": {func(i int) int { return i/10 + 50*(i%7) }, true},
		"a sawtooth":           {func(i int) int { return 50 * (i % 7) }, false},
		"a warm-up":            {func(i int) int { return min(i, 60) }, false},
		"one step":             {func(i int) int { return 100 * (i / 250) }, false},
	} {
		var samples []float64
		for i := range parts * samplesInPart {
			samples = append(samples, float64(c.at(i)))
		}
		assert.Equal(t, c.grows, grows(medians(samples)[warmUp:], 10), name)
	}
}

func (s *soak) requireAllStored() {
	want := fmt.Sprintf(`"rows":[[%d,%d]]`, s.events.Load(), s.impressions.Load())
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		answer, err := s.server.Call(s.Context(), s.admin, "/api/sql", question("SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM impressions)"))
		require.NoError(c, err)
		require.Contains(c, answer, want)
	}, tarntest.Patience, time.Second/2)
}
