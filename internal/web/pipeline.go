package web

import (
	"math"
	"time"

	"tarn/internal/app"
	"tarn/internal/web/chart"
	"tarn/internal/web/format"
)

func init() {
	addSection(section{Name: "Pipeline", Path: "/pipeline", Icon: "pipeline", Order: 70})
	handle("GET /pipeline", app.AnyReader, showPipeline)
	handle("GET /pipeline/health", app.WholeLake, showHealth)
}

// A pipelinePage is what the tabs share, and the tab's own data.
type pipelinePage struct {
	Tab string
	// WholeLake is set if the key may know of all tables and apps.
	WholeLake bool
	Data      any
}

func (v *visit) pipelinePage(tab, title string, data any) error {
	return v.page("pipeline_"+tab, title, pipelinePage{tab, v.may(app.WholeLake), data})
}

func showPipeline(v *visit) error {
	if !v.may(app.WholeLake) {
		return v.redirect("/pipeline/tail", "")
	}
	return v.pipelinePage("health", "Pipeline", nil)
}

type pipelineHealth struct {
	app.Status
	Now              app.Pulse
	Alerts           []string
	Rates, Freshness chart.Series
	// Due counts the probe's marks that should have arrived, and Missing is the worst probe's share that has not.
	Due     int
	Missing float64
	// These are since each server started.
	Accepted, Refused, Stored, Duplicates, SetAside int64
}

// Seconds writes a time in seconds.
func (pipelineHealth) Seconds(s float64) string {
	switch {
	case math.IsNaN(s):
		return format.Missing
	case s == 0:
		return "0 s"
	}
	return format.Duration(time.Duration(s * float64(time.Second)))
}

// Rate writes a rate to a tenth.
func (pipelineHealth) Rate(perSecond float64) string {
	return format.Compact(math.Round(10*perSecond) / 10)
}

func showHealth(v *visit) error {
	status, err := v.Node.Status(v.Context())
	if err != nil {
		return err
	}
	h := pipelineHealth{Status: status, Now: app.PulseOf(status.Servers)}
	h.Rates = chart.Series{Title: "Events and requests per second", Lines: []chart.Line{{Name: "Events stored"}, {Name: "Requests taken"}}}
	h.Freshness = chart.Series{Title: "Time until an event can be queried", Lines: []chart.Line{{Name: "Freshness"}}, Format: h.Seconds}
	events, requests, freshness := &h.Rates.Lines[0], &h.Rates.Lines[1], &h.Freshness.Lines[0]
	for _, p := range append(v.Node.Pulses(), h.Now) {
		if n := len(h.Rates.Times); n > 0 && !p.Time.After(h.Rates.Times[n-1]) {
			continue
		}
		h.Rates.Times = append(h.Rates.Times, p.Time)
		events.Values, requests.Values = append(events.Values, p.Events), append(requests.Values, p.Requests)
		freshness.Values = append(freshness.Values, p.FreshnessSeconds)
	}
	h.Freshness.Times, h.Alerts = h.Rates.Times, status.Alerts()
	for _, r := range status.Servers {
		h.add(r)
	}
	return v.fragment("pipeline_health", "health", h)
}

func (h *pipelineHealth) add(r app.Report) {
	if c := r.Collect; c != nil {
		h.Accepted += c.Accepted
		for _, count := range c.Refused {
			h.Refused += count
		}
	}
	if i := r.Ingest; i != nil {
		h.Stored, h.Duplicates, h.SetAside = h.Stored+i.Rows, h.Duplicates+i.Duplicates, h.SetAside+i.Rejects
	}
	if p := r.Probe; p != nil {
		h.Due, h.Missing = h.Due+p.Due, max(h.Missing, p.MissingPercent/100)
	}
}
