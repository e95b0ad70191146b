package schema

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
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
	text := func(take func(string) error) nodeReader {
		return func(n *yaml.Node) error {
			value, err := readText(n)
			if err != nil {
				return err
			}
			return take(value)
		}
	}
	list := func(values *[]string) nodeReader {
		return func(n *yaml.Node) error {
			return readList(n, func(value string, _ int) error {
				*values = append(*values, value)
				return nil
			})
		}
	}
	err = readKeys(body, map[string]nodeReader{
		"table":      text(func(table string) (err error) { e.Table, err = TableName(table); return err }),
		"measure":    text(func(measure string) error { e.Measure = measure; return nil }),
		"filter":     list(&e.Filters),
		"by":         list(&e.By),
		"on":         text(e.setKind),
		"min_change": text(func(share string) error { return (*Percentage)(&e.MinChange).UnmarshalText([]byte(share)) }),
		"wait":       text(func(wait string) (err error) { e.Wait = wait; _, err = ParseLength(wait); return err }),
		"webhook":    text(e.setWebhook),
	})
	if err == nil && e.Table == "" {
		err = fmt.Errorf("the alert %s needs a table", name)
	}
	d.Alerts = append(d.Alerts, e)
	return err
}

func (a *Alert) setKind(kind string) error {
	if a.On = kind; kind != "dip" && kind != "spike" {
		return fmt.Errorf("an alert is on dip or on spike, and not on %q; leave it out for both", kind)
	}
	return nil
}

func (a *Alert) setWebhook(address string) error {
	if a.Webhook = address; !IsWebURL(address) {
		return errors.New("the webhook must be an http or https URL")
	}
	return nil
}

// IsWebURL reports whether something can be posted to an address.
func IsWebURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// Percentage is a positive share that is written as 20%.
type Percentage float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Percentage) UnmarshalText(text []byte) error {
	number, marked := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !marked || err != nil || !(value > 0 && value < 1e6) {
		return fmt.Errorf("%q is not a percentage such as 20%%", text)
	}
	*p = Percentage(value / 100)
	return nil
}
