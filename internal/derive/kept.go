package derive

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// holdingsPrefix and a month's number name its holdings, as JSON.
const holdingsPrefix = "tarn.kept."

// holdings says which days of a month have kept sketches, by attribute: a bit for each day from the first.
type holdings map[string]uint32

// everyone stands in holdings for the sketches that have no attribute. Each kept day has those.
const everyone = ""

func holdingsProperty(month int32) string { return holdingsPrefix + strconv.Itoa(int(month)) }

// readHoldings gives those of each month of a kept table, which may be nil.
func readHoldings(table *lake.Table) (map[int32]holdings, error) {
	months := map[int32]holdings{}
	if table == nil {
		return months, nil
	}
	for _, f := range table.Files {
		var held holdings
		if err := json.Unmarshal([]byte(table.Properties[holdingsProperty(f.Partition)]), &held); err != nil {
			return nil, fmt.Errorf("the property %s of %s is damaged: %w", holdingsProperty(f.Partition), table.Name, err)
		}
		months[f.Partition] = held
	}
	return months, nil
}

// standInDef is the definition of a table that has only kept sketches.
var standInDef = &schema.Table{
	Columns: []schema.Column{
		{ID: 1, Name: "timestamp", Type: schema.Timestamp}, {ID: 2, Name: "user_id", Type: schema.Text},
		{ID: 3, Name: "app_id", Type: schema.Text}, {ID: 4, Name: "event_name", Type: schema.Text},
	},
	Roles: schema.Roles{Time: "timestamp", User: "user_id", App: "app_id", Event: "event_name"}, Partition: schema.Daily,
}

// ownColumnID is the first field id of columns that no source has.
const ownColumnID = 1 << 30

// withKept is a source, which may be nil, with what it takes to ask for the attributes of kept sketches.
func withKept(name string, source, keptTable *lake.Table, months map[int32]holdings) *lake.Table {
	if keptTable == nil {
		return source
	}
	var table lake.Table
	if source != nil {
		table = *source
		table.Def = source.Def.Clone()
	} else {
		table = lake.Table{Name: name, UUID: keptTable.UUID, Def: standInDef.Clone()}
		table.Def.Timezone = keptTable.Def.Timezone
	}
	attrs := holdings{}
	for _, held := range months {
		maps.Copy(attrs, held)
	}
	for i, attr := range slices.Sorted(maps.Keys(attrs)) {
		if attr != everyone && table.Def.Index(attr) < 0 {
			table.Def.Columns = append(table.Def.Columns, schema.Column{ID: ownColumnID + 1 + i, Name: attr, Type: schema.Text})
		}
	}
	return &table
}

// keptMonth is the kept sketches of a month. The zero value has none.
type keptMonth struct {
	held   holdings
	days   []foundDay
	files  []*lake.File
	merged []*lake.File // the same with the days merged, if that is up to date
	mark   uint64
}

// mergedTarget is the table of whole months that is derived from a kept table.
func mergedTarget(keptTable *lake.Table) Target {
	return Target{
		Name: strings.TrimSuffix(keptTable.Name, schema.KeptSketchesSuffix) + schema.MonthlyKeptSketchesSuffix,
		Def:  sketchesDef, Definition: jsonText(map[string]string{"source": keptTable.UUID}),
	}
}

func (s *Sketches) surveyKept(month int32, held holdings) keptMonth {
	k := keptMonth{held: held, files: s.states[kept].Partitions(month, month)}
	k.mark = lake.OriginOf(k.files...).Mark
	for day := firstDay(month); day < firstDay(month+1); day++ {
		if held[everyone]&dayBit(day, month) != 0 {
			k.days = append(k.days, foundDay{Span: s.recipe.days(day, day+1), number: day, month: month})
		}
	}
	if unread, _ := mergedTarget(s.states[kept]).lacks(s.states[keptMonthly], s.states[kept], month, k.files); len(unread) == 0 {
		k.merged = s.states[keptMonthly].Partitions(month, month)
	}
	return k
}

func dayBit(day, month int32) uint32 { return 1 << (day - firstDay(month)) }

// during gives the kept days that a span overlaps, and whether it holds only a part of one.
func (k *keptMonth) during(span Span) (days uint32, cut bool) {
	if len(k.days) > 0 && span.contains(Span{k.days[0].Start, k.days[len(k.days)-1].End}) {
		return k.held[everyone], false
	}
	for _, day := range k.days {
		if span.overlaps(day.Span) {
			days, cut = days|dayBit(day.number, day.month), cut || !span.contains(day.Span)
		}
	}
	return days, cut
}

// Rowless lists, in order, the stretches of days that overlap a span and have kept sketches. The rows of those sketches
// are gone or were never here, so on such days a scan or the sample misses users, even where the table has some rows.
// Only a Plan answers for them.
func (s *Sketches) Rowless(span Span) (stretches []Span) {
	for _, m := range s.overlapping(span) {
		for _, day := range m.kept.days {
			if last := len(stretches) - 1; !span.overlaps(day.Span) {
				continue
			} else if last >= 0 && stretches[last].End == day.Start {
				stretches[last].End = day.End
			} else {
				stretches = append(stretches, day.Span)
			}
		}
	}
	return stretches
}

// RowlessError says that a question needs the rows of days that have only sketches.
type RowlessError struct {
	Table       string
	First, Last string // days
}

func (e *RowlessError) Error() string {
	return fmt.Sprintf("from %s to %s the table %s has kept sketches without their rows; they answer only for whole days in its zone, "+
		"by app, event and one attribute that they hold", e.First, e.Last, e.Table)
}

// NeedRows is a *RowlessError if Rowless has anything for a span, and else nil. Call it before a scan or a sample
// answers for the whole span.
func (s *Sketches) NeedRows(span Span) error {
	stretches := s.Rowless(span)
	if len(stretches) == 0 {
		return nil
	}
	day := func(instant int64) string { return schema.Daily.Label(s.recipe.dayOf(instant)) }
	return &RowlessError{Table: s.Source.Name, First: day(stretches[0].Start), Last: day(stretches[len(stretches)-1].End - 1)}
}
