// Package clock reads times as programs and people write them, for files and live events alike.
package clock

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/schema"
)

// Order is the set of ways in which a date such as 01/02/2024 can be read.
type Order uint32

// The orders.
const (
	DayFirst Order = 1 << iota
	MonthFirst
)

// Reading is what a time's text stands for.
type Reading struct {
	Micros int64
	// Order is set for a date whose day and month are both numbers. If it can be read both ways, Micros has the day
	// first and Other the month.
	Order Order
	Other int64
}

// epoch is a way to write times as numbers.
type epoch struct {
	micros, perMicro int64 // the length of a unit
	zero             int64
	local            bool // it counts on a wall clock
}

var epochs = map[string]epoch{
	"nanos":   {micros: 1, perMicro: 1000},
	"micros":  {micros: 1, perMicro: 1},
	"millis":  {micros: 1e3, perMicro: 1},
	"seconds": {micros: 1e6, perMicro: 1},
	"days":    {micros: schema.MicrosPerDay, perMicro: 1, local: true},
	"excel":   {micros: schema.MicrosPerDay, perMicro: 1, local: true, zero: -25569 * schema.MicrosPerDay},
}

// Clock reads the times of one column. It is safe for concurrent use.
type Clock struct {
	zone   *time.Location
	epoch  *epoch
	layout string
	order  Order
}

// InUTC reads every usual format, and takes times without a zone for UTC.
var InUTC = Clock{zone: time.UTC, order: DayFirst | MonthFirst}

var errNoTime = errors.New("it is in no format that Tarn knows; --time-format can describe it")

// New takes a format as docs/loading.md describes them.
func New(column, format string, zone *time.Location) (Clock, error) {
	c := Clock{zone: zone, order: DayFirst | MonthFirst}
	if format == "" && strings.Contains(column, "days") && strings.Contains(column, "epoch") {
		format = "days"
	}
	e, isEpoch := epochs[strings.ToLower(format)]
	switch {
	case isEpoch:
		c.epoch = &e
	case strings.EqualFold(format, "dmy"):
		c.order = DayFirst
	case strings.EqualFold(format, "mdy"):
		c.order = MonthFirst
	case format != "":
		var err error
		if c.layout, err = layoutOf(format); err != nil {
			return c, err
		}
	}
	return c, nil
}

// Read reads a time.
func (c *Clock) Read(value []byte) (Reading, error) {
	if c.layout != "" {
		if micros, ok := c.parseLayout(c.layout, string(value)); ok {
			return Reading{Micros: micros}, nil
		}
	}
	if s, ok := ParseISO(value); ok && !strings.HasPrefix(c.layout, "2006-2-1") {
		return Reading{Micros: s.In(c.zone)}, nil
	}
	if c.layout != "" {
		return Reading{}, errors.New("it does not fit --time-format")
	}
	value = bytes.TrimSpace(value)
	if isNumber(value) {
		micros, err := c.number(value)
		return Reading{Micros: micros}, err
	}
	return c.written(string(value))
}

var scientific = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

func isNumber(text []byte) bool {
	digits := func(part []byte) bool {
		return len(part) > 0 && !slices.ContainsFunc(part, func(c byte) bool { return !isDigit(c) })
	}
	whole, fraction, split := bytes.Cut(text, []byte("."))
	return digits(whole) && (!split || digits(fraction)) || scientific.Match(text)
}

func isDigit(c byte) bool { return c-'0' < 10 }

// compactLayouts are the times that are written as one number, by their digits. Read as epochs they would lie
// before 1977 or after 2500.
var compactLayouts = map[int]string{8: "20060102", 12: "200601021504", 14: "20060102150405", 17: "20060102150405.000"}

func (c *Clock) number(text []byte) (int64, error) {
	text = bytes.TrimSuffix(text, []byte(".0")) // as pandas writes integers beside a gap
	if len(text) == len("2024031415") && text[0] == '2' && c.epoch == nil {
		// These are hours for as long as they would be seconds of the future.
		seconds, _ := strconv.ParseInt(string(text), 10, 64) // else the layout fails too
		if micros, ok := c.parseLayout("2006010215", string(text)); ok && seconds > time.Now().AddDate(1, 0, 0).Unix() {
			return micros, nil
		}
	}
	if layout, ok := compactLayouts[len(text)]; ok && c.epoch == nil && (string(text[:2]) == "19" || string(text[:2]) == "20") {
		digits := string(text)
		if len(digits) == 17 {
			digits = digits[:14] + "." + digits[14:]
		}
		if micros, ok := c.parseLayout(layout, digits); ok {
			return micros, nil
		}
	}
	if bytes.ContainsAny(text, "eE") {
		f, _ := strconv.ParseFloat(string(text), 64) // out of range it is infinite, and fails below
		text = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	wholeText, fractionText, hasFraction := bytes.Cut(text, []byte("."))
	whole, err := strconv.ParseInt(string(wholeText), 10, 64)
	if err != nil {
		return 0, ErrAbsurd
	}
	e := c.epoch
	if e == nil {
		if e, err = epochBySize(whole); err != nil {
			return 0, err
		}
	}
	if limit := math.MaxInt64 / 2 / e.micros; whole/e.perMicro > limit || whole/e.perMicro < -limit {
		return 0, ErrAbsurd
	}
	micros := e.zero + whole/e.perMicro*e.micros
	if hasFraction && e.perMicro == 1 {
		fraction, _ := strconv.ParseFloat("0."+string(fractionText), 64) // digits only
		if text[0] == '-' {
			fraction = -fraction
		}
		// A fraction of a day is exact to a millisecond at best.
		step := float64(1)
		if e.local {
			step = 1000
		}
		micros += int64(math.Round(fraction*float64(e.micros)/step) * step)
	}
	return Stamp{Micros: micros, Zoned: !e.local}.In(c.zone), nil
}

// epochsBySize are the units that a number's size tells apart. The finer ones start in 1990, since the year 9999 in
// seconds would otherwise pass for 1978 in milliseconds.
var epochsBySize = [...]struct {
	epoch
	from, to int64
}{{epochs["seconds"], 1e8, 1e11}, {epochs["millis"], 631e9, 1e14}, {epochs["micros"], 631e12, 1e17}, {epochs["nanos"], 631e15, math.MaxInt64}}

func epochBySize(n int64) (*epoch, error) {
	for i := range epochsBySize {
		if e := &epochsBySize[i]; e.from <= n && n <= e.to {
			return &e.epoch, nil
		}
	}
	if n == 0 || n == -1 {
		return nil, ErrAbsurd
	}
	return nil, errors.New("it is no recent time in any usual unit; --time-format takes days, excel, seconds, millis, micros or nanos")
}

var (
	// ErrAbsurd is the reason for a time that is not Plausible.
	ErrAbsurd = fmt.Errorf("it is absurd: a time lies from 1901 to %d years ahead, and not at the start of 1970", schema.MaxYearsAhead)
	earliest  = time.Date(1901, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
)

// Plausible rules out what unset and broken clocks give, the zero epoch in any zone among them.
func Plausible(micros, latest int64) bool {
	return micros >= earliest && micros <= latest && (micros < -schema.MicrosPerDay || micros >= schema.MicrosPerDay)
}
