package clock

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// writtenLayout is a usual way to write a time, in Go's notation.
type writtenLayout struct {
	layout string
	// swapped is the layout with the month first, if the day and the month are both numbers.
	swapped string
}

func writtenLayouts() (layouts []writtenLayout) {
	var clocks []string
	for _, clock := range []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04PM", "T15:04:05"} {
		clocks = append(clocks, clock, clock+" Z07:00", clock+" Z0700", clock+"Z07:00", clock+"Z0700")
	}
	for _, clock := range append([]string{""}, clocks...) {
		for _, mark := range []string{"/", ".", "-"} {
			layouts = append(layouts, writtenLayout{layout: "2006" + mark + "1" + mark + "2" + clock})
			for _, year := range []string{"2006", "06"} {
				if mark == "-" && year == "06" {
					continue // 24-03-14 has its year first as often as last
				}
				layouts = append(layouts, writtenLayout{"2" + mark + "1" + mark + year + clock, "1" + mark + "2" + mark + year + clock})
			}
		}
		for _, date := range []string{"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006"} {
			layouts = append(layouts, writtenLayout{layout: date + clock})
		}
	}
	for _, layout := range []string{
		"20060102T150405Z0700", "20060102T150405", "20060102 150405", "2/Jan/2006:15:04:05 Z0700",
		"Jan 2 15:04:05 2006", "Jan 2 15:04:05 Z0700 2006", "2006-01-02 15:04:05 Z0700 MST",
	} {
		layouts = append(layouts, writtenLayout{layout: layout})
	}
	return layouts
}

// layoutsByShape spares trying hundreds of layouts on each value, most of all on one that is no time.
var layoutsByShape = sync.OnceValue(func() map[string][]writtenLayout {
	byShape := map[string][]writtenLayout{}
	for _, w := range writtenLayouts() {
		for _, zone := range []*time.Location{time.UTC, time.FixedZone("CET", 3600)} {
			if s := shape(time.Time{}.In(zone).Format(w.layout)); !slices.Contains(byShape[s], w) {
				byShape[s] = append(byShape[s], w)
			}
		}
	}
	return byShape
})

// shape is a time's punctuation, with 0 for a number and a for a word. Signs, repeated spaces and fractions do not count.
func shape(text string) string {
	marks := make([]byte, 0, 32)
	for _, c := range []byte(text) {
		switch {
		case isDigit(c):
			c = '0'
		case (c|0x20)-'a' < 26:
			c = 'a'
		case c == '+':
			c = '-'
		}
		if len(marks) == 0 || marks[len(marks)-1] != c {
			marks = append(marks, c)
		}
	}
	return strings.Replace(string(marks), ":0.0", ":0", 1)
}

var (
	// What adds nothing to a time: a weekday before it, and a zone's name after its offset.
	weekday    = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]* `)
	zoneName   = regexp.MustCompile(`(:\d\d.*?(?:[-+]\d\d:?\d\d|Z)) ?[(\[][^()\[\]]*[)\]]$`)
	plainWords = strings.NewReplacer(", ", " ", " AT ", " ", "\u202f", " ", "\u00a0", " ", "GMT+", "+", "GMT-", "-", "GMT", "Z", "UTC", "Z")
)

// written reads a time as people and spreadsheets write it.
func (c *Clock) written(text string) (Reading, error) {
	if strings.HasSuffix(text, ")") || strings.HasSuffix(text, "]") {
		text = zoneName.ReplaceAllString(text, "$1")
	}
	if len(text) < len("1/2/24") || len(text) > 64 || !strings.ContainsAny(text, "0123456789") {
		return Reading{}, errNoTime
	}
	if text = plainWords.Replace(strings.ToUpper(text)); !isDigit(text[0]) {
		text = weekday.ReplaceAllString(text, "")
	}
	for _, w := range layoutsByShape()[shape(text)] {
		micros, ok := c.parseLayout(w.layout, text)
		if w.swapped == "" && ok {
			return Reading{Micros: micros}, nil
		} else if w.swapped == "" {
			continue
		}
		other, otherOK := c.parseLayout(w.swapped, text)
		if !ok && !otherOK {
			continue
		}
		var r Reading
		ok, otherOK = ok && c.order&DayFirst != 0, otherOK && c.order&MonthFirst != 0
		switch {
		case ok && otherOK && micros == other:
			r = Reading{Micros: micros}
		case ok && otherOK:
			r = Reading{Micros: micros, Order: DayFirst | MonthFirst, Other: other}
		case ok:
			r = Reading{Micros: micros, Order: DayFirst}
		case otherOK:
			r = Reading{Micros: other, Order: MonthFirst}
		default:
			return r, errors.New("its day and month are not in the order that --time-format gives")
		}
		return r, nil
	}
	return Reading{}, errNoTime
}

func (c *Clock) parseLayout(layout, text string) (int64, bool) {
	if at := strings.Index(layout, "05"+bareFraction); at >= 0 && len(text) > at+2 {
		layout, text = strings.Replace(layout, bareFraction, "", 1), text[:at+2]+"."+text[at+2:]
	}
	t, err := time.ParseInLocation(layout, text, c.zone)
	if err != nil && c.layout != "" && strings.Contains(layout, "Z0700") { // %z takes a colon too
		t, err = time.ParseInLocation(strings.Replace(layout, "Z0700", "Z07:00", 1), text, c.zone)
	}
	return t.UnixMicro(), err == nil
}

// bareFraction marks a fraction of a second that has no point before it, which Go's layouts cannot say.
const bareFraction = "\x00"

var (
	strftimeTokens = strings.NewReplacer(
		"%Y%m%d", "20060102", "%d%m%Y", "02012006", "%m%d%Y", "01022006", "%y%m%d", "060102",
		"%Y", "2006", "%y", "06", "%m", "1", "%-m", "1", "%d", "2", "%-d", "2", "%e", "_2", "%j", "002", "%b", "Jan", "%B", "January",
		"%a", "Mon", "%A", "Monday", "%H", "15", "%-H", "15", "%I", "3", "%-I", "3", "%M", "04", "%S", "05", "%p", "PM",
		".%f", "", ",%f", "", ".%g", "", "%f", bareFraction, "%g", bareFraction, "%:z", "Z07:00", "%z", "Z0700", "%F", "2006-01-02", "%T", "15:04:05", "%%", "%")
	javaTokens = strings.NewReplacer(
		"yyyyMMdd", "20060102", "ddMMyyyy", "02012006", "MMddyyyy", "01022006", "yyMMdd", "060102", "'T'", "T", "'Z'", "Z07",
		"yyyy", "2006", "YYYY", "2006", "yy", "06", "MMMM", "January", "MMM", "Jan", "MM", "1", "M", "1", "dd", "2", "DD", "2", "d", "2",
		"EEEE", "Monday", "EEE", "Mon", "HH", "15", "H", "15", "hh", "3", "h", "3", "mm", "04", "ss", "05", "a", "PM",
		".SSSSSSSSS", "", ".SSSSSS", "", ".SSS", "", ",SSS", "", "SSSSSS", bareFraction, "SSS", bareFraction, "XXX", "Z07:00", "XX", "Z0700", "X", "Z07", "Z", "Z0700")
)

// layoutOf turns a format in the notation of strftime, Java or Go into Go's.
func layoutOf(format string) (string, error) {
	layout := format
	if strings.Contains(format, "%") {
		layout = strftimeTokens.Replace(format)
	} else if !strings.Contains(format, "2006") {
		layout = javaTokens.Replace(format)
	}
	// A layout that cannot carry a date there and back would misread every row.
	day, bare := time.Date(2019, 11, 23, 0, 0, 0, 0, time.UTC), strings.ReplaceAll(layout, bareFraction, "")
	if back, err := time.Parse(bare, day.Format(bare)); err != nil || !back.Equal(day) || strings.Contains(layout, "%") || strings.Contains(layout, "MST") {
		return "", fmt.Errorf("--time-format %q does not describe a date: write it like %%d.%%m.%%Y %%H:%%M or dd.MM.yyyy HH:mm, "+
			"or use dmy, mdy, days, excel, seconds, millis, micros or nanos", format)
	}
	return layout, nil
}
