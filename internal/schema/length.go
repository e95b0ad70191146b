package schema

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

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
