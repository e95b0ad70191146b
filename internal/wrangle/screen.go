package wrangle

import (
	"errors"
	"fmt"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/privacy"
	"tarn/internal/schema"
)

// screenCell is a cell as the screen lets it into the spool.
func screenCell(s *privacy.Screen, f *privacy.Field, k kind, value []byte) (_ kind, _ []byte, outcome privacy.Outcome) {
	written := value
	if k > kindLoose {
		written = appendText(make([]byte, 0, 40), k, value)
	}
	switch written, outcome = s.Value(f, written, k == kindString); outcome {
	case privacy.Replaced:
		return kindString, written, outcome
	case privacy.Edited:
		return k, written, outcome
	default:
		return k, value, outcome
	}
}

// screened is what the screen does with a field's values, or nil.
func (w *Worker) screened(f *field) *privacy.Field {
	if w.screen != nil && !f.looked {
		f.screened, f.looked = w.screen.Field(label(f.spelling)), true
	}
	return f.screened
}

// suppress takes back the row that is being built if it is that of somebody on the list.
func (w *Worker) suppress() bool {
	if w.screen == nil || w.sampler != nil || !w.screen.Suppressed() {
		return false
	}
	w.takeBack()
	w.origin.suppressed.Add(1)
	return true
}

// screenReject reports whether a reject may be stored, as it leaves it.
func (b *spoolBuffer) screenReject(r *rejection) bool {
	if b.screen == nil {
		return true
	}
	c := &r.origin.context
	screened, keep := b.screen.Reject(privacy.Reject{Raw: r.raw, Reason: r.reason, Header: c.Header, Separator: c.Separator, Final: r.final})
	if r.raw, r.reason, r.final = screened.Raw, screened.Reason, screened.Final; !keep {
		r.origin.suppressed.Add(1)
	}
	return keep
}

// blankMentions leaves a column of the batch as an erasure would. It comes this late to read most repeated values only once.
func (c *Converter) blankMentions(column int) {
	mentions, def := c.layout.Screen().Mentions(), c.layout.Def
	if name := def.Columns[column].Name; mentions != nil && name != def.Roles.User && name != schema.SourceColumn {
		c.batch.Vectors[column].EditTexts(mentions.Blanked)
	}
}

func (c *Converter) blankAllMentions() {
	for column := range c.batch.Vectors {
		c.blankMentions(column)
	}
}

// Screen is the one that the layout's rows go through, or nil.
func (l *Layout) Screen() *privacy.Screen { return l.wrangler.options.Screen }

// withoutSuppressed screens the batch's rows again with the ids that rules derive, which the first pass could not see.
func (c *Converter) withoutSuppressed(rows []byte, group []sortedRow) (allowed []sortedRow, err error) {
	verdict, err := c.layout.Identify(c.batch)
	if err != nil {
		return nil, err
	}
	def, screen := c.layout.Def, c.layout.Screen().Fork()
	persons := privacy.PersonColumns(def.Roles.User)
	type id struct {
		field  *privacy.Field
		vector *columnar.Vector
		next   int
	}
	var ids []*id
	for i, column := range def.Columns {
		if f := screen.Field(column.Name); f != nil && slices.Contains(persons, column.Name) {
			if ids = append(ids, &id{field: f, vector: &c.batch.Vectors[i]}); verdict.Derived[i] != nil {
				ids[len(ids)-1].vector = verdict.Aligned(i)
			}
		}
	}
	for row, r := range group {
		screen.Begin()
		for _, id := range ids {
			if id.vector.Valid[row] != 0 {
				k, value := storedCell(id.vector, id.next, nil)
				screenCell(screen, id.field, k, value)
				id.next++
			}
		}
		if !screen.Suppressed() {
			allowed = append(allowed, r)
			continue
		}
		origin := c.layout.wrangler.origins[rowSource(rows[r.at:])]
		origin.rows.Add(-1)
		if origin.withheld.Add(1); c.layout.withheld != nil {
			c.layout.withheld(word(cellOf(rows, int(r.at), lineSlot)))
		}
	}
	return allowed, nil
}

// Suppressed counts the records that were left out, since they are about somebody on the suppression list.
func (o *Origin) Suppressed() int64 { return o.suppressed.Load() + o.withheld.Load() }

// screenStored screens the values of a stored row in place.
func (r *Restorer) screenStored(w *Worker, values []value) []value {
	kept := values[:0]
	for _, v := range values {
		outcome := privacy.Kept
		if f := w.screened(w.child(&w.root, []byte(v.label))); f != nil {
			if v.kind, v.bytes, outcome = screenCell(w.screen, f, v.kind, v.bytes); outcome == privacy.Replaced {
				v.bytes = slices.Clone(v.bytes)
			}
		}
		if outcome != privacy.Dropped {
			kept = append(kept, v)
		}
	}
	return kept
}

// declareAnonymized checks a table's anonymize rules, and makes text of the columns that they fill with text.
func declareAnonymized(def *schema.Table) error {
	for _, a := range def.Declared.Anonymize {
		own := privacy.RulesOf(nil, schema.Declaration{Anonymize: []schema.Anonymization{a}})
		err := checkName(a.Name())
		for i := 0; err == nil && i < len(def.Columns); i++ {
			if c := def.Columns[i]; own.Treatment(c) != "" {
				err = checkAnonymized(def, c, a.Treatment)
			}
		}
		if err != nil {
			return &schema.Fault{Part: a.Part(), Err: err}
		}
	}
	rules := privacy.RulesOf(def, def.Declared)
	for i, c := range def.Columns {
		if treatment := rules.Treatment(c); treatment != "" && treatment != schema.Drop && c.Type.Fixed() {
			def.Columns[i].Type = schema.Text
		}
	}
	return nil
}

func checkAnonymized(def *schema.Table, c schema.Column, treatment schema.Treatment) error {
	switch declared := def.Declared.TypeOf(c.Name); {
	case c.Name == def.Roles.Time:
		return errors.New("that is the table's time")
	case def.Declared.Derives(c.Name):
		return fmt.Errorf("the column %s is derived: anonymize what it is derived from", c.Name)
	case def.Declared.Fills(c.Name):
		return fmt.Errorf("an attribution sets the column %s: anonymize what it is set from", c.Name)
	case treatment == schema.Drop && slices.Contains(def.Roles.Named(), c.Name):
		return fmt.Errorf("the column %s has a role: hash it, or give the role another column or none", c.Name)
	case treatment != schema.Drop && declared.Fixed():
		return fmt.Errorf("this gives text, and the column %s is declared as %s", c.Name, declared)
	}
	return nil
}
