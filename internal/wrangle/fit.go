package wrangle

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// Tarn's own columns have fixed ids. Every file can then hold _extra, while a table shows it only once it is used.
var (
	sourceColumn = schema.Column{ID: 1, Name: schema.SourceColumn, Type: schema.Text}
	extraColumn  = schema.Column{ID: schema.ExtraColumnID, Name: schema.ExtraColumn, Type: schema.JSON}
)

// Target is the table that rows are fitted to.
type Target struct {
	// Def is the table as it is, or nil for a new one.
	Def *schema.Table
	// LastID is the highest field id that the table has used.
	LastID int
	// Roles are the choices for a new table: a column, NoColumn, or empty to guess. The time is the one in use.
	Roles    schema.Roles
	Timezone string
	// Exact reports whether a double holds every stored value of a long column.
	Exact func(schema.Column) bool
	// Retype infers the types anew, since the load replaces every stored row.
	Retype bool
}

// Layout says which column each of a load's fields goes to, and as what.
type Layout struct {
	// Def is the table with the load's columns. Its last two are _extra and _source.
	Def *schema.Table
	// Notes tell the user what was decided.
	Notes []string
	// Judge applies the table's rules to each batch, if it has any.
	Judge func(*columnar.Batch) (Verdict, error)
	// Identify applies only those that derive whose a row is. It is set if the screen needs them.
	Identify func(*columnar.Batch) (Verdict, error)
	// withheld, if set, hears the line of each row that is suppressed by them.
	withheld func(line int64)

	wrangler *Wrangler
	columns  [maxSlots]int16        // by slot; -1 leads to _extra
	readings []columnReading        // by column
	decimals map[fileColumn]Decimal // where it is not the point
	omitted  []bool                 // by origin
}

// Omit leaves an origin's rows out of what is converted.
func (l *Layout) Omit(o *Origin) { l.omitted[o.number] = true }

// columnReading is what a column's values looked like, and so how its CSV fields are read.
type columnReading struct {
	seen    class
	example string
	plain   class // of its written numbers, once their marks are settled
	commas  bool  // some file has decimal commas in it
}

// Fit chooses columns and types, after Finish. It may be called again if the table has changed meanwhile.
func (w *Wrangler) Fit(target Target) (*Layout, error) {
	l := &Layout{wrangler: w, Def: &schema.Table{Timezone: target.Timezone, Partition: w.grain, Declared: w.options.Declared}, omitted: make([]bool, len(w.origins))}
	if target.Def != nil {
		l.Def = target.Def.Clone()
		l.Def.Columns = slices.DeleteFunc(l.Def.Columns, func(c schema.Column) bool { return c.ID <= extraColumn.ID })
	}
	l.placeSlots()
	if target.Def == nil {
		target.Roles.Time = w.time
		err := l.declare()
		if err != nil {
			return nil, err
		}
		if l.Def.Roles, err = chooseRoles(l.Def, target.Roles); err != nil {
			return nil, err
		}
		l.Def.Sort = l.Def.Roles.Order()
	}
	if err := l.chooseTypes(target); err != nil {
		return nil, err
	}
	l.Def.SettleIndex()
	l.settleLayout()
	l.Def.Columns = append(l.Def.Columns, extraColumn, sourceColumn)
	return l, nil
}

func (l *Layout) settleLayout() {
	l.Def.SettleLayout()
	for _, f := range l.Def.Declared.Partition {
		if f.Column != "" && !l.Def.PartitionedBy(f.Column) {
			l.Notes = append(l.Notes, fmt.Sprintf("the files are not split by %s, since that column has no values yet, or none of a type that can split them", f))
		}
	}
}

// placeSlots gives each field its column, and adds the columns that are missing. Spellings of one name share a column
// unless a record has had two of them; then each but the first has its own, under a name that only its spelling decides.
func (l *Layout) placeSlots() {
	slots, def := l.wrangler.registry.slots, l.Def
	bySpelling, byName := map[string]int{}, map[string]int{}
	for i, c := range def.Columns {
		bySpelling[c.Spelling], byName[c.Name] = i, i
	}
	delete(bySpelling, "")
	owners, shared, parents := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, s := range slots {
		if s.seen == 0 {
			continue
		}
		if owner, ok := owners[s.name]; !ok || precedes(s.spelling, owner, s.name, "\x00") {
			owners[s.name] = s.spelling
		}
		shared[s.name] = shared[s.name] || s.shared
		for i, c := range s.spelling {
			if c == '.' {
				parents[s.spelling[:i]] = true
			}
		}
	}
	for i, c := range def.Columns {
		if c.Spelling == "" && !def.Declared.Fills(c.Name) { // it was declared before it had values
			def.Columns[i].Spelling = owners[c.Name]
		}
		owners[c.Name] = def.Columns[i].Spelling
	}
	l.readings = make([]columnReading, len(def.Columns))
	for number, s := range slots {
		l.columns[number] = -1
		if s.seen == 0 || s.seen == isNull && parents[s.spelling] { // an object that is sometimes null
			continue
		}
		if def.Declared.Fills(s.name) {
			continue
		}
		name, spelling := s.name, owners[s.name]
		// Cells of the time's name are there only if the row had another for its time.
		apart := shared[name] && s.spelling != spelling || name == l.wrangler.time && s.seen != isNull
		if apart || name == schema.SourceColumn || name == schema.ExtraColumn {
			name, spelling = fmt.Sprintf("%s_%04x", name, uint16(xxh3.HashString(s.spelling))), s.spelling
		}
		if _, ok := byName[l.wrangler.time]; !ok && s.name == l.wrangler.time {
			byName[s.name] = l.add(schema.Column{Name: s.name, Spelling: owners[s.name]})
		}
		i, ok := bySpelling[s.spelling]
		if !ok || name != s.name && def.Columns[i].Name == s.name {
			if i, ok = byName[name]; !ok && len(def.Columns)+2 >= schema.MaxColumns {
				continue
			} else if !ok {
				i = l.add(schema.Column{Name: name, Spelling: spelling})
				byName[name] = i
			}
		}
		l.columns[number] = int16(i)
		l.readings[i].seen |= s.seen
		if s.example != "" {
			l.readings[i].example = s.example
		}
	}
}

func (l *Layout) add(column schema.Column) int {
	l.Def.Columns, l.readings = append(l.Def.Columns, column), append(l.readings, columnReading{})
	return len(l.Def.Columns) - 1
}

func (l *Layout) chooseTypes(target Target) error {
	roles, nextID := l.Def.Roles, max(target.LastID, extraColumn.ID)+1
	hasRole := func(name string) bool {
		return name == roles.User || name == roles.App || name == roles.Event || slices.Contains(roles.IDs(), name)
	}
	stored := slices.Clone(l.Def.Columns)
	for i, r := range l.readings {
		if c := &l.Def.Columns[i]; target.Retype {
			if c.Misfits = 0; r.seen&^isNull != 0 {
				c.Type = schema.Unknown
			}
		}
	}
	err := l.settleDecimals(func(i int) bool {
		c := l.Def.Columns[i]
		return c.Type == schema.Long || c.Type == schema.Double ||
			c.Type == schema.Unknown && !hasRole(c.Name) && l.readings[i].seen&^(numbers|isNull|isMissing) == 0
	})
	if err != nil {
		return err
	}
	for i := range l.Def.Columns {
		c, r := &l.Def.Columns[i], &l.readings[i]
		old := c.Type
		switch {
		case c.Name == roles.Time:
			c.Type = schema.Timestamp
		case hasRole(c.Name):
			if c.Type = schema.Text; old == schema.Text && r.seen == 0 && c.Name == roles.User && !l.Def.Declared.Derives(c.Name) && l.wrangler.hasRows() {
				l.Notes = append(l.Notes, "no row has the table's user column, "+c.Name+", so audiences will not count them")
			}
		case old == schema.Long || old == schema.Double || old == schema.Unknown:
			seen := r.seen&^writtenNumbers | r.plain
			if old == schema.Unknown {
				if c.Type = infer(seen); c.Type == schema.Double && versionName.MatchString(c.Name) {
					c.Type = schema.Text
				}
			} else if old == schema.Long && l.mayWiden(c.Name) && seen&isFraction != 0 && seen&isLarge == 0 && target.Exact(*c) {
				c.Type = schema.Double
			}
			l.explain(*c, old, *r)
		}
		if c.ID == 0 || c.Type != stored[i].Type {
			c.ID, nextID = nextID, nextID+1
		}
	}
	return nil
}

func (l *Layout) mayWiden(column string) bool {
	return l.Def.Declared.TypeOf(column) == schema.Unknown && !l.Def.PartitionedBy(column)
}

// versionName marks the columns in which 14.10 is not 14.1.
var versionName = regexp.MustCompile(`(^|_)(app|os|sdk|event|api)?(version|osv|ver|release)($|_)`)

// infer is the narrowest type that holds every value as it was written.
func infer(seen class) schema.Type {
	only := func(allowed class) bool { return seen&^(allowed|isNull|isMissing) == 0 }
	switch {
	case seen&^isNull == 0:
		return schema.Unknown
	case seen&isList != 0:
		return schema.JSON
	case only(0):
		return schema.Text
	case only(isBool):
		return schema.Bool
	case only(isInteger | isLarge):
		return schema.Long
	case only(isInteger | isWhole | isFraction):
		return schema.Double
	case only(isDate):
		return schema.Date
	case only(isDate | isTime):
		return schema.Timestamp
	}
	return schema.Text
}

func (l *Layout) explain(c schema.Column, old schema.Type, r columnReading) {
	note := func(format string, args ...any) { l.Notes = append(l.Notes, c.Name+fmt.Sprintf(format, args...)) }
	switch {
	case old == schema.Long && c.Type == schema.Double:
		note(" is widened from long to double, in the old rows too")
	case c.Type == schema.Text && r.seen&(isInteger|isWhole|isFraction|isCommaDecimal) != 0 && r.example != "":
		note(" is text, since beside numbers it has values such as %q", r.example)
	case c.Type == schema.Text && r.seen&isLarge != 0 && r.seen&isText == 0:
		note(" is text, since a double would lose digits of its large integers")
	case c.Type != schema.Text && r.commas:
		note(" is read with decimal commas: 1.234,5 is 1234.5")
	}
}

// RejectsDef is the definition of every TABLE_rejects.
func RejectsDef() *schema.Table {
	return &schema.Table{Columns: []schema.Column{
		{ID: 3, Name: "reason", Type: schema.Text}, {ID: 4, Name: "source", Type: schema.Text},
		{ID: 5, Name: "line", Type: schema.Long}, {ID: 6, Name: "raw", Type: schema.Text},
		{ID: 7, Name: "context", Type: schema.JSON}, sourceColumn,
	}}
}

// RejectsLayout converts the RejectedPieces.
func (w *Wrangler) RejectsLayout() *Layout {
	l := &Layout{wrangler: w, Def: RejectsDef(), omitted: make([]bool, len(w.origins))}
	l.readings = make([]columnReading, len(l.Def.Columns))
	for i, slot := range []int{reasonSlot, placeSlot, lineSlot, rawSlot, contextSlot, sourceSlot} {
		l.columns[slot] = int16(i)
	}
	return l
}
