package rollup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// recordProperty holds a record as JSON.
const recordProperty = "tarn.rollup"

// record is what a rollup's table says about itself.
type record struct {
	Definition Definition `json:"definition"`
	Buckets    buckets    `json:"buckets"`
	Automatic  bool       `json:"automatic"`
	Created    time.Time  `json:"created"`
}

// Rollup describes one rollup.
type Rollup struct {
	Name string `json:"name"`
	Definition
	// Automatic says that Tarn chose the rollup, and may retire it.
	Automatic bool      `json:"automatic"`
	Created   time.Time `json:"created"`
	Rows      int64     `json:"rows"`
	Bytes     int64     `json:"bytes"`
	// UncoveredRows are the table's rows that a query must still scan.
	UncoveredRows int64 `json:"uncovered_rows"`
	// Hits counts the answers that came from it. The query log has them, so this package leaves it 0.
	Hits int64 `json:"hits"`
}

// stored is one state of a rollup, beside one of its source.
type stored struct {
	record
	state, source *lake.Table
	// target is of no use if misfit is set, which says why the definition no longer fits the source.
	target derive.Target
	misfit error
}

func open(state, source *lake.Table) (*stored, error) {
	r := &stored{state: state, source: source}
	if err := json.Unmarshal([]byte(state.Properties[recordProperty]), &r.record); err != nil {
		return nil, fmt.Errorf("the property %s of %s is damaged: %w", recordProperty, state.Name, err)
	}
	r.target, r.misfit = r.record.target(state, source)
	return r, nil
}

// target is the rollup's table as it should be. The state may be nil.
func (r record) target(state, source *lake.Table) (derive.Target, error) {
	columns, err := r.Definition.columns(source.Def)
	if err != nil {
		return derive.Target{}, err
	}
	def := &schema.Table{Columns: columns, Roles: schema.Roles{Time: source.Def.Roles.Time}}
	if source.Def.Partition != schema.Unpartitioned {
		def.Partition = schema.Monthly
	}
	def.Sort = def.ColumnNames()[:def.Index(string(rowCount))]
	unchanged := state != nil && slices.EqualFunc(state.Def.Columns, columns, func(a, b schema.Column) bool { return a.Name == b.Name && a.Type == b.Type })
	for i := range columns {
		if columns[i].ID = state.LastColumnID() + 1 + i; unchanged {
			columns[i].ID = state.Def.Columns[i].ID
		}
	}
	definition := fmt.Appendf(nil, "%s %q %q %v", source.UUID, source.Def.Partition, source.Def.Roles.Time, r.Buckets)
	for _, c := range r.Definition.shape(source.Def).sourceColumns(source.Def) {
		definition = fmt.Appendf(definition, ", %d %s", c.ID, c)
	}
	return derive.Target{Name: r.Definition.Name(), Def: def, Definition: string(definition), Once: true, Existing: true}, nil
}

// namesOf lists the rollups of a table, or with an empty name, of all.
func namesOf(ctx context.Context, l *lake.Lake, table string) ([]string, error) {
	names, err := l.Tables(ctx)
	return slices.DeleteFunc(names, func(name string) bool {
		owner, _ := schema.Owner(name)
		return !schema.IsRollup(name) || table != "" && owner != strings.ToLower(table)
	}), err
}

// find gives nil if the rollup or its table is gone. It reads the table last, so that the rollup is not ahead of it.
func find(ctx context.Context, l *lake.Lake, name string) (*stored, error) {
	state, err := l.Find(ctx, name)
	if state == nil {
		return nil, err
	}
	owner, _ := schema.Owner(name)
	source, err := l.Find(ctx, owner)
	if source == nil {
		return nil, err
	}
	return open(state, source)
}

func (r *stored) describe() Rollup {
	described := Rollup{
		Name: r.state.Name, Definition: r.Definition, Automatic: r.Automatic, Created: r.Created,
		Rows: r.state.Rows(), Bytes: r.state.Bytes(), UncoveredRows: r.source.Rows(),
	}
	if r.misfit == nil {
		described.UncoveredRows = lake.LiveRows(r.read(r.source.Files, nil).uncovered)
	}
	return described
}

// List describes the rollups of a table, or with an empty name, of all.
func List(ctx context.Context, l *lake.Lake, table string) ([]Rollup, error) {
	names, err := namesOf(ctx, l, table)
	if err != nil {
		return nil, err
	}
	rollups := []Rollup{}
	for _, name := range names {
		if r, err := find(ctx, l, name); err != nil {
			return nil, err
		} else if r != nil {
			rollups = append(rollups, r.describe())
		}
	}
	return rollups, nil
}

// Create makes an empty rollup, which Refresh fills. One that is there already stays, and is no longer automatic once
// somebody has asked for it.
func Create(ctx context.Context, l *lake.Lake, d Definition, automatic bool) (Rollup, error) {
	source, err := l.Table(ctx, d.Table)
	if err != nil {
		return Rollup{}, err
	}
	if !Possible(source.Name) {
		return Rollup{}, fmt.Errorf("Tarn keeps the table %s itself, so it can have no rollup", source.Name) //nolint:staticcheck // a name
	}
	d.Table = source.Name
	if d, err = d.fit(source.Def); err != nil {
		return Rollup{}, err
	}
	others, err := namesOf(ctx, l, d.Table)
	if err != nil {
		return Rollup{}, err
	}
	if len(others) >= schema.MaxRollups && !slices.Contains(others, d.Name()) {
		return Rollup{}, fmt.Errorf("the table %s has %d rollups, which is the most: drop one first", d.Table, len(others))
	}
	state, err := l.Commit(ctx, d.Name(), func(state *lake.Table) (*lake.Change, error) {
		r := record{Definition: d, Buckets: bucketsOf(d), Automatic: automatic, Created: time.Now().UTC().Truncate(time.Second)}
		if state != nil {
			known, err := open(state, source)
			if err != nil || automatic || !known.Automatic {
				return nil, err
			}
			r.Buckets, r.Created = known.Buckets, known.Created
		}
		return r.change(state, source)
	})
	if err != nil {
		return Rollup{}, err
	}
	r, err := open(state, source)
	if err != nil {
		return Rollup{}, err
	}
	return r.describe(), nil
}

// change stores the record, in a new table if the state is nil.
func (r record) change(state, source *lake.Table) (*lake.Change, error) {
	property, err := json.Marshal(r)
	change := &lake.Change{Action: "derive", Properties: map[string]string{recordProperty: string(property)}}
	if state != nil || err != nil {
		return change, err
	}
	target, err := r.target(nil, source)
	change.Def = target.Def
	return change, err
}

// Possible reports whether a table may have rollups.
func Possible(table string) bool {
	_, companion := schema.Owner(table)
	return !companion && !schema.IsProbe(table)
}

// Drop removes a rollup. No answer changes by that.
func Drop(ctx context.Context, l *lake.Lake, name string) error {
	names, err := namesOf(ctx, l, "")
	if err != nil {
		return err
	}
	if !slices.Contains(names, strings.ToLower(name)) {
		return schema.NotFound("rollup", name, names)
	}
	return l.Drop(ctx, strings.ToLower(name))
}
