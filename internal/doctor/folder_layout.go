package doctor

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/profile"
)

const (
	// smallBytes is the size below which opening a file costs a reader about as much as reading it.
	smallBytes = 8_000_000
	// crowded is how many small files there must be, where one would do, to count.
	crowded = 4
	// A few small files cost nothing. Where each has a partition of its own, it takes more, since those can be pruned.
	manyInOnePlace, manyPartitions = 20, 100

	// A value is skewed if it has this share of the bytes, and so many times those of the median of the others.
	skewedShare, skewedTimes = 0.5, 5
)

func median(numbers []int64) int64 {
	slices.Sort(numbers)
	return numbers[len(numbers)/2]
}

// checkPathOrder finds a date that cannot be listed without first listing other folders.
func (d *dataset) checkPathOrder() {
	prefixes := map[string]bool{}
	var example *folder
	for _, f := range d.folders {
		if f.dated() && f.dateFrom > 0 {
			prefixes[f.upTo(f.dateFrom)], example = true, cmp.Or(example, f)
		}
	}
	if len(prefixes) < 2 || len(prefixes) == 2 && example.dateFrom < 2 {
		return
	}
	var above []string
	for i, l := range example.levels[:example.dateFrom] {
		if slices.ContainsFunc(d.folders, func(f *folder) bool { return f.dateFrom > i && f.levels[i] != l }) {
			above = append(above, levelName(l, i))
		}
	}
	d.found(PathOrder, "the date is buried under %s, as in %s: one day's rows lie under %s, and a query by time must list them all",
		cmp.Or(strings.Join(above, " and "), "other folders"), example.upTo(example.dateEnd), count(len(prefixes), "folder"))
}

// checkFileSizes counts small files against the places that need one: the folders, and then the days.
func (d *dataset) checkFileSizes() {
	if d.exported {
		return
	}
	var sizes []int64
	folders, mergeable, days := 0, 0, map[int64]bool{}
	for _, f := range d.folders {
		before := len(sizes)
		for _, file := range f.files {
			if file.Size < smallBytes {
				sizes = append(sizes, file.Size)
			}
		}
		if len(sizes) > before {
			folders, days[f.start.Unix()] = folders+1, true
		}
		if len(sizes)-before >= crowded {
			mergeable += len(sizes) - before
		}
	}
	small := len(sizes)
	if mergeable < manyInOnePlace && (small < manyPartitions || small < crowded*len(days) || 2*small < len(d.files)) {
		return
	}
	where := count(folders, "folder")
	if d.folders[0].dated() {
		where += " of " + count(len(days), "date")
	}
	d.found(SmallFiles, "%s of %s are under %s, with a median of %s, in %s", humanize.Comma(int64(small)), count(len(d.files), "file"), size(smallBytes), size(median(sizes)), where)
}

// bucketInName is how Hive, Spark, Trino and Athena number a bucket's file.
var bucketInName = regexp.MustCompile(`/(?:.*bucket[-_](\d+)[^/]*|part-.*_(\d{5})\.c\d{3}[^/]*|(\d{6})_\d[^/]*)$`)

// checkSkew weighs the values of each level but the date's, and the buckets.
func (d *dataset) checkSkew() {
	if d.exported {
		return
	}
	weights := map[string]map[string]int64{}
	add := func(name, value string, bytes int64) {
		if weights[name] == nil {
			weights[name] = map[string]int64{}
		}
		weights[name][value] += bytes
	}
	for _, f := range d.folders {
		for i, l := range f.levels {
			if !f.inDate(i) {
				add(levelName(l, i), l.String(), f.bytes())
			}
		}
		for _, file := range f.files {
			if match := bucketInName.FindStringSubmatch(file.Path[len(d.root)+len(f.path)-1:]); match != nil {
				add("the files' bucket", "bucket "+strings.Join(match[1:], ""), file.Size)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if top, share, times := heaviest(weights[name]); share >= skewedShare && times >= skewedTimes {
			d.found(Skew, "of the %d values of %s, %s has %s of the bytes, %.0f times as many as a typical other one: a query waits for that one, and filters on it save little",
				len(weights[name]), name, top, profile.Percent(share), times)
		}
	}
}

// heaviest is the value with the most weight, its share, and its weight over the median of the others. Two values are
// never skewed: one of them is simply the rare case.
func heaviest(weights map[string]int64) (top string, share, times float64) {
	if len(weights) < 3 {
		return "", 0, 0
	}
	var sum int64
	for value, weight := range weights {
		if sum += weight; top == "" || weight > weights[top] {
			top = value
		}
	}
	sorted := slices.Sorted(maps.Values(weights))
	return top, float64(weights[top]) / float64(max(sum, 1)), float64(weights[top]) / float64(max(median(sorted[:len(sorted)-1]), 1))
}
