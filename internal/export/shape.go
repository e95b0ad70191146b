package export

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
)

const (
	// ShapeFile, below the destination, has its Shape as JSON.
	ShapeFile = source.ExportFolder + "/export.json"
	ddlFile   = source.ExportFolder + "/athena.sql"
	flagName  = "_SUCCESS"
	dateKey   = "date"
	// maxFolderBytes is the longest name that file systems take.
	maxFolderBytes = 255
)

// Shape is what all exports to one destination have in common.
type Shape struct {
	Table    string   `json:"table"`
	UUID     string   `json:"uuid"`
	Layout   Layout   `json:"layout"`
	Time     string   `json:"time"`
	By       []string `json:"by"`
	Timezone string   `json:"timezone"`
}

// shapeOf fills what a request leaves open from an earlier export, if there is one, or else from the table.
func shapeOf(t *lake.Table, r Request, earlier *Shape) (Shape, error) {
	s := Shape{Table: t.Name, UUID: t.UUID, Layout: r.Layout, Time: t.Def.Roles.Time, By: []string{}, Timezone: r.Timezone}
	by := r.By
	if earlier != nil && earlier.UUID == t.UUID {
		s.Layout, s.Timezone = cmp.Or(s.Layout, earlier.Layout), cmp.Or(s.Timezone, earlier.Timezone)
		if len(by) == 0 && s.Layout == earlier.Layout {
			by = append([]string{schema.NoColumn}, earlier.By...)
		}
	}
	s.Layout, s.Timezone = cmp.Or(s.Layout, Hive), cmp.Or(s.Timezone, t.Def.Timezone, "UTC")
	if len(by) == 0 && s.Layout == Hive && t.Def.Roles.App != "" {
		by = []string{t.Def.Roles.App}
	}
	for _, name := range by {
		if name == schema.NoColumn {
			continue
		}
		column, err := t.Def.Column(name)
		switch {
		case err != nil:
			return s, err
		case s.Layout == Plain:
			return s, fmt.Errorf("the plain layout has no folders for %s: use --layout hive", column.Name)
		case column.Name == schema.SourceColumn || !slices.Contains([]schema.Type{schema.Text, schema.Unknown, schema.Long, schema.Bool, schema.Date}, column.Type):
			return s, fmt.Errorf("the %s column %s cannot name folders: choose a text, long, boolean or date column", column.Type, column.Name)
		case !slices.Contains(s.By, column.Name):
			s.By = append(s.By, column.Name)
		}
	}
	if len(s.columns(t.Def)) == 0 {
		return s, fmt.Errorf("%s would leave no column for the files: use --by none", strings.Join(s.By, ", "))
	}
	_, err := schema.Zone(s.Timezone)
	return s, err
}

func (s Shape) String() string {
	return fmt.Sprintf("the table %s as --layout %s --by %s --timezone %s", s.Table, s.Layout, cmp.Or(strings.Join(s.By, ","), schema.NoColumn), s.Timezone)
}

// columns are those inside the files. Like Hive's, they lack what the folders say.
func (s Shape) columns(def *schema.Table) []schema.Column {
	return slices.DeleteFunc(slices.Clone(def.Columns), func(c schema.Column) bool {
		return c.Name == schema.SourceColumn || slices.Contains(s.By, c.Name)
	})
}

// exported is a column's name in the export, where the day has taken the name date.
func (s Shape) exported(def *schema.Table, column string) string {
	if column != dateKey || s.Time == "" {
		return column
	}
	for column += "_value"; def.Index(column) >= 0; {
		column += "_"
	}
	return column
}

// TimeColumn is the time's name in the files, as far as the shape tells.
func (s Shape) TimeColumn() string { return s.exported(&schema.Table{}, s.Time) }

// folder is where a day is. A table without a time is one day, whose label and folder are empty.
func (s Shape) folder(label string) string {
	switch {
	case label == "":
		return ""
	case s.Layout == Plain:
		return strings.ReplaceAll(label, "-", "/")
	}
	return dateKey + "=" + label
}

func (s Shape) flag(label string) string { return path.Join(s.folder(label), flagName) }

// dayOf finds the day whose folder a file is in.
func (s Shape) dayOf(name string) (label string, ok bool) {
	if s.Time == "" {
		return "", !strings.HasPrefix(name, source.ExportFolder+"/")
	}
	label = strings.ReplaceAll(strings.TrimPrefix(name, dateKey+"="), "/", "-")
	label = label[:min(len(label), len(time.DateOnly))]
	_, err := time.Parse(time.DateOnly, label)
	return label, err == nil && strings.HasPrefix(name, s.folder(label)+"/")
}

// escape spells a value in a folder's name. Letters of any script stay, as in Hive: Spark would read their escaped
// bytes as Latin-1, and Athena shows a projected value as it is spelled.
func escape(value string) string {
	// Readers compare the spelling with these before they unescape it.
	meansNull := strings.EqualFold(value, "null") || value == source.HiveNull
	var name strings.Builder
	for i, r := range value {
		atEdge := i == 0 || i == len(value)-1
		if r < unicode.MaxASCII+1 && (unicode.IsControl(r) || strings.ContainsRune("\"#$%'*+,/:;<=>?[\\]^`{|}", r)) ||
			r == ' ' && atEdge || i == 0 && meansNull {
			fmt.Fprintf(&name, "%%%02X", r)
		} else {
			name.WriteRune(r)
		}
	}
	return name.String()
}
