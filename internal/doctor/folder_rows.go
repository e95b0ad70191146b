package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/internal/profile"
)

// timeColumn is the one that most files have, or empty.
func (d *dataset) timeColumn() (column string) {
	files := map[string]int{}
	for _, f := range d.read() {
		if name := f.content.timeColumn; name != "" {
			if files[name]++; files[name] > files[column] {
				column = name
			}
		}
	}
	return column
}

// strays are the rows whose time lies outside their folder's date.
type strays struct {
	rows    int64
	files   int
	example string
}

// checkDays takes each row's day in the folders' zone, and also as the row itself spells it, and believes the way that
// fits better: many lakes file a time with an offset under its local day.
func (d *dataset) checkDays() {
	var rows int64
	var ways [2]strays
	for _, f := range d.folders {
		for _, file := range f.files {
			if file.content == nil || !f.dated() {
				continue
			}
			rows += file.content.times
			for way, days := range file.content.days {
				before := ways[way].rows
				for _, day := range slices.Sorted(maps.Keys(days)) {
					if at := time.Unix(int64(day)*24*60*60, 0).UTC(); at.Before(f.start) || !at.Before(f.end) {
						ways[way].rows += days[day]
						ways[way].example = cmp.Or(ways[way].example,
							fmt.Sprintf("%s has %s of %s", d.below(file), count(days[day], "row"), at.Format(time.DateOnly)))
					}
				}
				if ways[way].rows > before {
					ways[way].files++
				}
			}
		}
	}
	if best := slices.MinFunc(ways[:], func(a, b strays) int { return cmp.Compare(a.rows, b.rows) }); best.rows > 0 {
		d.found(WrongPartition, "%d of the %s read (%s), in %s, have a time (%s) outside their folder's date in %s, so a filter on both misses them: %s",
			best.rows, count(rows, "row"), profile.Percent(float64(best.rows)/float64(rows)), count(best.files, "file"), d.timeColumn(), d.zone, best.example)
	}
}

// sightings has the first file with each variant of something, and how many have it.
type sightings map[string]*sighting

type sighting struct {
	first string
	files int
}

func (s sightings) add(variant, where string) {
	if s[variant] == nil {
		s[variant] = &sighting{first: where}
	}
	s[variant].files++
}

func (s sightings) String() string {
	var parts []string
	for _, variant := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, fmt.Sprintf("%s in %s (%s)", variant, count(s[variant].files, "file"), s[variant].first))
	}
	return strings.Join(parts, ", ")
}

func (d *dataset) notations() sightings {
	notations, column := sightings{}, d.timeColumn()
	for _, f := range d.read() {
		if f.content.timeColumn == column {
			for notation, example := range f.content.notations {
				notations.add(notation, example+" in "+d.below(f))
			}
		}
	}
	return notations
}

func (d *dataset) checkNotations() {
	if notations := d.notations(); len(notations) > 1 {
		d.found(MixedTimestamps, "%s is written in %d ways: %s", d.timeColumn(), len(notations), notations)
	}
}

// checkTypes makes one finding of all columns, since they have one fix.
func (d *dataset) checkTypes() {
	columns := map[string]sightings{}
	for _, f := range d.read() {
		for name, types := range f.content.types {
			for _, t := range types {
				if columns[name] == nil {
					columns[name] = sightings{}
				}
				columns[name].add(t, d.below(f))
			}
		}
	}
	if len(d.notations()) > 1 { // which has its own finding
		delete(columns, d.timeColumn())
	}
	const mostNamed = 5
	var conflicts []string
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		types := columns[name]
		if types[integer] != nil || types[floating] != nil { // a number in a text file goes with either
			delete(types, number)
		}
		if len(types) > 1 {
			conflicts = append(conflicts, fmt.Sprintf("%s is %s", name, types))
		}
	}
	if more := len(conflicts) - mostNamed; more > 0 {
		conflicts = append(conflicts[:mostNamed], "and so for "+count(more, "more column"))
	}
	if len(conflicts) > 0 {
		d.found(TypeConflicts, "%s", strings.Join(conflicts, "; "))
	}
}
