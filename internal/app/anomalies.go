package app

import (
	"context"
	"strings"
	"time"

	"tarn/internal/anomaly"
	"tarn/internal/explore"
)

// sdkDelay is how long SDKs hold events back to send them in batches.
const sdkDelay = 2 * time.Minute

// complete is the time up to which a table's rows have arrived. Only a collector vouches for a silence: files for the
// hours after the newest row may still be on their way.
func (x *Explorer) complete(ctx context.Context, o *explore.Outline, now time.Time) (time.Time, error) {
	feeds, err := x.app.feeds(ctx, o.Table, now)
	if err != nil {
		return now, err
	}
	complete := o.Last
	for _, feed := range feeds { // the collector's comes first
		if feed.Live {
			complete = feed.Through.Add(-sdkDelay)
		} else if feed.Through.Before(complete) && !feed.Through.IsZero() {
			complete = feed.Through
		}
	}
	return complete, nil
}

func (x *Explorer) search(ctx context.Context, view explore.View, minChange float64) (anomaly.Search, error) {
	view.Grain = ""
	plan, err := x.Plan(ctx, view)
	if err != nil {
		return anomaly.Search{}, err
	}
	s := anomaly.Search{Plan: plan, Run: x.Run, Now: time.Now(), MinChange: minChange}
	if minChange == 0 {
		s.MinChange = anomaly.DefaultMinChange
	}
	s.Complete, err = x.complete(ctx, plan.Outline, s.Now)
	return s, err
}

// Anomalies finds the dips and spikes of a view's first measure.
func (x *Explorer) Anomalies(ctx context.Context, view explore.View) (*anomaly.Report, error) {
	s, err := x.search(ctx, view, 0)
	if err != nil {
		return nil, err
	}
	return s.Find(ctx)
}

// ExplainHours says how a view's first measure differed from the usual in some hours, and which values of its dimensions explain that.
func (x *Explorer) ExplainHours(ctx context.Context, view explore.View, hours explore.Span) (Explained, error) {
	view.Range = explore.Between(hours.From, hours.To)
	s, err := x.search(ctx, view, 0)
	if err != nil {
		return Explained{}, err
	}
	report, err := s.Find(ctx)
	if err != nil {
		return Explained{}, err
	}
	finding, judged := report.Whole()
	if !judged {
		return Explained{}, &Refusal{Invalid, report.Note}
	}
	return explain(ctx, s, finding)
}

// Explained is a finding with its causes.
type Explained struct {
	anomaly.Finding
	Text   string          `json:"text"`
	Causes []anomaly.Cause `json:"causes"`
}

// AnomalyList is a report in words.
type AnomalyList struct {
	Table    string          `json:"table"`
	Measure  explore.Measure `json:"measure"`
	Findings []Explained     `json:"findings"`
	// Complete is the time up to which the table's rows have arrived. Later hours are not judged.
	Complete time.Time `json:"complete"`
	Note     string    `json:"note,omitempty"`
}

// ListAnomalies explains each dip and spike of a view's first measure that is at least so large a share. Zero is the default.
func (x *Explorer) ListAnomalies(ctx context.Context, view explore.View, minChange float64) (*AnomalyList, error) {
	s, err := x.search(ctx, view, minChange)
	if err != nil {
		return nil, err
	}
	report, err := s.Find(ctx)
	if err != nil {
		return nil, err
	}
	list := &AnomalyList{Table: s.Plan.Table, Measure: report.Measure, Complete: report.Complete, Note: report.Note, Findings: make([]Explained, len(report.Findings))}
	for i, f := range report.Findings {
		if list.Findings[i], err = explain(ctx, s, f); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func explain(ctx context.Context, s anomaly.Search, f anomaly.Finding) (Explained, error) {
	e := Explained{Finding: f, Text: describeFinding(s.Plan, f), Causes: []anomaly.Cause{}}
	causes, err := s.Explain(ctx, f)
	if len(causes) > 0 {
		e.Causes, e.Text = causes, e.Text+"; "+causes[0].Text
	}
	return e, err
}

func describeFinding(p *explore.Plan, f anomaly.Finding) string {
	subject := []string{p.Measures[0].Label()}
	for _, filter := range p.Filters {
		subject = append(subject, filter.String())
	}
	return f.Describe(strings.Join(subject, ", "), p.Zone)
}
