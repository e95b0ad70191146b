package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a positive time such as 90s, 12h or 30d.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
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
