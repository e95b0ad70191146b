package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// soon is how near the end of a range must be for a finding.
const soon = 90 * 24 * time.Hour

// projection is the values that Athena makes up for one partition column.
type projection interface {
	// slashes is how many a value may have.
	slashes() int
	// spells reports whether any range or list would give a value as the folder spells it, and covers whether this one does.
	spells(value string) bool
	covers(value string) bool
	// ending says when the range runs out, if that is soon or past.
	ending() (string, bool)
	// widened is the property that covers these values too, and that does not run out.
	widened(values []string) (property, value string)
}

func (c *Catalog) projection(key string, now time.Time) (p projection, err error) {
	get := func(property string) string { return c.Properties["projection."+key+"."+property] }
	trimmed := func(property string) string { return strings.TrimSpace(get(property)) }
	switch kind := strings.ToLower(trimmed("type")); kind {
	case "injected":
		return enum(nil), nil
	case "enum":
		return enum(strings.Split(get("values"), ",")), nil
	case "integer":
		p, err = newIntegers(key, trimmed, now)
	case "date":
		p, err = newDates(trimmed, now)
	default:
		err = fmt.Errorf("its type is %q, and must be enum, integer, date or injected", kind)
	}
	if err != nil {
		return nil, fmt.Errorf("the projection of %s: %w", key, err)
	}
	return p, nil
}

// enum is nil for an injected column, which takes any value.
type enum []string

func (e enum) slashes() (most int) {
	for _, value := range e {
		most = max(most, strings.Count(value, "/"))
	}
	return most
}

func (e enum) spells(value string) bool { return e == nil || !strings.Contains(value, ",") }
func (e enum) covers(value string) bool { return e == nil || slices.Contains(e, value) }
func (e enum) ending() (string, bool)   { return "", false }

func (e enum) widened(values []string) (property, value string) {
	return "values", strings.Join(slices.Concat(e, values), ",")
}

type integers struct {
	low, high, interval int64
	digits              int
	// now is set for a column of years.
	now time.Time
}

func newIntegers(key string, get func(string) string, now time.Time) (*integers, error) {
	p := &integers{}
	low, high, _ := strings.Cut(get("range"), ",")
	var errs [4]error
	p.low, errs[0] = strconv.ParseInt(strings.TrimSpace(low), 10, 64)
	p.high, errs[1] = strconv.ParseInt(strings.TrimSpace(high), 10, 64)
	p.interval, errs[2] = strconv.ParseInt(cmp.Or(get("interval"), "1"), 10, 64)
	p.digits, errs[3] = strconv.Atoi(cmp.Or(get("digits"), "0"))
	if cmp.Or(errs[:]...) != nil || p.interval < 1 || p.digits < 0 || p.digits > 64 {
		return nil, fmt.Errorf("the range %q must be two integers, and interval and digits positive ones", get("range"))
	}
	if dateParts[0].MatchString(key) && p.high >= 1970 {
		p.now = now
	}
	return p, nil
}

func (p *integers) slashes() int { return 0 }

func (p *integers) spells(value string) bool {
	n, err := strconv.ParseInt(value, 10, 64)
	return err == nil && value == fmt.Sprintf("%0*d", p.digits, n) && (n-p.low)%p.interval == 0
}

func (p *integers) covers(value string) bool {
	n, _ := strconv.ParseInt(value, 10, 64) // spells has checked it
	return p.low <= n && n <= p.high
}

func (p *integers) ending() (string, bool) {
	return fmt.Sprint(p.high), !p.now.IsZero() && int64(p.now.Add(soon).Year()) > p.high
}

func (p *integers) widened(values []string) (property, value string) {
	low, high := p.low, p.high
	for _, value := range values {
		n, _ := strconv.ParseInt(value, 10, 64) // spells has checked it
		low, high = min(low, n), max(high, n)
	}
	if !p.now.IsZero() { // integers know no NOW
		high = max(high, int64(p.now.Year())+30)
	}
	return "range", fmt.Sprintf("%d,%d", low, high)
}

type dates struct {
	layout    string
	bounds    [2]string
	low, high time.Time
	// step is 0 unless values are a fixed time apart, from a fixed start.
	step time.Duration
	now  time.Time
}

var (
	javaToGo = strings.NewReplacer("yyyy", "2006", "uuuu", "2006", "yy", "06", "MMM", "Jan", "MM", "01", "M", "1", "dd", "02", "d", "2",
		"HH", "15", "mm", "04", "ss", "05")
	javaFormat   = regexp.MustCompile(`^(yyyy|uuuu|yy|M{1,3}|dd?|HH|mm|ss|'[^'\d]*'|[^\pL\d'])+$`)
	relativeDate = regexp.MustCompile(`^(?i)NOW\s*(?:([+-])\s*(\d{1,6})\s*(YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?)?$`)
	fixedUnits   = map[string]time.Duration{"WEEK": 7 * 24 * time.Hour, "DAY": 24 * time.Hour, "HOUR": time.Hour, "MINUTE": time.Minute, "SECOND": time.Second}
)

func newDates(get func(string) string, now time.Time) (p *dates, err error) {
	if !javaFormat.MatchString(get("format")) {
		return nil, fmt.Errorf("the format %q is not one of yyyy, MM, dd, HH, mm and ss", get("format"))
	}
	p = &dates{now: now.UTC()}
	for i, part := range strings.Split(get("format"), "'") {
		if i%2 == 0 {
			part = javaToGo.Replace(part)
		}
		p.layout += part
	}
	low, high, _ := strings.Cut(get("range"), ",")
	p.bounds = [2]string{strings.TrimSpace(low), strings.TrimSpace(high)}
	for i, bound := range []*time.Time{&p.low, &p.high} {
		if *bound, err = p.read(p.bounds[i]); err != nil {
			return nil, fmt.Errorf("the range %q must be two dates, each as %s or such as NOW+1DAYS", get("range"), get("format"))
		}
	}
	if n, _ := strconv.ParseInt(get("interval"), 10, 16); n > 0 && !relativeDate.MatchString(p.bounds[0]) {
		p.step = time.Duration(n) * fixedUnits[strings.TrimSuffix(strings.ToUpper(get("interval.unit")), "S")]
	}
	return p, nil
}

// read takes a bound, and cuts it to what the format shows.
func (p *dates) read(bound string) (time.Time, error) {
	if match := relativeDate.FindStringSubmatch(bound); match != nil {
		n, _ := strconv.Atoi(match[1] + match[2]) // NOW alone is 0
		unit := strings.ToUpper(match[3])
		months := map[string]int{"YEAR": 12, "MONTH": 1}[unit]
		bound = time.Unix(p.now.AddDate(0, n*months, 0).Unix()+int64(n)*int64(fixedUnits[unit].Seconds()), 0).UTC().Format(p.layout)
	}
	return time.Parse(p.layout, bound)
}

func (p *dates) slashes() int { return strings.Count(p.layout, "/") }

func (p *dates) spells(value string) bool {
	at, err := time.Parse(p.layout, value)
	return err == nil && at.Format(p.layout) == value && (p.step <= 0 || at.Sub(p.low)%p.step == 0)
}

func (p *dates) covers(value string) bool {
	at, _ := time.Parse(p.layout, value) // spells has checked it
	return !at.Before(p.low) && !at.After(p.high)
}

func (p *dates) ending() (string, bool) {
	limit, _ := time.Parse(p.layout, p.now.Add(soon).Format(p.layout))
	return p.bounds[1], !relativeDate.MatchString(p.bounds[1]) && p.high.Before(limit)
}

func (p *dates) widened(values []string) (property, value string) {
	first, low, last := p.bounds[0], p.low, p.now
	for _, value := range values {
		at, _ := time.Parse(p.layout, value) // spells has checked it
		if at.Before(low) {
			first, low = value, at
		}
		if at.After(last) {
			last = at
		}
	}
	if _, ends := p.ending(); !ends && p.high.After(last) {
		last = p.high
	}
	return "range", fmt.Sprintf("%s,NOW+%dDAYS", first, 2+int(last.Sub(p.now).Hours()/24))
}
