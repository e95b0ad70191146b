package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"tarn/internal/app"
)

// tailedEvents is the most that one poll brings.
const tailedEvents = 50

func init() {
	handle("GET /pipeline/tail", app.AnyReader, showTail)
	handle("GET /pipeline/tail/events", app.AnyReader, showTailEvents)
}

// A tailView is the tail's form.
type tailView struct {
	Table, App, Event, Where string
	Rejects                  bool
}

func tailViewOf(v *visit) tailView {
	value := func(name string) string { return strings.TrimSpace(v.FormValue(name)) }
	return tailView{value("table"), value("app"), value("event"), value("where"), value("rejects") != ""}
}

// Source is where the page's script asks for the events.
func (t tailView) Source() string {
	rejects := ""
	if t.Rejects {
		rejects = "on"
	}
	return link("/pipeline/tail/events", "table", t.Table, "app", t.App, "event", t.Event, "where", t.Where, "rejects", rejects)
}

func (t tailView) filter() (app.Filter, error) {
	f := app.Filter{Table: t.Table, App: t.App, Rejects: t.Rejects}
	if t.Event != "" {
		f.Events = []string{t.Event}
	}
	if path, value, ok := strings.Cut(t.Where, "="); ok {
		f.Where = map[string]string{strings.TrimSpace(path): strings.TrimSpace(value)}
	} else if t.Where != "" {
		return f, invalid("write the condition as PATH=VALUE, such as properties.plan=pro")
	}
	return f, nil
}

func showTail(v *visit) error { return v.pipelinePage("tail", "Live events", tailViewOf(v)) }

// A tailedEvent is a live event with what its line shows.
type tailedEvent struct {
	app.LiveEvent
	Name, User, Brief, Text string
}

func describeEvent(e app.LiveEvent) tailedEvent {
	if e.Reason != "" {
		return tailedEvent{LiveEvent: e, Name: e.Reason, Brief: e.Raw, Text: e.Raw}
	}
	var known struct {
		Event, Type        string
		UserID             string `json:"user_id"`
		AnonymousID        string `json:"anonymous_id"`
		Properties, Traits json.RawMessage
	}
	_ = json.Unmarshal(e.Event, &known) // a table's row need not have these, nor as text
	var text bytes.Buffer
	// Indenting takes the square of the depth.
	if len(e.Event) > 10_000 || bytes.Count(e.Event, []byte("["))+bytes.Count(e.Event, []byte("{")) > 200 || json.Indent(&text, e.Event, "", "  ") != nil {
		text.Write(e.Event)
	}
	return tailedEvent{
		LiveEvent: e, Name: cmp.Or(known.Event, known.Type), User: cmp.Or(known.UserID, known.AnonymousID), Text: text.String(),
		Brief: cmp.Or(string(known.Properties), string(known.Traits), string(e.Event)),
	}
}

func showTailEvents(v *visit) error {
	filter, err := tailViewOf(v).filter()
	if err != nil {
		return err
	}
	glance, err := v.Node.Glance(v.Context(), v.Scope, filter, cmp.Or(v.FormValue("after"), app.FromNow), tailedEvents)
	if err != nil {
		return app.RefusalOf(err, app.Invalid)
	}
	events := make([]tailedEvent, len(glance.Events))
	for i, e := range glance.Events {
		events[i] = describeEvent(e)
	}
	v.w.Header().Set("Tarn-After", glance.Next.String())
	return v.fragment("pipeline_tail", "events", struct {
		Events  []tailedEvent
		Skipped bool
	}{events, glance.Skipped})
}
