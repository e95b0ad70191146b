package clock

import (
	"time"

	"tarn/internal/schema"
)

// Stamp is a time as it was written.
type Stamp struct {
	Micros int64 // since 1970, on the writer's clock unless zoned
	Zoned  bool
}

// In is the instant that the stamp stands for, if a clock in zone wrote it.
func (s Stamp) In(zone *time.Location) int64 {
	if s.Zoned || zone == time.UTC {
		return s.Micros
	}
	t := time.UnixMicro(s.Micros).UTC()
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone).UnixMicro()
}

// twoDigits is the number at text[at], or a large one if there is none.
func twoDigits(text []byte, at int) int {
	if at+1 < len(text) && isDigit(text[at]) && isDigit(text[at+1]) {
		return int(text[at]-'0')*10 + int(text[at+1]-'0')
	}
	return 1 << 20
}

// daysBefore[m] is how many days of an ordinary year come before month m+1.
var daysBefore = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// ParseISO reads an ISO 8601 date, with or without a time and a zone. Nearly every row has one, and time.Parse would
// take a tenth of a load. Digits beyond microseconds are cut.
func ParseISO(text []byte) (Stamp, bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return Stamp{}, false
	}
	year, month, day := twoDigits(text, 0)*100+twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 {
		return Stamp{}, false
	}
	leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
	if day > daysBefore[month]-daysBefore[month-1] && (!leap || month != 2 || day != 29) {
		return Stamp{}, false
	}
	const daysBefore1970 = 719162
	past := year - 1
	days := past*365 + past/4 - past/100 + past/400 + daysBefore[month-1] + day - 1 - daysBefore1970
	if leap && month > 2 {
		days++
	}
	s := Stamp{Micros: int64(days) * schema.MicrosPerDay}
	if len(text) == 10 {
		return s, true
	}
	hour, minute, second := twoDigits(text, 11), twoDigits(text, 14), 0
	if hour > 23 || minute > 59 || text[13] != ':' || text[10]|0x20 != 't' && text[10] != ' ' {
		return Stamp{}, false
	}
	i := 16
	if i < len(text) && text[i] == ':' {
		if second, i = twoDigits(text, 17), 19; second > 60 {
			return Stamp{}, false
		}
		if i+1 < len(text) && (text[i] == '.' || text[i] == ',') && isDigit(text[i+1]) {
			units := []int64{100_000, 10_000, 1000, 100, 10, 1}
			for i++; i < len(text) && isDigit(text[i]); i++ {
				if len(units) > 0 {
					s.Micros, units = s.Micros+int64(text[i]-'0')*units[0], units[1:]
				}
			}
		}
	}
	s.Micros += int64(hour*3600+minute*60+second) * 1e6
	if i == len(text) {
		return s, true
	}
	if i == len(text)-1 && text[i] == 'Z' {
		return Stamp{Micros: s.Micros, Zoned: true}, true
	}
	offset, ok := parseOffset(text[i:])
	return Stamp{Micros: s.Micros - offset, Zoned: true}, ok
}

// parseOffset reads Z, UTC, GMT, +01, +0100 or +01:00, as microseconds. Other zones' abbreviations are ambiguous.
func parseOffset(text []byte) (int64, bool) {
	if text[0] == ' ' {
		text = text[1:]
	}
	switch string(text) {
	case "Z", "z", "UTC", "GMT", "+0000 UTC":
		return 0, true
	}
	hour, minute := twoDigits(text, 1), 1<<20
	switch {
	case len(text) == 3:
		minute = 0
	case len(text) == 5:
		minute = twoDigits(text, 3)
	case len(text) == 6 && text[3] == ':':
		minute = twoDigits(text, 4)
	}
	if hour > 23 || minute > 59 || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	offset := int64(hour*60+minute) * 60e6
	if text[0] == '-' {
		offset = -offset
	}
	return offset, true
}
