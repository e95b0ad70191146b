package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/app"
)

func configFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "tarn.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestSettingsReadTheEnvironment(t *testing.T) {
	path := configFile(t, `
archive: {retention: 7d} # ${UNSET}
query:
  concurrency: ${TURNS}
webhooks:
  crm:
    url: http://127.0.0.1:1/in
    headers: {Authorization: "Bearer ${SECRET}"}
    events: purchase
    where: {properties.seats: 3}
`)
	_, err := readServices(path)
	require.NoError(t, err, "other commands need no secrets")
	some, err := readSettings(path, "archive")
	require.NoError(t, err)
	require.Equal(t, app.Duration(7*24*time.Hour), some.Archive.Retention)
	require.Empty(t, some.Webhooks)
	t.Setenv("TURNS", "2")
	t.Setenv("SECRET", `a: "b" # c`)
	settings, err := readSettings(path)
	require.NoError(t, err)

	want := app.DefaultSettings()
	want.Archive.Retention, want.Query.Concurrency = app.Duration(7*24*time.Hour), 2
	want.Webhooks = map[string]app.Webhook{"crm": {
		Endpoint: app.Endpoint{URL: "http://127.0.0.1:1/in", Headers: map[string]string{"Authorization": `Bearer a: "b" # c`}},
		Filter:   app.Filter{Events: []string{"purchase"}, Where: map[string]string{"properties.seats": "3"}},
	}}
	require.Equal(t, want, settings)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"store: s3://b":                     `:1: unknown setting "store"`,
		"\nquery: {timout: 1s}":             `:2: unknown setting "timout": did you mean "timeout"?`,
		"webhooks: {a: {event: x}}":         `did you mean "events"?`,
		`webhooks: {a: {"": true}}`:         `unknown setting ""`,
		"listen: a\nlisten: b":              `:2: "listen" is set twice`,
		"listen: ${TARN_TEST_UNSET}":        "${TARN_TEST_UNSET} is not set",
		"listen: [a]":                       "expected one value",
		"query: 3":                          "expected names",
		"query: {concurrency: many}":        "type int",
		"query: {concurrency: 0}":           "at least 1",
		"query: {memory: lots}":             "not a size",
		"archive: {retention: 0d}":          "not a duration",
		"tls: {cert: a.pem}":                "both cert and key",
		"webhooks: {a: {url: ftp://x}}":     "webhooks.a.url must be",
		"webhooks: {../a: {url: http://x}}": "cannot name a webhook",
	} {
		_, err := readSettings(configFile(t, text))
		require.ErrorContains(t, err, want, text)
	}
}
