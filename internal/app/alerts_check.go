package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tarn/internal/anomaly"
	"tarn/internal/explore"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/state"
)

const (
	// alertReach is how far back an alert looks. A server that was off for longer does not report what is long past.
	alertReach = 3 * day
	// calmFor is how long a series must be ordinary before its finding is resolved. One ordinary hour does not end a finding.
	calmFor = 2 * time.Hour
)

func (n *Node) alertDuty() jobs.Duty {
	return jobs.Duty{
		Name: "alert", Every: 10 * time.Second,
		Wanted: func(ctx context.Context, t *lake.Table, last jobs.Last, now time.Time) (bool, error) {
			if now.Sub(last.Done) < time.Minute {
				return false, nil
			}
			alerts, err := n.lake.DB().Alerts(ctx)
			return slices.ContainsFunc(alerts, func(a state.Alert) bool { return a.Table == t.Name }), err
		},
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
			return n.CheckAlerts(ctx, t.Name, n.settings.Alerts)
		},
	}
}

// CheckAlerts judges the hours that have become complete, for the alerts of one table or else of all. It posts to an
// alert's own webhook, or else to the usual one. A finding counts as sent only once that has answered.
func (a *App) CheckAlerts(ctx context.Context, table string, usual Endpoint) error {
	turn := a.lake.Turn("check-alerts")
	if err := turn.Take(ctx); err != nil {
		return err
	}
	defer turn.Release()
	alerts, failures := a.lake.DB().Alerts(ctx)
	for _, alert := range alerts {
		if table != "" && alert.Table != table {
			continue
		}
		c := &alertCheck{app: a, Alert: alert, endpoint: usual}
		if alert.Webhook != "" {
			c.endpoint = Endpoint{URL: alert.Webhook}
		}
		err := c.run(ctx)
		if c.Problem = ""; err != nil {
			c.Problem, failures = err.Error(), errors.Join(failures, fmt.Errorf("alert %s: %w", alert.Name, err))
		}
		if c.Checked != alert.Checked || c.Problem != alert.Problem {
			failures = errors.Join(failures, a.lake.DB().SetAlertProgress(ctx, c.Alert))
		}
	}
	return failures
}

type alertCheck struct {
	state.Alert
	app      *App
	endpoint Endpoint
	search   anomaly.Search
}

func (c *alertCheck) run(ctx context.Context) error {
	view, err := alertView(c.Alert.Alert)
	if err != nil {
		return err
	}
	if t, err := c.app.lake.Find(ctx, c.Table); err != nil || t == nil || len(t.Files) == 0 {
		return err
	}
	if c.search, err = c.app.Explorer(nil).search(ctx, view, c.MinChange); err != nil {
		return err
	}
	s := &c.search
	if waited := s.Now.Add(-c.Waits()); waited.Before(s.Complete) {
		s.Complete = waited
	}
	local := s.Complete.In(s.Plan.Zone).Truncate(time.Minute)
	through := local.Add(-time.Duration(local.Minute()) * time.Minute)
	if through.Unix() <= c.Checked {
		return nil
	}
	view.Range = explore.Between(through.Add(-alertReach), through)
	if s.Plan, err = s.Plan.Outline.Plan(view, s.Now); err != nil {
		return err
	}
	report, err := s.Find(ctx)
	if err != nil {
		return err
	}
	if c.Since == 0 {
		c.Since = through.Unix()
	}
	if err := c.tell(ctx, report.Findings, through); err != nil {
		return err
	}
	c.Checked = through.Unix()
	return nil
}

// tell sends the findings that are new, and the end of those that are over.
func (c *alertCheck) tell(ctx context.Context, findings []anomaly.Finding, through time.Time) error {
	sent, err := c.app.sentFindings(ctx, c.Name)
	if err != nil {
		return err
	}
	for _, f := range findings {
		if c.On != "" && f.Kind != c.On || f.To.Unix() < c.Since {
			continue
		}
		// As hours come in, a finding grows, so it is known by its overlap with one that was sent.
		if i := slices.IndexFunc(sent, func(s SentFinding) bool { return s.Kind == f.Kind && s.From.Before(f.To) && s.To.After(f.From) }); i >= 0 {
			if sent[i].Resolved && !f.Ongoing {
				continue
			}
			if sent[i].Finding = f; sent[i].Resolved {
				sent[i].Resolved = false
				err = c.send(ctx, sent[i])
			} else {
				err = c.app.recordSent(ctx, c.Name, sent[i])
			}
		} else {
			sent = append(sent, SentFinding{Finding: f, ID: fmt.Sprintf("%s-%s-%d", c.Name, f.Kind, f.From.Unix())})
			err = c.send(ctx, sent[len(sent)-1])
		}
		if err != nil {
			return err
		}
	}
	for _, s := range sent {
		if !s.Resolved && !s.To.Add(calmFor).After(through) {
			s.Resolved, s.Ongoing = true, false
			if err := c.send(ctx, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// anomalyAlert is the details of a message to a webhook.
type anomalyAlert struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Table   string   `json:"table"`
	Measure string   `json:"measure"`
	Filters []string `json:"filters,omitempty"`
	Explained
}

func (c *alertCheck) send(ctx context.Context, f SentFinding) error {
	e, err := explain(ctx, c.search, f.Finding)
	if err != nil {
		return err
	}
	text := c.Name + ": " + e.Text
	if f.Resolved {
		text = c.Name + " is back to normal. " + e.Text
	} else {
		slog.Warn("an alert has fired", "alert", c.Name, "kind", f.Kind, "from", f.From) // causes may name people, so no log has them
	}
	details := anomalyAlert{ID: f.ID, Name: c.Name, Table: c.Table, Measure: c.Measure, Filters: c.Filters, Explained: e}
	if err := c.endpoint.alert(ctx, "anomaly", !f.Resolved, text, "anomaly", details); err != nil {
		return fmt.Errorf("post to the webhook: %w", err)
	}
	return c.app.recordSent(ctx, c.Name, f)
}
