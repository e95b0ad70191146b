package schema

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// Alert watches one measure of a table for dips and spikes. Its measure and filters are in the text of package explore.
type Alert struct {
	Name    string   `json:"name"`
	Table   string   `json:"table"`
	Measure string   `json:"measure"`
	Filters []string `json:"filters,omitempty"`
	// By are the dimensions that may explain a finding. The default is the table's likeliest.
	By []string `json:"by,omitempty"`
	// On is dip, spike, or empty for both.
	On        string  `json:"on,omitempty"`
	MinChange float64 `json:"min_change,omitempty"`
	// Wait is how long an hour's late rows are waited for.
	Wait string `json:"wait,omitempty"`
	// Webhook is a secret, so it is stored apart from the rest and never shown.
	Webhook string `json:"-"`
}

// Waits is Wait as a length of time.
func (a Alert) Waits() time.Duration {
	wait, _ := ParseLength(a.Wait) // none is zero
	return wait
}

// AlertEntry is one alert in a definitions file.
type AlertEntry struct {
	Alert
	Line int
}

func (d *Definitions) readAlert(key, body *yaml.Node) error {
	name, err := TableName(key.Value)
	if err != nil {
		return fmt.Errorf("an alert is named as a table is, and %w", err)
	}
	if slices.ContainsFunc(d.Alerts, func(e AlertEntry) bool { return e.Name == name }) {
		return fmt.Errorf("the alert %s is defined twice", name)
	}
	e := AlertEntry{Alert{Name: name, Measure: "count"}, key.Line}
	err = readKeys(body, map[string]nodeReader{
		"table": textInto(&e.Table, TableName), "measure": textInto(&e.Measure), "filter": listInto(&e.Filters), "by": listInto(&e.By),
		"on": textInto(&e.On, isKind), "wait": textInto(&e.Wait, isLength), "webhook": textInto(&e.Webhook, isWebhook),
		"min_change": textInto(new(string), func(share string) (string, error) {
			return share, (*Percentage)(&e.MinChange).UnmarshalText([]byte(share))
		}),
	})
	if err == nil && e.Table == "" {
		err = fmt.Errorf("the alert %s needs a table", name)
	}
	d.Alerts = append(d.Alerts, e)
	return err
}

func isKind(kind string) (string, error) {
	if kind != "dip" && kind != "spike" {
		return "", fmt.Errorf("an alert is on dip or on spike, and not on %q; leave it out for both", kind)
	}
	return kind, nil
}

func isWebhook(address string) (string, error) {
	if !IsWebURL(address) {
		return "", errors.New("the webhook must be an http or https URL")
	}
	return address, nil
}

// IsWebURL reports whether something can be posted to an address.
func IsWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
