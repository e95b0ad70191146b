package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"tarn/internal/export"
)

// checkCoverage finds folders that Athena would pass over without an error.
func (d *dataset) checkCoverage() error {
	switch c := d.Catalog; {
	case len(c.Keys) == 0:
	case c.projected():
		return d.checkProjection()
	case c.Listed:
		d.checkListing()
	default:
		d.report.notef("the DDL has no projection, so Glue has the partitions: --glue DATABASE.TABLE checks those")
	}
	return nil
}

// placed gives the folders that lie in a location, by their paths as the catalog knows them. If the root is elsewhere,
// it is taken for a copy of the location, or of a folder above it.
func (d *dataset) placed(location string) (paths []string, folders []*folder) {
	root := d.root
	if !strings.HasPrefix(root, location) && !strings.HasPrefix(location, root) {
		root = location
		for i := range len(location) - 1 {
			if location[i] == '/' && slices.ContainsFunc(d.folders, func(f *folder) bool { return strings.HasPrefix(f.path, location[i+1:]) }) {
				root = location[:i+1]
				break
			}
		}
	}
	for _, f := range d.folders {
		if strings.HasPrefix(root+f.path, location) {
			paths, folders = append(paths, root+f.path), append(folders, f)
		}
	}
	if len(folders) == 0 {
		d.report.notef("no file is in the table's location, %s", location)
	}
	return paths, folders
}

// hidden is folders that no query reads.
type hidden []*folder

func (h hidden) String() string {
	var files int
	var bytes int64
	for _, f := range h {
		files, bytes = files+len(f.files), bytes+f.bytes()
	}
	return fmt.Sprintf("%s (%s, %s), such as %s", count(len(h), "folder"), count(files, "file"), size(bytes), cmp.Or(h[0].path, "the top one"))
}

func (d *dataset) foundInAthena(fix, format string, args ...any) {
	d.report.Findings = append(d.report.Findings, Finding{Table: d.name(), Kind: Uncovered, Evidence: fmt.Sprintf(format, args...), Fix: fix, InAthena: true})
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func (d *dataset) checkProjection() error {
	c := d.Catalog
	location, template := asFolder(c.Location), c.Properties["storage.location.template"]
	projections := map[string]projection{}
	hive := location
	for _, key := range c.Keys {
		p, err := c.projection(key, d.Now)
		if err != nil {
			return err
		}
		projections[key], hive = p, hive+key+"=${"+key+"}/"
	}
	template = asFolder(cmp.Or(template, hive))
	if !strings.HasPrefix(template, location) {
		fixed, _, _ := strings.Cut(template, "${")
		location = fixed[:strings.LastIndex(fixed, "/")+1]
	}
	matcher, keys, err := compileTemplate(template, projections)
	if err != nil {
		return err
	}
	var unspelled hidden
	outside, values := map[string]hidden{}, map[string]map[string]bool{}
	paths, folders := d.placed(location)
	for i, path := range paths {
		match := matcher.FindStringSubmatch(path)
		spelled := match != nil
		for k := 0; spelled && k < len(keys); k++ {
			spelled = projections[keys[k]].spells(match[k+1])
		}
		if !spelled {
			unspelled = append(unspelled, folders[i])
			continue
		}
		for k, key := range keys {
			if value := match[k+1]; !projections[key].covers(value) && slices.Index(keys, key) == k {
				if values[key] == nil {
					values[key] = map[string]bool{}
				}
				outside[key], values[key][value] = append(outside[key], folders[i]), true
			}
		}
	}
	if len(unspelled) > 0 {
		d.found(Uncovered, "no value of the projection spells %s: the template is %s", unspelled, template)
	}
	for _, key := range c.Keys {
		d.checkRange(key, projections[key], slices.Sorted(maps.Keys(values[key])), outside[key])
	}
	return nil
}

func (d *dataset) checkRange(key string, p projection, values []string, folders hidden) {
	property, widened := p.widened(values)
	property = "projection." + key + "." + property
	fix := fmt.Sprintf("ALTER TABLE %s SET TBLPROPERTIES (%s = %s);", d.Catalog.quotedName(), export.AthenaText(property), export.AthenaText(widened))
	if len(folders) > 0 {
		d.foundInAthena(fix, "%s is %.200q, which leaves out %s: queries get no rows and no error for %s", property, d.Catalog.Properties[property], some(values), folders)
	} else if end, ends := p.ending(); ends {
		d.foundInAthena(fix, "%s ends with %s, and today is %s: later rows will be missing from every query, with no error", property, end, d.Now.UTC().Format(time.DateOnly))
	}
}

// compileTemplate gives a pattern with a group for each placeholder, and their keys.
func compileTemplate(template string, projections map[string]projection) (_ *regexp.Regexp, keys []string, err error) {
	pattern, end := "^", 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		key := strings.ToLower(template[at[2]:at[3]])
		p := projections[key]
		if p == nil {
			return nil, nil, fmt.Errorf("storage.location.template names %q, which is no partition column", key)
		}
		pattern += fmt.Sprintf("%s([^/]*(?:/[^/]*){0,%d})", regexp.QuoteMeta(template[end:at[0]]), p.slashes())
		keys, end = append(keys, key), at[1]
	}
	matcher, err := regexp.Compile(pattern + regexp.QuoteMeta(template[end:]))
	if err != nil {
		return nil, nil, fmt.Errorf("storage.location.template: %w", err)
	}
	return matcher, keys, nil
}

const (
	// partitionsAtOnce keeps a statement well under Athena's 256 KiB.
	partitionsAtOnce = 100
	// Beyond mostSpelledOut partitions, MSCK REPAIR is the handier fix, though it is slow.
	mostSpelledOut = 20
)

func (d *dataset) checkListing() {
	c, listed := d.Catalog, map[string]bool{}
	location := asFolder(c.Location)
	for _, partition := range c.Partitions {
		listed[asFolder(partition)] = true
	}
	var unlisted, unfit hidden
	var additions []string
	added, allHive := map[string]bool{}, true
	paths, folders := d.placed(location)
	for i, path := range paths {
		if inListed(path, listed) {
			continue
		}
		f := newFolder(path[len(location):])
		values, depth, hive := f.partition(c.Keys)
		switch {
		case hive && c.Repaired:
		case values == nil:
			unfit = append(unfit, folders[i])
		default:
			if unlisted, allHive = append(unlisted, folders[i]), allHive && hive; !added[f.upTo(depth)] {
				added[f.upTo(depth)] = true
				additions = append(additions, fmt.Sprintf("PARTITION (%s) LOCATION %s", strings.Join(values, ", "), export.AthenaText(location+f.upTo(depth))))
			}
		}
	}
	if len(unfit) > 0 {
		d.found(Uncovered, "the partition columns %s do not fit %s", strings.Join(c.Keys, ", "), unfit)
	}
	if len(unlisted) == 0 {
		return
	}
	var statements []string
	for chunk := range slices.Chunk(additions, partitionsAtOnce) {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD IF NOT EXISTS %s;", c.quotedName(), strings.Join(chunk, " ")))
	}
	if allHive && len(additions) > mostSpelledOut {
		statements = []string{"MSCK REPAIR TABLE " + c.quotedName() + ";"}
	}
	d.foundInAthena(strings.Join(statements, "\n"), "the catalog lists %s, and none of them has %s: queries get no rows and no error for those",
		count(len(listed), "partition"), unlisted)
}

func inListed(path string, listed map[string]bool) bool {
	for i := range path {
		if path[i] == '/' && listed[path[:i+1]] {
			return true
		}
	}
	return false
}

// partition gives the folder's value for each key, as key = 'value', and how many levels those take. Without a level
// for each key, the levels of the date are one value. It is nil if the keys do not fit.
func (f *folder) partition(keys []string) (values []string, depth int, hive bool) {
	hive = len(f.levels) >= len(keys)
	for i := 0; hive && i < len(keys); i++ {
		hive = f.levels[i].key == keys[i]
	}
	levels, depth := f.levels, len(keys)
	if !hive && len(levels) > len(keys) && f.dated() {
		levels, depth = slices.Concat(levels[:f.dateFrom], []level{{value: f.start.Format(time.DateOnly)}}, levels[f.dateEnd:]), len(levels)
		if f.dateEnd-f.dateFrom != 3 {
			return nil, 0, false
		}
	}
	if !hive && len(levels) != len(keys) {
		return nil, 0, false
	}
	for i, key := range keys {
		value := levels[i].value
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		values = append(values, export.AthenaName(key)+" = "+export.AthenaText(value))
	}
	return values, depth, hive
}
