package web

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/app"
	"tarn/internal/state"
)

func init() {
	handle("GET /pipeline/keys", app.Admin, func(v *visit) error { return showKeys(v, nil) })
	handle("POST /pipeline/keys", app.Admin, createKey)
	handle("POST /pipeline/keys/revoke", app.Admin, revokeKey)
}

type keysPage struct {
	Keys []state.Key
	// Own is the visitor's key, and Made one whose token is shown this once.
	Own  string
	Made *state.Key
	// Chosen is the write key of the snippets.
	Chosen   state.Key
	Snippets []snippet
	Snippet  snippet
}

type snippet struct{ Name, Title, Advice, Text string }

func snippetsFor(key state.Key, origin string) []snippet {
	all := []snippet{
		{"website", "Website", "Paste this into the head of each page. It records page views, and tarn.track(event, properties) records the rest.", fmt.Sprintf(`<script>
  window.tarn = {queue: []};
  for (const method of ["track", "page", "identify", "alias", "reset", "optOut"])
    tarn[method] = (...args) => { tarn.queue.push([method, args, Date.now()]); };
  tarn.page();
</script>
<script async src="%s/tarn.js" data-key="%s"></script>`, origin, key.Token)},
		{"node", "Node", "Segment's libraries work as they are: give them this server as their host.", fmt.Sprintf(`import { Analytics } from "@segment/analytics-node";

const analytics = new Analytics({ writeKey: "%s", host: "%s" });
analytics.track({ userId: "ann", event: "purchase", properties: { revenue: 20 } });
await analytics.closeAndFlush();`, key.Token, origin)},
		{"curl", "curl", "This sends one event.", fmt.Sprintf(`curl -u %s: %s/v1/track \
  -d '{"event":"purchase","userId":"ann","properties":{"revenue":20}}'`, key.Token, origin)},
	}
	if key.Table != "" {
		all = append(all, snippet{"rows", "Rows", "This sends rows of any shape, as an object, an array or JSON Lines.",
			fmt.Sprintf(`curl -u %s: %s/v1/tables/%s --data-binary @rows.jsonl`, key.Token, origin, key.Table)})
	}
	return all
}

// origin is this server as the visitor reaches it.
func (v *visit) origin() string {
	if v.secure() {
		return "https://" + v.Host
	}
	return "http://" + v.Host
}

func showKeys(v *visit, made *state.Key) error {
	keys, err := v.Node.Keys(v.Context())
	if err != nil {
		return err
	}
	p := keysPage{Own: v.Key.ID, Made: made}
	// The snippets are for the key that is asked for, or else the newest that tracks events.
	rank := func(key state.Key) int {
		switch {
		case key.ID == "":
			return 0
		case key.ID == v.FormValue("id"):
			return 3
		case key.Table == "":
			return 2
		}
		return 1
	}
	var revoked []state.Key
	for _, key := range slices.Backward(keys) {
		if !key.Revoked.IsZero() {
			revoked = append(revoked, key)
			continue
		}
		if p.Keys = append(p.Keys, key); key.Role == state.WriteRole && rank(key) > rank(p.Chosen) {
			p.Chosen = key
		}
	}
	if p.Keys = append(p.Keys, revoked...); p.Chosen.ID != "" {
		p.Snippets = snippetsFor(p.Chosen, v.origin())
		p.Snippet = p.Snippets[max(0, slices.IndexFunc(p.Snippets, func(s snippet) bool { return s.Name == v.FormValue("snippet") }))]
	}
	return v.pipelinePage("keys", "Keys", p)
}

func createKey(v *visit) error {
	value := func(name string) string { return strings.TrimSpace(v.PostFormValue(name)) }
	key, err := v.Node.CreateKey(v.Context(), state.Key{Role: state.Role(value("role")), App: value("app"), Table: value("table")})
	switch {
	case err != nil:
		return app.RefusalOf(err, app.Invalid)
	case key.Role == state.WriteRole:
		return v.redirect(link("/pipeline/keys", "id", key.ID), "The key is made.")
	}
	return showKeys(v, &key) // no address leads to it again
}

func revokeKey(v *visit) error {
	if err := v.Node.RevokeKey(v.Context(), v.PostFormValue("id")); err != nil {
		return app.RefusalOf(err, app.Invalid)
	}
	return v.redirect("/pipeline/keys", "The key is revoked.")
}
