package doctor

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// folder is the files that lie directly in one folder of a dataset.
type folder struct {
	// path is below the dataset's root. It is empty or ends with a slash.
	path   string
	levels []level
	// The levels from dateFrom up to dateEnd name the days from start up to end. Without a date, both are 0.
	dateFrom, dateEnd int
	start, end        time.Time
	files             []*file
}

// level is one folder's name. Its key is empty unless that is key=value.
type level struct{ key, value string }

func (l level) String() string { return strings.TrimPrefix(l.key+"="+l.value, "=") }

func (f *folder) dated() bool { return f.dateEnd > 0 }

func (f *folder) inDate(i int) bool { return f.dateFrom <= i && i < f.dateEnd }

// upTo is the path of the first n levels.
func (f *folder) upTo(n int) string {
	return strings.Join(strings.SplitAfter(f.path, "/")[:n], "")
}

func (f *folder) bytes() (sum int64) {
	for _, file := range f.files {
		sum += file.Size
	}
	return sum
}

func newFolder(path string) *folder {
	f := &folder{path: path}
	for name := range strings.SplitAfterSeq(path, "/") {
		if name == "" {
			break
		}
		name = name[:len(name)-1]
		if key, value, ok := strings.Cut(name, "="); ok && key != "" {
			f.levels = append(f.levels, level{key, value})
		} else {
			f.levels = append(f.levels, level{"", name})
		}
	}
	for i := range f.levels {
		if n := f.readDate(f.levels[i:]); n > 0 {
			f.dateFrom, f.dateEnd = i, i+n
			break
		}
	}
	return f
}

var (
	wholeDate = regexp.MustCompile(`^((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:\d\d|(?:[-_T ]|%20)\d\d.*)?$`)
	yearMonth = regexp.MustCompile(`^((?:19|20)\d\d)-(\d\d)$`)
	// dateParts are the keys of the levels of a date, from the year down.
	dateParts = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^(|y|yr|yyyy|.*year)$`), regexp.MustCompile(`(?i)^(|m|mo|mon|mm|.*month)$`),
		regexp.MustCompile(`(?i)^(|d|dd|.*day|date)$`), regexp.MustCompile(`(?i)^(|h|hr|hh|.*hour)$`), regexp.MustCompile(`(?i)^(|min|.*minute)$`),
	}
	partRanges = [][2]int{{1970, 2099}, {1, 12}, {1, 31}, {0, 23}, {0, 59}}
)

// readDate takes the date that levels start with, and returns how many of them it spans.
func (f *folder) readDate(levels []level) (n int) {
	var parts []int
	match := wholeDate.FindStringSubmatch(levels[0].value)
	if match == nil {
		match = yearMonth.FindStringSubmatch(levels[0].value)
	}
	if match != nil && !strings.HasSuffix(strings.ToLower(levels[0].key), "id") {
		for _, digits := range match[1:] {
			part, _ := strconv.Atoi(digits) // they are digits
			parts = append(parts, part)
		}
		n = 1
	}
	for ; n < len(levels) && len(parts) < len(dateParts); n++ {
		part, err := strconv.Atoi(levels[n].value)
		if within := partRanges[len(parts)]; err != nil || part < within[0] || part > within[1] || !dateParts[len(parts)].MatchString(levels[n].key) {
			break
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 || len(parts) == 1 && levels[0].key == "" {
		return 0
	}
	date, length := [3]int{0, 1, 1}, [3]int{}
	length[copy(date[:], parts)-1] = 1
	f.start = time.Date(date[0], time.Month(date[1]), date[2], 0, 0, 0, 0, time.UTC)
	if f.end = f.start.AddDate(length[0], length[1], length[2]); int(f.start.Month()) != date[1] || f.start.Day() != date[2] {
		return 0
	}
	return n
}
