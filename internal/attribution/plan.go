package attribution

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

var address = engine.Ident(lake.FileColumn) + ", " + engine.Ident(lake.PositionColumn)

// plan gives the edit that makes the set columns right, with the progress that says so, or nil if nothing has changed.
func (b *bound) plan(ctx context.Context, s *engine.Session, l *lake.Lake) (*amend.Edit, error) {
	last, err := readProgress(b.to.Table, b.Name)
	if err != nil {
		return nil, err
	}
	recipe := b.recipe()
	if last.Recipe != recipe {
		last = progress{}
	}
	r := &round{bound: b, session: s, fromChanges: last.From.changes(b.from.Table), toChanges: last.To.changes(b.to.Table)}
	if r.fromChanges.none() && r.toChanges.none() {
		return nil, nil
	}
	r.allKeys = last.Recipe == "" || len(r.fromChanges.unknown)+len(r.toChanges.unknown) > 0
	key := progressPrefix + b.Name
	edit := &amend.Edit{Change: lake.Change{Action: lake.AttributeAction, Notes: map[string]string{"attribution": b.Name}, Attachments: map[string][]string{key: nil}}}
	edit.Finish = func(now *lake.Table, change *lake.Change) error {
		content, err := json.Marshal(progress{Recipe: recipe, From: seenAll(b.from.Table), To: seenAfter(b.to.Table, now, change)})
		if err != nil {
			return err
		}
		name, err := l.Attach(b.To, ".json", content)
		change.Attachments = map[string][]string{key: {name}}
		return err
	}
	return edit, r.find(ctx, edit)
}

// round is one run's search. Its temporary tables have the columns key1, key2 … and micros, and further:
//
//	touched  none: the keys whose rows of to may change
//	sources  the rows of from with those keys: id, and the new values as value1, value2 …
//	targets  the rows of to: their address, and the values that they have now
type round struct {
	*bound
	session                *engine.Session
	fromChanges, toChanges changes
	// allKeys is set if the changed keys are not known.
	allKeys bool
}

func (r *round) find(ctx context.Context, edit *amend.Edit) (err error) {
	// A row of from reaches back by the window. A row of to takes matches from those before it, or for the first touch
	// from those after it. Its own matches are decided by the rows on the other side.
	window := r.WindowMicros()
	before, after := window, int64(0)
	if r.Touch == schema.FirstTouch {
		before, after = 0, window
	}
	affected := slices.Concat(r.fromChanges.times(r.from).widened(window, 0), r.toChanges.times(r.to).widened(before, after)).widened(0, 0)
	rivals := affected.widened(after, before)

	// Rows that have values are looked at even if no row of from has their key, since they may have to lose them.
	set := r.toChanges.added
	if r.allKeys {
		set = affected.files(r.to)
	}
	set = slices.DeleteFunc(slices.Clone(set), func(f *lake.File) bool { return !hasValues(f, r.setColumns()...) })

	touched, err := r.findSources(ctx, affected.widened(0, window))
	if err != nil || !touched && len(set) == 0 {
		return err
	}
	if edit.Files = set; touched {
		suspects, err := r.suspects(ctx, rivals)
		if err != nil {
			return err
		}
		edit.Files = slices.Concat(set, without(suspects, set))
	}
	if err := r.findTargets(ctx, edit.Files, len(set), rivals); err != nil {
		return err
	}
	if err := r.breakTies(ctx, edit.Files); err != nil {
		return err
	}
	for _, v := range r.values {
		edit.Set = append(edit.Set, v.column.Name)
	}
	edit.Rows = r.selectEdits(affected)
	return nil
}

func (r *round) setColumns() (list []schema.Column) {
	for _, v := range r.values {
		list = append(list, v.column)
	}
	return list
}

// list joins what item gives for each of n things, counted from 0.
func list(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func numbered(prefix string, n int) string {
	return list(n, ", ", func(i int) string { return fmt.Sprint(prefix, i+1) })
}

func (r *round) keys() string { return numbered("key", len(r.Match)) }

// keyed selects the keys and the time of a relation of this table, and more.
func (s side) keyed(relation string, more ...string) string {
	keys := list(len(s.keys), ", ", func(i int) string { return fmt.Sprintf("key%d: %s", i+1, query.MatchKey("stored", s.keys[i])) })
	items := append([]string{keys, "micros: epoch_us(stored." + engine.Ident(s.time.Name) + ")"}, more...)
	return fmt.Sprintf("(SELECT %s FROM (%s) stored)", strings.Join(items, ", "), relation)
}

// changed selects the keys of the rows that have come or gone.
func (s side) changed(c changes) string {
	return s.keyed(s.Relation(c.added, lake.RelationOptions{Columns: s.columns()}) + " UNION ALL " + s.Deleted(c.thinned, s.columns()))
}

// columns are those that keyed needs, with these further items.
func (s side) columns(more ...string) []schema.Column { return s.ColumnsIn(s.keyed("", more...)) }

func (r *round) create(ctx context.Context, table, query string) error {
	return r.session.Exec(ctx, "CREATE TEMP TABLE "+table+" AS "+query)
}

// findSources makes touched and sources, and reports whether any key is touched.
func (r *round) findSources(ctx context.Context, times spans) (bool, error) {
	keys := r.keys()
	if !r.allKeys {
		touched := fmt.Sprintf("SELECT DISTINCT %s FROM %s", keys, r.from.changed(r.fromChanges))
		// A row of to matters only to the rows of from in its window, and a new one mostly has none.
		if later := r.toChanges.times(r.to).widened(0, r.WindowMicros()).files(r.from); len(later) > 0 {
			large, small := r.from.keyed(r.from.Relation(later, lake.RelationOptions{Columns: r.from.columns()})), r.to.changed(r.toChanges)
			if rowsOf(later) < rowsOf(r.toChanges.added) {
				large, small = small, large
			}
			touched += fmt.Sprintf(" UNION SELECT %s FROM %s WHERE %s", keys, large, amend.Among(keys, small))
		}
		if err := r.create(ctx, "touched", touched); err != nil {
			return false, err
		}
	}
	more := []string{"id: " + idOrder(r.from.Def)}
	for i, v := range r.values {
		// One odd row must not stop the attribution of all others.
		more = append(more, fmt.Sprintf("value%d: TRY((%s)::%s)", i+1, v.SQL, v.column.Type.SQL()))
	}
	zone, err := schema.Zone(r.to.Def.Timezone)
	if err != nil {
		return false, err
	}
	err = r.session.InZone(ctx, zone, func() error {
		rows := r.from.keyed(r.from.Relation(times.files(r.from), lake.RelationOptions{}), more...)
		if !r.allKeys {
			rows = r.touched(rows)
		}
		return r.create(ctx, "sources", fmt.Sprintf("FROM %s WHERE %s", rows, times.hold("micros")))
	})
	if err == nil && r.allKeys {
		err = r.create(ctx, "touched", "SELECT DISTINCT "+keys+" FROM sources")
	}
	if err != nil {
		return false, err
	}
	count, err := r.session.Count(ctx, "FROM touched")
	return count > 0, err
}

// touched keeps the keyed rows whose key is touched.
func (r *round) touched(rows string) string {
	return fmt.Sprintf("(FROM (FROM %s WHERE %s) SEMI JOIN touched USING (%s))", rows, amend.Among(r.keys(), "touched"), r.keys())
}

func rowsOf(files []*lake.File) (rows int64) {
	for _, f := range files {
		rows += f.Rows
	}
	return rows
}

// idOrder is one value that orders rows by their id.
func idOrder(def *schema.Table) string {
	return "[" + strings.Join(lake.Key{ID: def.Roles.IDs()}.Values(), ", ") + "]::VARCHAR[]"
}

// suspects lists the files of to that may hold a touched key.
func (r *round) suspects(ctx context.Context, times spans) ([]*lake.File, error) {
	files := times.files(r.to)
	var id []string
	for _, name := range r.to.Def.Roles.IDs() {
		i := slices.IndexFunc(r.to.keys, func(c schema.Column) bool { return c.Name == name })
		if i < 0 {
			return files, nil
		}
		id = append(id, fmt.Sprint("key", i+1))
	}
	if len(id) == 0 || len(files) == 0 {
		return files, nil
	}
	holders, err := r.to.FilesWithIDs(ctx, r.session, "SELECT "+strings.Join(id, ", ")+" FROM touched")
	return without(files, without(files, holders)), err
}

func without(files, others []*lake.File) []*lake.File {
	gone := map[*lake.File]bool{}
	for _, f := range others {
		gone[f] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(f *lake.File) bool { return gone[f] })
}

// findTargets makes targets: the rows with a touched key, and in the first files also those with values.
func (r *round) findTargets(ctx context.Context, files []*lake.File, first int, times spans) error {
	more := []string{address}
	for i, v := range r.values {
		more = append(more, fmt.Sprintf("value%d: stored.%s", i+1, engine.Ident(v.column.Name)))
	}
	rows := func(files []*lake.File) string {
		return r.to.keyed(r.to.Relation(files, lake.RelationOptions{Columns: r.to.columns(more...), Positions: true}), more...)
	}
	return r.create(ctx, "targets", fmt.Sprintf("FROM (FROM %s UNION ALL FROM %s ANTI JOIN touched USING (%s) WHERE %s) WHERE %s",
		r.touched(rows(files)), rows(files[:first]), r.keys(), r.anyValue(""), times.hold("micros")))
}

func (r *round) anyValue(qualifier string) string {
	return "(" + list(len(r.values), " OR ", func(i int) string { return fmt.Sprintf("%svalue%d IS NOT NULL", qualifier, i+1) }) + ")"
}

// breakTies makes the table beaten, of the targets that share their key and time with one that comes before them: by
// id, and then by content. Among equal rows, the one that has been attributed stays so.
func (r *round) breakTies(ctx context.Context, files []*lake.File) error {
	tied := fmt.Sprintf("FROM targets SEMI JOIN sources USING (%s) QUALIFY count(*) OVER (PARTITION BY %[1]s, micros) > 1", r.keys())
	found, err := amend.Find(ctx, r.session, files, tied)
	if err != nil {
		return err
	}
	def := r.to.Def
	order, unset := []string{idOrder(def)}, []string{}
	for _, name := range slices.Sorted(slices.Values(def.ColumnNames())) {
		if slices.Contains(def.Declared.Attributed, name) {
			unset = append(unset, "stored."+engine.Ident(name)+" IS NULL")
		} else if name != schema.SourceColumn {
			order = append(order, "stored."+engine.Ident(name))
		}
	}
	rows, discard, err := found.Read(ctx, r.to.Table, def.Columns)
	if err != nil {
		return err
	}
	defer discard()
	ranked := r.to.keyed(rows, address, fmt.Sprintf("rank: row_number() OVER (ORDER BY %s, %s, %s)", strings.Join(order, ", "), strings.Join(unset, " AND "), address))
	return r.create(ctx, "beaten", fmt.Sprintf("SELECT %s FROM %s QUALIFY rank > min(rank) OVER (PARTITION BY %s, micros)", address, ranked, r.keys()))
}

// selectEdits selects the targets in the affected times whose values are not those of their earliest source.
func (r *round) selectEdits(affected spans) string {
	nearest := "source.micros >= target.micros"
	if r.Touch == schema.FirstTouch {
		nearest = "source.opens <= target.micros"
	}
	n := len(r.values)
	sameKey := list(len(r.Match), " AND ", func(i int) string { return fmt.Sprintf("source.key%d = target.key%[1]d", i+1) })
	values := numbered("source.value", n)
	winners := fmt.Sprintf(`SELECT %[1]s, %[2]s FROM (SELECT *, opens: micros - %[3]d FROM sources) source
		ASOF JOIN (FROM targets ANTI JOIN beaten USING (%[1]s)) target ON %[4]s AND %[5]s
		WHERE target.micros BETWEEN source.opens AND source.micros
		QUALIFY row_number() OVER (PARTITION BY %[1]s ORDER BY source.micros, source.id, %[2]s) = 1`,
		address, values, r.WindowMicros(), sameKey, nearest)
	named := list(n, ", ", func(i int) string {
		return fmt.Sprintf("%s: winner.value%d", engine.Ident(r.values[i].column.Name), i+1)
	})
	differs := list(n, " OR ", func(i int) string { return fmt.Sprintf("target.value%d IS DISTINCT FROM winner.value%[1]d", i+1) })
	open := affected.hold("target.micros")
	if expired := r.from.ExpiredBefore(); !expired.IsZero() { // the row that set an earlier target may be gone
		open += fmt.Sprintf(" AND NOT (target.micros < %d AND %s)", expired.UnixMicro(), r.anyValue("target."))
	}
	return fmt.Sprintf("SELECT %s, %s FROM targets target LEFT JOIN (%s) winner USING (%[1]s) WHERE %[4]s AND (%[5]s)", address, named, winners, open, differs)
}
