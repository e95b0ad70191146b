package derive

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"tarn/internal/schema"
)

// The two sketch tables.
const (
	daily = iota
	monthly
	sketchTables
)

var sketchSuffixes = companionSuffixes[:sketchTables]

// The columns of both.
const (
	dateColumn = iota
	appColumn
	eventColumn
	attrColumn
	valueColumn
	sketchColumn
)

var sketchesDef = &schema.Table{
	Columns: []schema.Column{
		{ID: 1, Name: "date", Type: schema.Date, Required: true},
		{ID: 2, Name: "app_id", Type: schema.Text},
		{ID: 3, Name: "event_name", Type: schema.Text},
		{ID: 4, Name: "attr_key", Type: schema.Text},
		{ID: 5, Name: "attr_value", Type: schema.Text},
		{ID: 6, Name: "sketch", Type: schema.Binary, Required: true},
	},
	Roles:     schema.Roles{Time: "date"},
	Partition: schema.Monthly,
	Sort:      []string{"app_id", "event_name", "attr_key", "attr_value", "date"},
}

// label is text or null, in a form that sorts as the files do: null is empty, and text has one byte before it.
type label string

const (
	null label = ""
	// labelBytes is a guess at the memory that one takes.
	labelBytes = 48
)

func labelOf[T string | []byte](text T) label { return label("=" + string(text)) }

func (l label) text() string { return string(l[1:]) }

// key names one sketch. That of all users of an app's event has no attribute and no value.
type key struct {
	app, event, attr, value label
	day                     int32
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.app, other.app), cmp.Compare(k.event, other.event),
		cmp.Compare(k.attr, other.attr), cmp.Compare(k.value, other.value), cmp.Compare(k.day, other.day))
}

// recipe is how a source's rows become sketches. A column that the source lacks is the zero Column.
type recipe struct {
	calendar
	time, user, app, event schema.Column
	indexed                []schema.Column // by name
}

func newRecipe(def *schema.Table) (recipe, error) {
	column := func(name string) schema.Column {
		if i := def.Index(name); i >= 0 {
			return def.Columns[i]
		}
		return schema.Column{}
	}
	zone, err := schema.Zone(def.Timezone)
	if err != nil {
		return recipe{}, err
	}
	r := recipe{calendar: calendar{grain: def.Partition, zone: zone}, user: column(def.Roles.User), app: column(def.Roles.App), event: column(def.Roles.Event)}
	if !r.timeless() {
		r.time = column(def.Roles.Time)
	}
	for _, c := range []schema.Column{r.user, r.app, r.event} {
		if c.Type.Fixed() {
			return recipe{}, fmt.Errorf("the column %s must be text to have its role", c)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(def.Indexed))) {
		if c := column(name); c.Name != "" && (c.Type == schema.Text || c.Type == schema.Bool || c.Type == schema.Unknown) {
			r.indexed = append(r.indexed, c)
		}
	}
	return r, nil
}

// columns are those that the recipe reads, each once.
func (r recipe) columns() (columns []schema.Column) {
	for _, c := range append([]schema.Column{r.time, r.user, r.app, r.event}, r.indexed...) {
		if c.Name != "" && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// definition names columns by field id, since a column that changes its type gets a new one.
func (r recipe) definition(sourceUUID string) string {
	return jsonText(map[string]any{
		"source": sourceUUID, "partition": r.grain, "timezone": r.zone.String(),
		"time": r.time.ID, "user": r.user.ID, "app": r.app.ID, "event": r.event.ID,
	})
}

// variant is the indexed columns. They are no part of the definition, so that the sketches stay in use while one is added.
func (r recipe) variant() string {
	indexed := map[string]int{}
	for _, c := range r.indexed {
		indexed[c.Name] = c.ID
	}
	return jsonText(indexed)
}

// jsonText is for strings and numbers, which cannot fail.
func jsonText(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (r recipe) targets(table, sourceUUID string) (targets [sketchTables]Target) {
	definition, variant := r.definition(sourceUUID), r.variant()
	for i, suffix := range sketchSuffixes {
		targets[i] = Target{Name: table + suffix, Def: sketchesDef, Definition: definition, Variant: variant}
	}
	return targets
}
