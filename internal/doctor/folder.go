package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tarn/internal/export"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/storage"
	"tarn/internal/wrangle"
)

// FolderRequest asks about a folder or an s3:// prefix of Parquet, JSON or CSV files.
type FolderRequest struct {
	Shell
	Path string
	// Time is the column of the rows' own time. The default is a guess, as in a load.
	Time string
	// Timezone is the zone of the folders' days. The default is UTC.
	Timezone string
	// Catalog, if set, is what Athena knows of the folder.
	Catalog *Catalog
	Now     time.Time
}

type file struct {
	source.File
	// content is nil unless the file was read.
	content *content
}

// dataset is the files below a root that are one table.
type dataset struct {
	FolderRequest
	report  *Report
	root    string // it ends with a slash
	files   []*file
	folders []*folder
	// exported says that Tarn has laid it out, as the user asked.
	exported bool
	zone     *time.Location
}

// Folder examines files that no lake holds. It writes nothing.
func Folder(ctx context.Context, r FolderRequest) (*Report, error) {
	listing, err := source.Find(ctx, []string{r.Path})
	if err != nil {
		return nil, err
	}
	root, err := source.Absolute(r.Path)
	if err != nil {
		return nil, err
	}
	d := &dataset{FolderRequest: r, report: &Report{Findings: []Finding{}}, root: strings.TrimSuffix(root, "/") + "/"}
	for _, f := range listing.Files {
		below, inside := strings.CutPrefix(f.Path, d.root)
		if !inside {
			return nil, fmt.Errorf("%s is no folder: name the folder or prefix that holds the files, with no pattern", r.Path)
		}
		if !tableMetadata.MatchString(below) {
			d.files = append(d.files, &file{File: f})
		}
	}
	if len(d.files) == 0 {
		return nil, fmt.Errorf("there are no files in %s", r.Path)
	}
	if shape, ok := readShape(ctx, d.root); ok {
		d.exported, d.Time, d.Timezone = true, cmp.Or(r.Time, shape.TimeColumn()), cmp.Or(r.Timezone, shape.Timezone)
	}
	if d.zone, err = schema.Zone(d.Timezone); err != nil {
		return nil, err
	}
	d.report.Files = len(d.files)
	if err := d.readSample(ctx); err != nil {
		return nil, err
	}
	if r.Time != "" && d.report.Opened > 0 && !slices.Contains(d.columns(), schema.ColumnName(r.Time)) {
		return nil, fmt.Errorf("--time: %w", schema.NotFound("column", r.Time, d.columns()))
	}
	d.sortIntoFolders()
	if r.Catalog != nil {
		if err := d.checkCoverage(); err != nil {
			return nil, err
		}
	}
	for _, table := range d.tables() {
		table.checkPathOrder()
		table.checkFileSizes()
		table.checkSkew()
		table.checkDays()
		table.checkNotations()
		table.checkTypes()
	}
	return d.report, nil
}

// tableMetadata is what Delta Lake, Hudi and Iceberg keep beside their rows.
var tableMetadata = regexp.MustCompile(`(^|/)(_delta_log/|metadata/[^/]*(\.avro|metadata\.json|version-hint\.text)$)`)

func readShape(ctx context.Context, root string) (shape export.Shape, ok bool) {
	listing, err := source.Find(ctx, []string{root + export.ShapeFile})
	if err != nil || len(listing.Files) != 1 {
		return shape, false
	}
	content, err := listing.Files[0].Open(new(atomic.Int64))
	if err != nil {
		return shape, false
	}
	defer content.Close()
	err = json.NewDecoder(io.LimitReader(content, schema.MaxRecordBytes)).Decode(&shape)
	return shape, err == nil
}

func (d *dataset) sortIntoFolders() {
	folders := map[string]*folder{}
	for _, f := range d.files {
		dir, _ := path.Split(d.below(f))
		if folders[dir] == nil {
			folders[dir] = newFolder(dir)
			d.folders = append(d.folders, folders[dir])
		}
		folders[dir].files = append(folders[dir].files, f)
	}
}

func (d *dataset) below(f *file) string { return f.Path[len(d.root):] }

func (d *dataset) read() []*file {
	return slices.DeleteFunc(slices.Clone(d.files), func(f *file) bool { return f.content == nil })
}

func (d *dataset) columns() []string {
	names := map[string]bool{}
	for _, f := range d.read() {
		for name := range f.content.types {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// tables takes the folders of a whole lake apart: side by side, those with mostly different columns are different tables.
func (d *dataset) tables() []*dataset {
	var parts []*dataset
	byName := map[string]*dataset{}
	for _, f := range d.folders {
		if len(f.levels) == 0 || f.levels[0].key != "" || f.inDate(0) {
			return []*dataset{d}
		}
		name := f.upTo(1)
		if byName[name] == nil {
			byName[name] = &dataset{FolderRequest: d.FolderRequest, report: d.report, root: d.root + name, zone: d.zone}
			parts = append(parts, byName[name])
		}
		byName[name].files = append(byName[name].files, f.files...)
	}
	all := len(d.columns())
	apart := slices.ContainsFunc(parts, func(part *dataset) bool { own := len(part.columns()); return own > 0 && 3*own <= 2*all })
	if len(parts) > 1 && (!apart || accountName.MatchString(d.folders[0].levels[0].value) || regionName.MatchString(d.folders[0].levels[0].value)) {
		return []*dataset{d}
	}
	var tables []*dataset
	for _, part := range parts {
		part.sortIntoFolders()
		tables = append(tables, part.tables()...)
	}
	if len(tables) == 1 {
		return []*dataset{d}
	}
	return tables
}

func (d *dataset) found(kind Kind, format string, args ...any) {
	d.report.Findings = append(d.report.Findings, Finding{Table: d.name(), Kind: kind, Evidence: fmt.Sprintf(format, args...), Fix: d.restructure()})
}

func (d *dataset) name() string { return strings.TrimSuffix(d.root, "/") }

var (
	accountName = regexp.MustCompile(`^\d{12}$`)
	regionName  = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-\d$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// restructure is the fix for all that lies in the files themselves. A load files each row by its own time, reads every
// notation of it, and settles one type for each column. The export then has few files, with the day first.
func (d *dataset) restructure() string {
	table := "tidy_" + notInName.ReplaceAllString(strings.ToLower(path.Base(d.root)), "_")
	table = table[:min(len(table), 64)]
	if _, reserved := schema.Owner(table); reserved {
		table += "_"
	}
	timeColumn := d.timeColumn()
	template, columns, by := d.template(timeColumn == "")
	load := []string{"load", table, template, "--time", cmp.Or(timeColumn, schema.NoColumn)}
	for _, role := range []string{"user", "app", "event"} {
		if len(wrangle.Candidates(role, columns)) > 1 {
			load = append(load, "--"+role, schema.NoColumn)
		}
	}
	if d.Timezone != "" {
		load = append(load, "--timezone", d.Timezone)
	}
	dest := d.name() + "-tidy"
	if storage.IsS3(d.root) && strings.Count(d.root, "/") == strings.Count("s3://bucket/", "/") {
		dest = table // a whole bucket has no place beside it
	}
	return d.Command(load...) + " && " + d.Command("table", "export", table, dest, "--layout", "hive", "--by", cmp.Or(strings.Join(by, ","), schema.NoColumn))
}

// template is a path for a load that keeps what bare folders say. Without a time in the rows, the date's levels are
// kept too, and returned as by.
func (d *dataset) template(keepDate bool) (template string, columns, by []string) {
	first, bare := d.folders[0], 0
	columns = d.columns()
	var names []string
	for i, l := range first.levels {
		name, varies := l.key, false
		for _, f := range d.folders {
			if len(f.levels) <= i { // a template would miss that folder's files
				return d.root + strings.Join(names[:bare], ""), columns, by
			}
			varies = varies || f.levels[i] != l
		}
		names = append(names, "*/")
		if name == "" && (varies && !first.inDate(i) || keepDate && first.inDate(i)) {
			for name = levelName(l, i); slices.Contains(columns, name); {
				name += "_folder"
			}
			names[i], bare = "{"+name+"}/", i+1
		}
		if columns = append(columns, schema.ColumnName(name)); keepDate && first.inDate(i) {
			by = append(by, name)
		}
	}
	return d.root + strings.Join(names[:bare], ""), columns, by
}

func levelName(l level, i int) string {
	switch {
	case l.key != "":
		return l.key
	case accountName.MatchString(l.value):
		return "account"
	case regionName.MatchString(l.value):
		return "region"
	}
	return fmt.Sprint("level", i+1)
}
