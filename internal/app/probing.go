package app

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"

	"tarn/internal/collect"
	"tarn/internal/probe"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// probeKeys adds the probe's key, which lives only in this process, to the stored ones.
type probeKeys struct {
	collect.Keys
	token []byte
	key   *state.Key
}

func withProbeKey(keys collect.Keys) probeKeys {
	return probeKeys{keys, []byte(rand.Text()), &state.Key{Role: state.WriteRole, Table: schema.ProbeTable}}
}

func (k probeKeys) Find(token []byte) (*state.Key, error) {
	if subtle.ConstantTimeCompare(token, k.token) == 1 {
		return k.key, nil
	}
	return k.Keys.Find(token)
}

// Probe checks the pipeline through the node's own front door, at url, until ctx ends. It needs the collect role.
func (n *Node) Probe(ctx context.Context, url string) {
	// The certificate names the public host, and this is the process's own socket.
	own := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	door := Endpoint{URL: url + "/v1/batch", Headers: map[string]string{"Authorization": "Bearer " + string(n.probeToken)}}
	var inArchive probe.Lookup
	if n.SpeaksForLake() {
		start, _ := n.TailPosition(ctx, FromNow) // without it, the first look reads the whole hour
		inArchive = probe.InArchive(n.archive(), slices.Collect(maps.Values(start))...)
	}
	p := probe.New(probe.Pipeline{
		Send: func(ctx context.Context, ids []string) error {
			var batch []map[string]string
			for _, id := range ids {
				batch = append(batch, map[string]string{"type": "track", "event": "probe", "messageId": id})
			}
			return door.post(ctx, own, map[string]any{"batch": batch})
		},
		Archive: inArchive,
		Lake:    probe.InLake(n.lake, n.engine),
		Alert:   n.alert,
	})
	n.probe.Store(p)
	p.Run(ctx)
}

func (n *Node) alert(ctx context.Context, r probe.Report) error {
	text := "Tarn: events are no longer missing."
	if r.Alert {
		text = "Tarn: events are missing. Run tarn status."
	}
	return n.settings.Alerts.alert(ctx, "events_missing", r.Alert, text, "probe", r)
}
