package wrangle

import (
	"cmp"
	"slices"

	"tarn/internal/schema"
)

const (
	// ReceivedColumn is when a tracking event arrived. It is also the time of a live table whose rows have none.
	ReceivedColumn = "received_at"
	trackingApp    = "app_id"
)

// TrackingDef is the start of a table of tracking events.
func TrackingDef() *schema.Table {
	return seed(schema.Roles{Time: "timestamp", User: "person_id", App: trackingApp, Event: "event", ID: "id"}, nil,
		"id", "timestamp", ReceivedColumn, trackingApp, "type", "event", "user_id", "anonymous_id", "person_id")
}

// RowsDef is the start of a table of a client's own objects. Its roles are guessed from the first lines as a load's
// are, but nobody can be asked: of equally good columns it takes the first by name.
func RowsDef(lines []byte, scratchDir string) (*schema.Table, error) {
	w, err := New(Options{Workers: 1, ScratchDir: scratchDir})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	chunk := &Chunk{origin: &Origin{}, parse: (*Worker).parseLines, text: slices.Grow(lines, padding), line: 1}
	_ = w.ChooseTime(chunk, schema.Roles{User: NoColumn, App: NoColumn, Event: NoColumn}) // if it fails, the names decide
	var names []string
	spellings := map[string]string{}
	for _, s := range slices.Backward(w.registry.slots) {
		names, spellings[s.name] = append(names, s.name), s.spelling
	}
	best := func(role string) string {
		if found := Candidates(role, names); len(found) > 0 {
			return slices.Min(found)
		}
		return ""
	}
	roles := schema.Roles{Time: cmp.Or(w.time, best("time"), ReceivedColumn)}
	if roles.Time == schema.SourceColumn || roles.Time == schema.ExtraColumn {
		roles.Time = ReceivedColumn
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == roles.Time })
	roles.User, roles.App, roles.Event = best("user"), best("app"), best("event")
	return seed(roles, spellings, roles.Time, roles.User, roles.App, roles.Event), nil
}

// seed defines a table with the named columns, but for empty names.
func seed(roles schema.Roles, spellings map[string]string, names ...string) *schema.Table {
	def := &schema.Table{Roles: roles, Timezone: "UTC", Partition: schema.Daily, Sort: roles.Order()}
	for i, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		column := schema.Column{ID: extraColumn.ID + 1 + i, Name: name, Spelling: cmp.Or(spellings[name], name), Type: schema.Text}
		if name == roles.Time || name == ReceivedColumn {
			column.Type = schema.Timestamp
		}
		def.Columns = append(def.Columns, column)
	}
	return def
}
