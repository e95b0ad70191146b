package wrangle

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"tarn/internal/clock"
	"tarn/internal/schema"
)

// NoColumn is the choice of no column for a role.
const NoColumn = schema.NoColumn

// roleNames are the columns that each role is guessed from, best first. The names in one string are equally good.
// docs/loading.md lists them.
var roleNames = map[string][]string{
	"time":  {"timestamp _timestamp time ts datetime date_time event_time eventtime event_timestamp occurred_at", "date event_date dayssinceepoch"},
	"user":  schema.UserNames,
	"app":   {"app_id appid app", "app_name application bundle_id"},
	"event": {"event event_name eventname", "event_type eventtype action"},
}

// Candidates are the columns with the best names for a role. If there are several, a load asks.
func Candidates(role string, columns []string) []string {
	for _, names := range roleNames[role] {
		found := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !slices.Contains(strings.Fields(names), column) })
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func onlyOne(role string, candidates []string) (string, error) {
	if len(candidates) > 1 {
		return "", fmt.Errorf("the %s could be %s: choose with --%[1]s COLUMN, or pass --%[1]s none", role, strings.Join(candidates, " or "))
	}
	return strings.Join(candidates, ""), nil
}

// chooseRoles settles the user, app and event of a new table. An empty role is guessed.
func chooseRoles(def *schema.Table, given schema.Roles) (schema.Roles, error) {
	roles := given
	choices := []struct {
		role   string
		column *string
	}{{"user", &roles.User}, {"app", &roles.App}, {"event", &roles.Event}}
	free := slices.DeleteFunc(def.ColumnNames(), func(name string) bool { return name == roles.Time })
	for _, choice := range choices {
		if *choice.column == "" || *choice.column == NoColumn {
			continue
		}
		column, err := def.Column(*choice.column)
		if err == nil && !slices.Contains(free, column.Name) {
			err = fmt.Errorf("the column %s has another role already", column.Name)
		}
		if err != nil {
			return roles, fmt.Errorf("--%s: %w", choice.role, err)
		}
		*choice.column = column.Name
		free = slices.DeleteFunc(free, func(name string) bool { return name == column.Name })
	}
	var err error
	if roles.ID, err = IDRole(def, given.ID); err != nil {
		return roles, fmt.Errorf("--id: %w", err)
	}
	free = slices.DeleteFunc(free, func(name string) bool { return !def.Declared.Allows(name, schema.Text) })
	var problems []error
	for _, choice := range choices {
		var err error
		switch *choice.column {
		case NoColumn:
			*choice.column = ""
		case "":
			*choice.column, err = onlyOne(choice.role, Candidates(choice.role, free))
		}
		problems = append(problems, err)
	}
	for _, role := range roles.All() {
		if def.Declared.Applied {
			problems = append(problems, checkRole(def, role))
		}
	}
	return roles, errors.Join(problems...)
}

// IDRole is the role for a choice of columns in any spelling and order. They may have other roles too.
func IDRole(def *schema.Table, given string) (string, error) {
	if given == NoColumn {
		return "", nil
	}
	names := schema.Roles{ID: given}.IDs()
	for i, spelling := range names {
		column, err := def.Column(spelling)
		if err != nil {
			return "", err
		}
		names[i] = column.Name
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ","), nil
}

// isTimeName reports whether a key may be the time of the record that has it.
func (w *Wrangler) isTimeName(key string) bool {
	name := schema.ColumnName(key)
	return name == w.time || strings.HasPrefix(schema.ColumnName(w.options.Time)+"_", name+"_") || len(Candidates("time", []string{name})) > 0
}

// sampler counts, for each field of a load's first records, the values that could be times.
type sampler struct {
	wrangler *Wrangler
	tallies  map[string]*tally // by name
}

type tally struct {
	clock         clock.Clock
	values, times int
	written       bool // not just a number
}

const sampledValues = 100

func (s *sampler) note(f *field, k kind, c class, value []byte) {
	name := schema.ColumnName(label(f.spelling))
	t := s.tallies[name]
	if t == nil {
		t = &tally{}
		t.clock, _ = clock.New(name, s.wrangler.options.TimeFormat, s.wrangler.zone) // New has checked the format
		s.tallies[name] = t
	}
	if t.values++; t.values == sampledValues {
		f.ordinary = true
	}
	if r, err := s.wrangler.readTime(&t.clock, k, value); err == nil && clock.Plausible(r.Micros, s.wrangler.latest) {
		t.times++
		t.written = t.written || c&numbers == 0
	}
}

// ErrNoRecords is ChooseTime's answer for a chunk that has nothing to go by.
var ErrNoRecords = errors.New("no records")

// ChooseTime calls UseTime for a new table, with the column that is given, or else the one that a chunk suggests.
// It also fails early if the chunk shows that the other roles cannot be guessed.
func (w *Wrangler) ChooseTime(c *Chunk, given schema.Roles) (err error) {
	worker, trial := w.newWorker(), *c
	worker.sampler, worker.limit = &sampler{wrangler: w, tallies: map[string]*tally{}}, math.MaxInt
	trial.origin = &Origin{Name: c.origin.Name, columns: c.origin.columns}
	if err := worker.Parse(&trial); err != nil {
		return err
	}
	if trial.origin.Rows() == 0 {
		return ErrNoRecords
	}
	slots := slices.Clone(w.registry.slots)
	worker.report(slots)
	sample := &schema.Table{Declared: w.options.Declared}
	for _, s := range slots {
		if s.seen != 0 && sample.Index(s.name) < 0 {
			sample.Columns = append(sample.Columns, schema.Column{Name: s.name, Spelling: s.spelling})
		}
	}
	if given.Time == "" {
		if given.Time, err = worker.sampler.guessTime(sample.ColumnNames()); err != nil {
			return err
		}
	}
	addDeclared(sample)
	var unknown *schema.NotFoundError
	if _, err := chooseRoles(sample, given); err != nil && !errors.As(err, &unknown) {
		return err
	}
	if given.Time == NoColumn {
		return nil
	}
	column, err := sample.Column(given.Time)
	if err != nil {
		return fmt.Errorf("--time: %w", err)
	}
	return w.UseTime(schema.Column{Name: column.Name})
}

// guessTime prefers a column that has a time's name and values, then one that has written times, then the name alone,
// so that its rows say what is wrong with them.
func (s *sampler) guessTime(columns []string) (string, error) {
	var times, written []string
	for _, name := range columns {
		if t := s.tallies[name]; t != nil && t.times > 0 {
			times = append(times, name)
			if t.written && t.times*2 > t.values {
				written = append(written, name)
			}
		}
	}
	for _, candidates := range [][]string{Candidates("time", times), written, Candidates("time", columns)} {
		if len(candidates) > 0 {
			return onlyOne("time", candidates)
		}
	}
	return "", fmt.Errorf("found no time among the columns %s: name it with --time COLUMN, or pass --time none for a look-up table",
		strings.Join(columns[:min(len(columns), 30)], ", "))
}
