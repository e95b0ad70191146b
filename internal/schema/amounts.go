package schema

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a positive time such as 90s, 12h or 30d.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseLength(string(text))
	if err != nil {
		parsed, err = time.ParseDuration(string(text)) // such as 500ms or 1h30m
	}
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration such as 90s, 12h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// Size is a positive number of bytes such as 500MB or 2GiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(string(text))
	if err != nil || parsed == 0 || parsed > math.MaxInt64>>8 {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	*s = Size(parsed)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

var (
	lengthPattern = regexp.MustCompile(`^([1-9][0-9]{0,8})([smhdw])$`)
	lengthUnits   = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

// ParseLength reads a length of time as definitions write it. A day has 24 hours.
func ParseLength(text string) (time.Duration, error) {
	match := lengthPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a length of time, such as 90s, 30m, 12h, 7d or 2w", text)
	}
	count, err := strconv.Atoi(match[1])
	unit := lengthUnits[match[2]]
	return time.Duration(min(int64(count), math.MaxInt64/int64(unit))) * unit, err
}

// Percentage is a positive share that is written as 20%.
type Percentage float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Percentage) UnmarshalText(text []byte) error {
	number, marked := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !marked || err != nil || !(value > 0 && value < 1e6) {
		return fmt.Errorf("%q is not a percentage such as 20%%", text)
	}
	*p = Percentage(value / 100)
	return nil
}
