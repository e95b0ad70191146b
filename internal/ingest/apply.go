package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

const applyAction = "apply"

// Applied says what a definition changes in a table.
type Applied struct {
	Table   string   `json:"table"`
	Changes []string `json:"changes"`
	// Rewritten counts the stored rows that are read again, and Rejected those of them that are set aside.
	Rewritten int64    `json:"rewritten"`
	Rejected  int64    `json:"rejected"`
	Notes     []string `json:"notes,omitempty"`
}

// Applier brings tables in line with their definitions.
type Applier struct {
	Lake   *lake.Lake
	Engine *engine.Engine
	// TimeFormat describes the stored values of a column that becomes the time.
	TimeFormat string

	planned map[string]*lake.Table
}

// Plan checks an entry and says what it would change. Later entries may use its table for look-ups.
func (a *Applier) Plan(ctx context.Context, entry schema.TableEntry) (*Applied, error) {
	t, err := a.Lake.Find(ctx, entry.Name)
	if err != nil {
		return nil, err
	}
	def, applied, err := a.plan(ctx, t, entry)
	if err != nil {
		return nil, err
	}
	if a.planned == nil {
		a.planned = map[string]*lake.Table{}
	}
	a.planned[entry.Name] = a.Lake.Draft(entry.Name, def, nil)
	return applied, nil
}

// Apply stores an entry, in one commit with the rows that it changes.
func (a *Applier) Apply(ctx context.Context, entry schema.TableEntry) (applied *Applied, err error) {
	defer a.Lake.Lease()()
	a.planned = nil
	_, err = commitMove(ctx, a.Lake, a.Engine, entry.Name, func(t *lake.Table) (change *lake.Change, err error) {
		change = &lake.Change{Action: applyAction}
		if change.Def, applied, err = a.plan(ctx, t, entry); err != nil || t != nil && reflect.DeepEqual(change.Def, t.Def) {
			return nil, err
		}
		if applied.Rewritten > 0 {
			err = a.rebuild(ctx, t, change, applied)
		}
		return change, err
	})
	return applied, err
}

func (a *Applier) plan(ctx context.Context, t *lake.Table, entry schema.TableEntry) (*schema.Table, *Applied, error) {
	var old *schema.Table
	if t != nil {
		old, entry.Attributed = t.Def, t.Def.Declared.Attributed
	}
	def, err := wrangle.Declare(old, entry.Declaration, t.LastColumnID(), t == nil || len(t.Files) == 0)
	if err != nil {
		return nil, nil, entry.Locate(err)
	}
	applied := &Applied{Table: entry.Name}
	r := &rules{lake: a.Lake, engine: a.Engine, table: entry.Name, def: def, stored: t, planned: a.planned}
	if t != nil && needsRebuild(t, def) {
		applied.Rewritten, r.anew = t.Rows(), true
	}
	if err = checkDerived(t, def); err == nil && def.Declared.HasRules() {
		err = r.bind(ctx)
	}
	if err != nil {
		return nil, nil, entry.Locate(err)
	}
	if applied.Changes = changes(old, def); t != nil && len(t.Files) > 0 {
		applied.Notes = slices.Concat(r.notes, unmatchedStored(t, def))
	}
	return def, applied, checkKept(ctx, a.Lake, entry.Name, old, def)
}

// checkKept refuses the changes that kept sketches cannot follow, for lack of their rows. old is nil for a new table.
func checkKept(ctx context.Context, l *lake.Lake, table string, old, def *schema.Table) error {
	kept, err := l.Find(ctx, table+schema.KeptSketchesSuffix)
	if kept == nil {
		return err
	}
	if old != nil {
		if err := checkKeptRoles(kept.Name, old, def); err != nil {
			return err
		}
	}
	old = cmp.Or(old, kept.Def)
	for _, c := range []struct{ setting, before, after string }{
		{"user", old.Roles.User, def.Roles.User}, {"app", old.Roles.App, def.Roles.App}, {"event", old.Roles.Event, def.Roles.Event},
		{"zone", cmp.Or(old.Timezone, "UTC"), cmp.Or(def.Timezone, "UTC")},
	} {
		if c.before != "" && c.before != c.after {
			return fmt.Errorf("%s was made with the %s %s, and cannot be made anew: keep that, or export and drop it first", kept.Name, c.setting, c.before)
		}
	}
	return nil
}

func checkDerived(t *lake.Table, def *schema.Table) error {
	for _, d := range def.Declared.Derive {
		if t != nil && !t.Def.Declared.Derives(d.Column) && t.Def.Index(d.Column) >= 0 && hasValues(t, t.Def.Columns[t.Def.Index(d.Column)]) {
			return &schema.Fault{Part: schema.Part{Key: "derive", Item: d.Column}, Err: errors.New("that column has values of its own: choose another name")}
		}
	}
	return nil
}

// needsRebuild reports whether the stored rows would be others, or in another order, under def.
func needsRebuild(t *lake.Table, def *schema.Table) bool {
	before, after := t.Def.Roles, def.Roles
	before.ID = after.ID // its index catches up by itself
	rezoned := len(def.Declared.Derive) > 0 && cmp.Or(t.Def.Timezone, "UTC") != cmp.Or(def.Timezone, "UTC")
	if before != after || rezoned || len(dueRules(t, def)) > 0 || slices.ContainsFunc(def.Declared.Derive, func(d schema.Derivation) bool { return !slices.Contains(t.Def.Declared.Derive, d) }) {
		return true
	}
	return slices.ContainsFunc(def.Columns, func(c schema.Column) bool {
		i := t.Def.Index(c.Name)
		if i < 0 {
			return t.Def.Index(schema.ExtraColumn) >= 0 // which may have its values
		}
		old := t.Def.Columns[i]
		return old.Type != c.Type && (hasValues(t, old) || old.Misfits > 0)
	})
}

// changes describes the way from one definition, which may be nil, to another.
func changes(old, def *schema.Table) []string {
	list := []string{}
	add := func(format string, args ...any) { list = append(list, fmt.Sprintf(format, args...)) }
	if old == nil {
		add("create the table")
		old = &schema.Table{}
	}
	setting := func(name, before, after string) {
		if before != after {
			add("%s: %s -> %s", name, cmp.Or(before, schema.NoColumn), cmp.Or(after, schema.NoColumn))
		}
	}
	for i, role := range def.Roles.All() {
		setting(role.Name, *old.Roles.All()[i].Column, *role.Column)
	}
	setting("timezone", cmp.Or(old.Timezone, "UTC"), cmp.Or(def.Timezone, "UTC"))
	setting("index", strings.Join(old.Indexed, ", "), strings.Join(def.Indexed, ", "))
	list = append(list, layoutChanges(old, def)...)
	was, is := &old.Declared, &def.Declared
	setting("share_identities", was.SharedIdentities.String(), is.SharedIdentities.String())
	for _, c := range def.Columns {
		switch i := old.Index(c.Name); {
		case is.Derives(c.Name) && is.Expression(c.Name) != was.Expression(c.Name):
			add("derive %s: %s", c.Name, is.Expression(c.Name))
		case c.Name == schema.SourceColumn:
		case i < 0:
			add("column %s: add as %s", c.Name, c.Type)
		case old.Columns[i].Type != c.Type:
			add("column %s: %s -> %s", c.Name, old.Columns[i].Type, c.Type)
		case was.TypeOf(c.Name) == schema.Unknown && is.TypeOf(c.Name) != schema.Unknown:
			add("column %s: declare as %s", c.Name, c.Type)
		case was.TypeOf(c.Name) != is.TypeOf(c.Name):
			add("column %s: no longer declared", c.Name)
		}
	}
	for _, d := range was.Derive {
		if !is.Derives(d.Column) {
			add("derive %s: remove, with its column", d.Column)
		}
	}
	list = append(list, anonymizeChanges(was, is)...)
	for _, check := range slices.Concat(was.Check, is.Check) {
		if !slices.Contains(is.Check, check) {
			add("check: remove %s", check)
		} else if !slices.Contains(was.Check, check) {
			add("check: add %s", check)
		}
	}
	if len(list) == 0 && !reflect.DeepEqual(old, def) {
		add("store the definition")
	}
	return list
}

// awaitsRows reports whether a table has a definition and nothing else, so that its first rows decide the rest.
func awaitsRows(t *lake.Table) bool {
	return t.Def.Declared.Applied && len(t.Files) == 0 && len(t.Attachments(ledgerKey)) == 0
}
