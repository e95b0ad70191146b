package app

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// PulseInterval separates two pulses.
	PulseInterval = 5 * time.Second
	keptPulses    = int(time.Hour / PulseInterval)
)

// Pulse is the reports of all servers at one time, added up.
type Pulse struct {
	Time time.Time
	// Requests and Events are those collected and ingested in a second.
	Requests, Events float64
	// FreshnessSeconds is the slowest probe's, or NaN if none has a figure.
	FreshnessSeconds float64
}

// PulseOf adds reports up.
func PulseOf(reports []Report) Pulse {
	p := Pulse{Time: time.Now().UTC().Truncate(time.Second), FreshnessSeconds: math.NaN()}
	for _, r := range reports {
		if r.Collect != nil {
			p.Requests += r.Collect.PerSecond
		}
		if r.Ingest != nil {
			p.Events += r.Ingest.PerSecond
		}
		if r.Probe != nil && r.Probe.FreshnessSeconds > 0 && (math.IsNaN(p.FreshnessSeconds) || r.Probe.FreshnessSeconds > p.FreshnessSeconds) {
			p.FreshnessSeconds = r.Probe.FreshnessSeconds
		}
	}
	return p
}

type pulses struct {
	mu   sync.Mutex
	kept []Pulse
}

func (n *Node) takePulses() task {
	return every(PulseInterval, "read the servers' reports", func(ctx context.Context) error {
		reports, err := n.servers(ctx)
		if err == nil && len(reports) > 0 {
			n.pulses.mu.Lock()
			defer n.pulses.mu.Unlock()
			n.pulses.kept = append(n.pulses.kept[max(0, len(n.pulses.kept)+1-keptPulses):], PulseOf(reports))
		}
		return err
	})
}

// Pulses are those of the last hour, oldest first. A node with the query role keeps them, in memory.
func (n *Node) Pulses() []Pulse {
	n.pulses.mu.Lock()
	defer n.pulses.mu.Unlock()
	return slices.Clone(n.pulses.kept)
}
