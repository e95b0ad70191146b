package erase

import (
	"encoding/json"
	"slices"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
)

func indexOf(columns []schema.Column, name string) int {
	return slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == name })
}

// mayBeID reports whether a column says whose a row is.
func mayBeID(def *schema.Table, c schema.Column) bool {
	return (c.Type == schema.Text || c.Type == schema.Long || c.Type == schema.Double) && slices.Contains(privacy.PersonColumns(def.Roles.User), c.Name)
}

func isRejects(table string) bool { return strings.HasSuffix(table, schema.RejectsSuffix) }

// editor drops the people's rows from a table, and blanks their ids in the others.
func (f *forgetting) editor(t *lake.Table, columns []schema.Column) editor {
	dropTheirs := f.theirRows(t, columns)
	source := indexOf(columns, schema.SourceColumn)
	return func(s *sheet) {
		dropTheirs(s)
		for row := range s.dropped {
			f.noteSource(string(s.value(source, row)))
		}
		for i, c := range columns {
			if isText(c) && c.Name != t.Def.Roles.User {
				f.blank(s, t, i)
			}
		}
	}
}

func (f *forgetting) theirRows(t *lake.Table, columns []schema.Column) editor {
	if isRejects(t.Name) {
		owner, _ := schema.Owner(t.Name)
		byOwnIDs, recognizer := screenRejects(f.people.Screen(f.users[owner]), columns), f.recognizers[owner]
		return func(s *sheet) {
			byOwnIDs(s)
			for row := 0; recognizer != nil && row < s.batch.Rows; row++ {
				if recognizer.knows(s.stray(row)) {
					s.dropped[row] = true
				}
			}
		}
	}
	screen, fields := f.people.Screen(t.Def.Roles.User), map[int]*privacy.Field{}
	for i, c := range columns {
		if mayBeID(t.Def, c) {
			fields[i] = screen.Field(c.Name)
		}
	}
	return func(s *sheet) {
		suspects := map[int]bool{}
		for i := range fields {
			s.rowsWhere(i, f.people.Has, func(row int) { suspects[row] = true })
		}
		for row := range suspects {
			screen.Begin()
			var theirs []int
			for i, field := range fields {
				if _, outcome := screen.Value(field, s.value(i, row), true); outcome == privacy.Dropped && isText(columns[i]) {
					theirs = append(theirs, i)
				}
			}
			if screen.Suppressed() {
				s.dropped[row] = true
				continue
			}
			for _, i := range theirs { // another user's row from their device
				s.set(i, row, nil)
			}
		}
	}
}

func (f *forgetting) blank(s *sheet, t *lake.Table, column int) {
	name := s.columns[column].Name
	s.rowsWhere(column, func(text []byte) bool { return f.people.MentionedIn(text) || f.people.IsVague(text) }, func(row int) {
		text, edited := s.texts[column][row]
		if !edited {
			text = s.value(column, row)
		}
		switch blanked, mentioned := f.people.Blanked(text); {
		case s.dropped[row] || text == nil:
		case name == schema.SourceColumn || name == "source" && isRejects(t.Name):
			f.leave("the path of a file that was loaded into " + t.Name + " has the id, and stays so that the file is not loaded twice")
		case mentioned:
			s.set(column, row, blanked)
		default:
			f.leave("other rows of " + t.Name + " have a value like the id in " + name + ", which stays: so plain an id may mean something else there")
		}
	})
}

// screenRejects passes a table of rejects through a screen.
func screenRejects(screen *privacy.Screen, columns []schema.Column) editor {
	reason, raw, context := indexOf(columns, "reason"), indexOf(columns, "raw"), indexOf(columns, "context")
	return func(s *sheet) {
		for row := range s.batch.Rows {
			before := privacy.Reject{Raw: s.value(raw, row), Reason: string(s.value(reason, row))}
			var reading struct {
				Header    []string `json:"header"`
				Separator string   `json:"separator"`
			}
			before.Final = json.Unmarshal(s.value(context, row), &reading) != nil
			before.Header, before.Separator = reading.Header, reading.Separator
			after, keep := screen.Reject(before)
			if !keep {
				s.dropped[row] = true
				continue
			}
			s.set(raw, row, after.Raw)
			if s.set(reason, row, []byte(after.Reason)); after.Final && context >= 0 {
				s.set(context, row, nil)
			}
		}
	}
}

// screenColumns applies a table's anonymize rules to the text columns of a companion.
func screenColumns(screen *privacy.Screen, columns []schema.Column) editor {
	return func(s *sheet) {
		for i, c := range columns {
			if field := screen.Field(c.Label()); field != nil && c.Type == schema.Text {
				s.rowsWhere(i, func([]byte) bool { return true }, func(row int) {
					text, _ := screen.Value(field, s.value(i, row), true)
					s.set(i, row, text)
				})
			}
		}
	}
}
