package app

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	pulseInterval = 3 * reportInterval
	keptPulses    = int(time.Hour / pulseInterval)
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

// takePulse does nothing until one is due. A failure only leaves a pulse out.
func (n *Node) takePulse(ctx context.Context) {
	earlier := n.Pulses()
	if !n.Has(QueryRole) || len(earlier) > 0 && time.Since(earlier[len(earlier)-1].Time) < pulseInterval {
		return
	}
	if reports, err := n.servers(ctx); err == nil && len(reports) > 0 {
		n.history.Lock()
		defer n.history.Unlock()
		n.history.pulses = append(n.history.pulses[max(0, len(n.history.pulses)+1-keptPulses):], PulseOf(reports))
	}
}

// Pulses are those of the last hour, oldest first. A node with the query role keeps them, in memory.
func (n *Node) Pulses() []Pulse {
	n.history.Lock()
	defer n.history.Unlock()
	return slices.Clone(n.history.pulses)
}
