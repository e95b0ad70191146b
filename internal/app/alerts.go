package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"tarn/internal/anomaly"
	"tarn/internal/explore"
	"tarn/internal/ingest"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// AlertChange is what an apply does to one alert: add, change or keep.
type AlertChange struct {
	schema.Alert
	Action string `json:"action"`
	// sameSeries keeps what the alert has sent, so that a new webhook or threshold repeats nothing.
	sameSeries bool
}

// AlertStatus is an alert with its latest findings, newest first.
type AlertStatus struct {
	schema.Alert
	// View opens the alert's series.
	View explore.View `json:"view"`
	// OwnWebhook is set if the definition names one. Its URL is not shown.
	OwnWebhook bool `json:"own_webhook"`
	// Checked is the end of the last hour that was judged.
	Checked time.Time     `json:"checked,omitzero"`
	Problem string        `json:"problem,omitempty"`
	Sent    []SentFinding `json:"sent"`
}

// SentFinding is a finding as its alert last saw it. Its causes are not kept, since their values may name people.
type SentFinding struct {
	anomaly.Finding
	ID       string `json:"id"`
	Resolved bool   `json:"resolved"`
}

// Firing reports whether a finding that was sent has yet to end.
func (s AlertStatus) Firing() bool {
	return slices.ContainsFunc(s.Sent, func(f SentFinding) bool { return !f.Resolved })
}

func alertView(a schema.Alert) (explore.View, error) {
	return explore.ParseView(map[string][]string{"table": {a.Table}, "measure": {a.Measure}, "filter": a.Filters, "by": a.By})
}

func (a *App) planAlerts(ctx context.Context, entries []schema.AlertEntry, tables *ingest.Applier) (changes []AlertChange, notes []string, err error) {
	stored, err := a.lake.DB().Alerts(ctx)
	if err != nil {
		return nil, nil, err
	}
	changes = []AlertChange{}
	for _, e := range entries {
		note, err := checkAlert(ctx, e.Alert, tables)
		if err != nil {
			return nil, nil, &schema.LineError{Line: e.Line, Err: fmt.Errorf("alert %s: %w", e.Name, err)}
		} else if note != "" {
			notes = append(notes, note)
		}
		change := AlertChange{Alert: e.Alert, Action: "add"}
		if i := slices.IndexFunc(stored, func(s state.Alert) bool { return s.Name == e.Name }); i >= 0 {
			old := stored[i].Alert
			change.Action, change.sameSeries = "change", old.Table == e.Table && old.Measure == e.Measure && slices.Equal(old.Filters, e.Filters)
			if reflect.DeepEqual(old, e.Alert) {
				change.Action = "keep"
			}
		}
		changes = append(changes, change)
	}
	return changes, notes, nil
}

// checkAlert holds an alert against its table, as that will be after the apply.
func checkAlert(ctx context.Context, alert schema.Alert, tables *ingest.Applier) (note string, err error) {
	view, err := alertView(alert)
	if err != nil {
		return "", err
	}
	t, err := tables.Planned(ctx, alert.Table)
	if err != nil {
		return "", err
	} else if t == nil || len(t.Files) == 0 {
		return fmt.Sprintf("the alert %s waits for the first rows of %s, so its columns are not checked yet", alert.Name, alert.Table), nil
	} else if err := explore.Explorable(t); err != nil {
		return "", err
	}
	_, err = (&explore.Outline{Table: t.Name, Def: t.Def}).Plan(view, time.Now())
	return "", err
}

func (a *App) storeAlerts(ctx context.Context, changes []AlertChange) error {
	for _, c := range changes {
		if err := a.lake.DB().SaveAlert(ctx, c.Alert, c.sameSeries); err != nil {
			return err
		}
	}
	return nil
}

// Alerts lists the alerts by name.
func (a *App) Alerts(ctx context.Context) ([]AlertStatus, error) {
	stored, err := a.lake.DB().Alerts(ctx)
	all := make([]AlertStatus, len(stored))
	for i, s := range stored {
		view, viewErr := alertView(s.Alert)
		sent, sentErr := a.sentFindings(ctx, s.Name)
		all[i], err = AlertStatus{Alert: s.Alert, View: view, OwnWebhook: s.Webhook != "", Problem: s.Problem, Sent: sent}, cmp.Or(err, viewErr, sentErr)
		if all[i].Webhook = ""; s.Checked != 0 {
			all[i].Checked = time.Unix(s.Checked, 0).UTC()
		}
	}
	return all, err
}

// Alert is the one of that name.
func (a *App) Alert(ctx context.Context, name string) (AlertStatus, error) {
	all, err := a.Alerts(ctx)
	var names []string
	for _, alert := range all {
		if alert.Name == name {
			return alert, err
		}
		names = append(names, alert.Name)
	}
	return AlertStatus{}, cmp.Or[error](err, &Refusal{Unknown, schema.NotFound("alert", name, names).Error()})
}

// RemoveAlert forgets an alert, and what it has sent.
func (a *App) RemoveAlert(ctx context.Context, name string) error {
	if _, err := a.Alert(ctx, name); err != nil {
		return err
	}
	return a.lake.DB().DeleteAlert(ctx, name)
}

func (a *App) sentFindings(ctx context.Context, alert string) ([]SentFinding, error) {
	stored, err := a.lake.DB().Alerted(ctx, alert)
	sent := make([]SentFinding, len(stored))
	for i, s := range stored {
		sent[i].ID, sent[i].Resolved = s.ID, s.Resolved
		err = cmp.Or(err, json.Unmarshal(s.Finding, &sent[i].Finding))
	}
	return sent, err
}

func (a *App) recordSent(ctx context.Context, alert string, f SentFinding) error {
	finding, err := json.Marshal(f.Finding)
	if err != nil {
		return err
	}
	return a.lake.DB().SetAlerted(ctx, alert, state.Alerted{ID: f.ID, Began: f.From.Unix(), Finding: finding, Resolved: f.Resolved})
}
