package export

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// day is the table's files that may have rows of one day.
type day struct {
	label  string
	number int32
	files  []*lake.File
	// fingerprint changes with the rows and the columns, and not with compaction.
	fingerprint string
}

func daysOf(t *lake.Table, s Shape) (map[string]*day, error) {
	days := map[string]*day{}
	for _, f := range t.Files {
		first, last, err := span(t, f, s)
		if err != nil {
			return nil, err
		}
		for number := first; number <= last; number++ {
			label := ""
			if s.Time != "" {
				label = schema.Daily.Label(number)
			}
			if days[label] == nil {
				days[label] = &day{label: label, number: number}
			}
			days[label].files = append(days[label].files, f)
		}
	}
	// All files have the same columns, since most readers take those of the first.
	var columns []byte
	for _, c := range t.Def.Columns {
		columns = fmt.Appendln(columns, c.ID, c)
	}
	for _, d := range days {
		d.fingerprint = fmt.Sprintf("%016x", xxh3.Hash(fmt.Append(slices.Clip(columns), lake.OriginOf(d.files...).Mark)))
	}
	return days, nil
}

// span is the first and last day of a file's rows.
func span(t *lake.Table, f *lake.File, s Shape) (first, last int32, err error) {
	if s.Time == "" {
		return 0, 0, nil
	}
	column := t.Def.Columns[t.Def.Index(s.Time)]
	stats := f.Stats(column.ID)
	if column.Type != schema.Timestamp || stats.Nulls > 0 || stats.Low == nil {
		return 0, 0, fmt.Errorf("not every row of %s has a timestamp in %s, so it cannot be filed by day", t.Name, s.Time)
	}
	zone, err := schema.Zone(s.Timezone)
	if err != nil {
		return 0, 0, err
	}
	dayOf := func(bound []byte) int32 {
		at := time.UnixMicro(int64(binary.LittleEndian.Uint64(bound))).In(zone)
		_, offset := at.Zone()
		return schema.Daily.Of(at.UnixMicro() + int64(offset)*1e6)
	}
	return dayOf(stats.Low), dayOf(stats.High), nil
}

// A file's name says that Tarn wrote it, from what, and how many files its day has. So one listing tells all, and
// there is no record that a crash could leave behind the files.
const fileFormat = "tarn-%s-%d-of-%d.parquet"

var ownFile = regexp.MustCompile(`^tarn-([0-9a-f]{16})-\d+-of-(\d+)\.parquet$`)

// storedDay is a day's folder in the destination.
type storedDay struct {
	files   []storedFile
	flagged bool
	// foreign is a file that readers would take for part of the day, or a flag that Tarn did not write.
	foreign string
}

type storedFile struct {
	name, fingerprint string
	of                int
}

func (d *storedDay) holds(fingerprint string) bool {
	return d.flagged && len(d.files) > 0 && !slices.ContainsFunc(d.files, func(f storedFile) bool {
		return f.fingerprint != fingerprint || f.of != len(d.files)
	})
}

// sortOut files a listing by day. Unless an export has claimed the destination, nothing in it is Tarn's.
func sortOut(listing []entry, s Shape, claimed bool) map[string]*storedDay {
	days := map[string]*storedDay{}
	for _, e := range listing {
		label, inDay := s.dayOf(e.name)
		own, flag := ownFile.FindStringSubmatch(path.Base(e.name)), e.name == s.flag(label)
		if !inDay || !flag && (source.Hidden(e.name) || path.Ext(e.name) == ".txt") {
			continue
		}
		if days[label] == nil {
			days[label] = &storedDay{}
		}
		switch d := days[label]; {
		case claimed && flag && e.size == 0:
			d.flagged = true
		case claimed && own != nil:
			of, _ := strconv.Atoi(own[2]) // too many digits make a day that is not whole
			d.files = append(d.files, storedFile{e.name, own[1], of})
		case d.foreign == "" || !flag:
			d.foreign = e.name
		}
	}
	return days
}

// claim settles the shape, and looks at both sides. It changes nothing unless the export can go ahead.
func (r *run) claim(ctx context.Context) error {
	var earlier *Shape
	if content, err := r.dest.read(ctx, ShapeFile); err == nil {
		if earlier = new(Shape); json.Unmarshal(content, earlier) != nil || earlier.UUID == "" {
			return fmt.Errorf("%s/%s is damaged, or not Tarn's: export to another place", r.dest.url(), ShapeFile)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	shape, err := shapeOf(r.table, r.Request, earlier)
	if err != nil {
		return err
	}
	differs := earlier != nil && !reflect.DeepEqual(*earlier, shape)
	if differs && !r.Replace {
		what := earlier.String()
		if what == shape.String() {
			what = "another table named " + earlier.Table
		}
		return fmt.Errorf("%s holds an export of %s: choose another place, or remove that export with --replace", r.dest.url(), what)
	}
	listing, err := r.dest.list(ctx)
	if err != nil {
		return err
	}
	if earlier == nil && slices.ContainsFunc(listing, func(e entry) bool { return e.name == ddlFile }) {
		return fmt.Errorf("%s/%s was not written by this export: move it, or export to another place", r.dest.url(), ddlFile)
	}
	if r.days, err = daysOf(r.table, shape); err != nil {
		return err
	}
	var outdated map[string]*storedDay
	if differs {
		outdated = sortOut(listing, *earlier, true)
		maps.DeleteFunc(outdated, func(_ string, d *storedDay) bool { return len(d.files) == 0 })
		listing = slices.DeleteFunc(listing, func(e entry) bool {
			label, inDay := earlier.dayOf(e.name)
			return inDay && outdated[label] != nil && (ownFile.MatchString(path.Base(e.name)) || e.name == earlier.flag(label) && outdated[label].flagged)
		})
	}
	stored := sortOut(listing, shape, earlier != nil)
	r.stored = stored
	for _, label := range r.labels() {
		if d := stored[label]; d != nil && d.foreign != "" && r.days[label] != nil {
			problem := fmt.Sprintf("%s/%s was not written by this export, and readers would take it for part of it", r.dest.url(), d.foreign)
			if !r.current(label) {
				return errors.New(problem + ": move it, or export to another place")
			}
			r.notef("%s", problem)
		}
	}
	if differs {
		r.shape, r.stored = *earlier, outdated
		for _, label := range slices.Sorted(maps.Keys(outdated)) {
			if err := r.withdraw(ctx, label); err != nil {
				return err
			}
		}
	}
	if r.shape, r.stored = shape, stored; earlier != nil && !differs {
		return nil
	}
	content, err := json.Marshal(shape)
	if err != nil {
		return err
	}
	return r.dest.write(ctx, ShapeFile, content)
}
