// Package layout chooses and tries out how tables are split and sorted, drops their old days, and keeps results as tables.
package layout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// Result says which table the rows of a query are for.
type Result struct {
	Table string
	// Stored is the table as it is, or nil for a new one.
	Stored *lake.Table
	// Roles, Timezone, Partition and Sort are for a new table. An empty role is guessed, and nil is the default layout.
	Roles           schema.Roles
	Timezone        string
	Partition, Sort []string
	// Force takes a partitioning that makes tiny files.
	Force bool
	// Source is the rows' _source, unless the query gives one.
	Source string
	// Constants are columns that every row gets, unless the query has one of that name.
	Constants []Constant
}

// Constant is a column, and an SQL expression for its value.
type Constant struct{ Name, SQL string }

// Stored is a result in files that no commit has added yet.
type Stored struct {
	// Def is the table with the result's columns.
	Def   *schema.Table
	Files []*lake.File
	Rows  int64
	// Notes tell the user what was decided.
	Notes []string
}

// Store runs a query and writes its rows as files of a table, which it defines or gives the columns that it lacks. No value
// changes: a new column that would lose digits becomes text, and a value that does not fit an old one is an error.
// But a fraction widens a long column, whose old rows the caller must pass to ingest.Widen.
// Times without a zone are in the session's.
func Store(ctx context.Context, l *lake.Lake, s *engine.Session, query string, r Result) (*Stored, error) {
	if r.Stored != nil && r.Stored.Def.Declared.HasRules() {
		return nil, fmt.Errorf("the table %s has checks or derived columns, which a query's rows would bypass: put them in the query", r.Table)
	}
	if r.Stored != nil && len(r.Stored.Def.Declared.Anonymize) > 0 {
		return nil, fmt.Errorf("the table %s has anonymize rules, which a query's rows would bypass: put them on the tables that it reads", r.Table)
	}
	columns, err := keep(ctx, s, query, r)
	if err != nil {
		return nil, err
	}
	stored := &Stored{}
	if err := stored.define(ctx, columns, r); err != nil {
		return nil, err
	}
	var list []string
	for _, c := range stored.Def.Columns {
		value := "NULL"
		if own, ok := columns[c.Name]; ok {
			if example, found, err := own.misfit(ctx, c.Type); err != nil || found {
				return nil, cmp.Or(err, fmt.Errorf("the column %s of %s is %s, which cannot hold the %s %s: cast it in the query", c.Name, r.Table, c.Type, own.Type, example))
			}
			value, _ = own.as(c.Type)
		}
		list = append(list, value+" AS "+engine.Ident(c.Name))
	}
	rows := "SELECT " + strings.Join(list, ", ") + " FROM " + engine.Ident(resultTable)
	if err := checkIDs(ctx, s, rows, stored.Def.Roles); err != nil {
		return nil, err
	}
	if r.Stored == nil && !r.Force {
		if err := checkNewSizes(ctx, s, rows, stored.Def); err != nil {
			return nil, err
		}
	}
	if stored.Files, err = l.WriteSelect(ctx, s, r.Table, stored.Def, rows, lake.Origin{}); err != nil {
		return nil, err
	}
	for _, f := range stored.Files {
		stored.Rows += f.Rows
	}
	return stored, s.Exec(ctx, "DROP TABLE "+engine.Ident(resultTable))
}

// keep runs the query, and gives its columns by their names in a table.
func keep(ctx context.Context, s *engine.Session, query string, r Result) (map[string]column, error) {
	kept, err := s.Keep(ctx, resultTable, query)
	if err != nil {
		return nil, err
	}
	columns := map[string]column{}
	for place, c := range kept {
		name := schema.ColumnName(c.Name)
		if other, twice := columns[name]; twice {
			return nil, fmt.Errorf("the columns %q and %q would both be %s: name one with AS", other.Name, c.Name, name)
		} else if len(name) > schema.MaxNameBytes {
			return nil, fmt.Errorf("the name of column %d has over %d bytes: give it another with AS", place+1, schema.MaxNameBytes)
		}
		columns[name] = column{KeptColumn: c, session: s, place: place}
	}
	for _, c := range append(slices.Clip(r.Constants), Constant{schema.SourceColumn, engine.Literal(r.Source)}) {
		if _, given := columns[c.Name]; given {
			continue
		}
		t, _, err := first(ctx, s, "SELECT typeof("+c.SQL+")")
		if err != nil {
			return nil, err
		}
		if err := s.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s DEFAULT (%s)", engine.Ident(resultTable), engine.Ident(c.Name), t, c.SQL)); err != nil {
			return nil, err
		}
		columns[c.Name] = column{KeptColumn: engine.KeptColumn{Name: c.Name, Type: t}, session: s, place: len(columns)}
	}
	return columns, nil
}

func (st *Stored) define(ctx context.Context, columns map[string]column, r Result) error {
	extra, source := wrangle.OwnColumns()
	def, lastID := &schema.Table{Timezone: cmp.Or(r.Timezone, "UTC")}, max(r.Stored.LastColumnID(), extra.ID)
	if r.Stored != nil {
		def = r.Stored.Def.Clone()
	}
	_, hasExtra := columns[extra.Name]
	hasExtra = hasExtra || def.Index(extra.Name) >= 0
	def.Columns = slices.DeleteFunc(def.Columns, func(c schema.Column) bool { return c.Name == extra.Name || c.Name == source.Name })
	notes := map[string]string{}
	for _, own := range slices.SortedFunc(maps.Values(columns), func(a, b column) int { return a.place - b.place }) {
		name := schema.ColumnName(own.Name)
		if name == extra.Name || name == source.Name {
			continue
		}
		if def.Index(name) < 0 {
			def.Columns = append(def.Columns, schema.Column{Name: name})
		}
		if c := &def.Columns[def.Index(name)]; c.Type == schema.Unknown {
			var err error
			if c.Type, notes[name], err = own.choose(ctx); err != nil {
				return err
			}
			if c.ID == 0 || c.Type != schema.Unknown {
				lastID++
				c.ID = lastID
			}
		} else if own.natural() == schema.Double && ingest.MayWiden(r.Stored, *c) {
			if _, found, err := own.misfit(ctx, c.Type); err != nil {
				return err
			} else if found {
				lastID++
				c.ID, c.Type, notes[name] = lastID, schema.Double, name+" is widened from long to double, in the old rows too"
			}
		}
	}
	if len(def.Columns)+2 > schema.MaxColumns {
		return fmt.Errorf("a table has %d columns at most", schema.MaxColumns)
	}
	if r.Stored == nil {
		if err := arrange(def, r); err != nil {
			return err
		}
	}
	def.SettleLayout()
	for _, c := range def.Columns {
		if notes[c.Name] != "" && !slices.Contains(def.Roles.Named(), c.Name) {
			st.Notes = append(st.Notes, notes[c.Name])
		}
	}
	if hasExtra {
		def.Columns = append(def.Columns, extra)
	}
	def.Columns, st.Def = append(def.Columns, source), def
	return nil
}

// arrange gives a new table its roles and its layout.
func arrange(def *schema.Table, r Result) (err error) {
	if def.Roles, err = wrangle.TypedRoles(def, r.Roles); err != nil {
		return err
	}
	for _, role := range def.Roles.All() {
		for _, name := range role.Columns() {
			if name == def.Roles.Time && role.Type != schema.Timestamp {
				return fmt.Errorf("the column %s cannot be both the time and the %s", name, role.Name)
			}
			def.Columns[def.Index(name)].Type = role.Type
		}
	}
	def.Lay(nil, nil)
	def.Declared.Partition, def.Declared.Sort, err = parse(def, r.Partition, r.Sort)
	return err
}

// parse reads a layout for a table that has rows. Each item may be a list itself, and nil stays nil.
func parse(def *schema.Table, partition, sort []string) (fields []schema.PartitionField, order []string, err error) {
	if partition != nil {
		if fields, err = schema.ParsePartition(strings.Join(partition, ",")); err != nil {
			return nil, nil, err
		}
	}
	if sort != nil {
		order = schema.SplitList(strings.Join(sort, ","))
	}
	return def.CheckLayout(fields, order, false)
}

// checkIDs refuses rows that share an id, since later loads rely on each being there once.
func checkIDs(ctx context.Context, s *engine.Session, rows string, roles schema.Roles) error {
	var ids []string
	for _, name := range roles.IDs() {
		ids = append(ids, engine.Ident(name))
	}
	if len(ids) == 0 {
		return nil
	}
	key := strings.Join(ids, ", ")
	if roles.App != "" {
		key += ", " + engine.Ident(roles.App)
	}
	id, found, err := first(ctx, s, fmt.Sprintf("SELECT concat_ws(', ', %s) FROM (%s) WHERE %s IS NOT NULL GROUP BY %s HAVING count(*) > 1",
		strings.Join(ids, ", "), rows, strings.Join(ids, " IS NOT NULL AND "), key))
	if found {
		return fmt.Errorf("several rows have the %s %s, which is the table's id: keep one of each in the query", roles.ID, id)
	}
	return err
}
