package rollup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// timeUses are the ways in which a block tells times apart.
type timeUses struct {
	calendars []calendar
	cuts      []cut
	// zone is the query's.
	zone string
}

// calendar is a use that has one value for each unit of a zone's clock.
type calendar struct {
	zone string
	unit Grain
}

// cut is a comparison with an instant. With after, the instant itself goes with the earlier ones.
type cut struct {
	instant int64
	after   bool
}

// require adds the grain and zones that leave least to scan.
func (u timeUses) require(need *Definition) {
	add := func(zone string, unit Grain) {
		need.Grain, need.Zones = finest(need.Grain, unit), append(need.Zones, zone)
	}
	for _, c := range u.calendars {
		add(c.zone, c.unit)
	}
	if len(u.cuts) == 0 {
		return
	}
	zone, _ := schema.Zone(u.zone) // the session has this zone
	for _, c := range u.cuts {
		switch local := time.UnixMicro(c.instant).In(zone); {
		case c.instant%Day.width() == 0:
			add("", Day)
		case derive.DayStart(schema.Daily.Of(c.instant+Day.width()/2+offsetOf(local)), zone) == c.instant:
			add(u.zone, Day)
		case (c.instant+offsetOf(local))%Hour.width() == 0:
			add(u.zone, Hour)
		default:
			add("", Day) // no grain would spare the scan of a file
		}
	}
}

func offsetOf(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds) * microsPerSecond
}

// useTime takes an expression over the time column whose value changes only at known instants.
func (b *block) useTime(n ast.Node) bool {
	if c, ok := b.calendar(n); ok {
		if !slices.Contains(b.times.calendars, c) {
			b.times.calendars = append(b.times.calendars, c)
		}
		b.shorten(n)
		return true
	}
	test, ok := n.(*ast.Operator)
	if !ok {
		return false
	}
	if test.Type == "COMPARE_BETWEEN" {
		return b.useCuts(test.Operands[0], test.Operands[1:], false, true)
	}
	after, ordered := cutsAfter[test.Type]
	return ordered && (b.useCuts(test.Operands[0], test.Operands[1:], after) || b.useCuts(test.Operands[1], test.Operands[:1], !after))
}

var cutsAfter = map[string]bool{
	"COMPARE_LESSTHAN": false, "COMPARE_GREATERTHANOREQUALTO": false, "COMPARE_GREATERTHAN": true, "COMPARE_LESSTHANOREQUALTO": true,
}

func (b *block) isTime(n ast.Node) bool {
	c, ours := b.column(n)
	return ours && c.Name == b.def().Roles.Time && c.Type == schema.Timestamp
}

func (b *block) useCuts(subject ast.Node, constants []ast.Node, after ...bool) bool {
	if !b.isTime(subject) {
		return false
	}
	column, _ := b.column(subject)
	instants := b.query.Instants(column, constants)
	for i, instant := range instants {
		b.times.cuts = append(b.times.cuts, cut{instant, after[i]})
	}
	b.times.zone = b.query.Zone
	return instants != nil
}

// clock finds the zone in which an expression shows the time column.
func (b *block) clock(n ast.Node) (zone string, ok bool) {
	switch n := n.(type) {
	case *ast.Cast:
		if n.To == "timestamp" && len(n.Children) == 2 && !slices.ContainsFunc(n.Children, hasChildren) {
			return b.clock(n.Operand)
		}
	case *ast.Call:
		if n.Name == "timezone" && len(n.Arguments) == 2 && b.isTime(n.Arguments[1]) {
			return textOf(n.Arguments[0]), textOf(n.Arguments[0]) != ""
		}
	}
	return b.query.Zone, b.isTime(n)
}

func hasChildren(n ast.Node) bool { return len(n.Info().Children) > 0 }

func textOf(n ast.Node) string {
	if c, ok := n.(*ast.Constant); ok && c.Kind == "STRING" {
		return c.Text
	}
	return ""
}

// units are the parts of dates, and the functions of their names. Each is the same all through one span of its grain.
var units = func() map[string]Grain {
	units := map[string]Grain{"hour": Hour, "minute": Minute}
	for name := range strings.FieldsSeq("month monthname last_day quarter year decade century millennium") {
		units[name] = Month
	}
	for name := range strings.FieldsSeq("day dayofmonth dayofweek dow isodow weekday dayname dayofyear doy week weekofyear yearweek isoyear") {
		units[name] = Day
	}
	return units
}()

// calendarOf gives what an expression takes a unit of time from. The unit is empty for other expressions.
func calendarOf(n ast.Node) (subject ast.Node, unit Grain) {
	if cast, ok := n.(*ast.Cast); ok && cast.To == "date" {
		return cast.Operand, Day
	} else if call, ok := n.(*ast.Call); ok {
		return calendarCall(call)
	}
	return nil, ""
}

func (b *block) calendar(n ast.Node) (c calendar, ok bool) {
	subject, unit := calendarOf(n)
	if c.unit = unit; unit == "" {
		return c, false
	}
	c.zone, ok = b.clock(subject)
	if ast.FunctionName(n) == "time_bucket" && b.isTime(subject) {
		c.zone = "" // its buckets of instants start in UTC, whatever the session's zone
	}
	return c, ok
}

func calendarCall(call *ast.Call) (subject ast.Node, unit Grain) {
	if !call.Plain() || len(call.Arguments) == 0 || len(call.Arguments) > 2 {
		return nil, ""
	} else if len(call.Arguments) == 1 {
		return call.Arguments[0], units[call.Name]
	}
	first, second := call.Arguments[0], call.Arguments[1]
	switch call.Name {
	case "date_trunc", "datetrunc", "date_part", "datepart":
		return second, units[strings.TrimSuffix(ast.Fold(textOf(first)), "s")]
	case "time_bucket":
		return second, unitOfInterval(first)
	case "strftime":
		if textOf(first) != "" {
			first, second = second, first
		}
		return first, unitOfFormat(textOf(second))
	}
	return nil, ""
}

var (
	formatCode = regexp.MustCompile(`%-?.?`)
	codeUnits  = map[Grain]string{Month: "%YymbBh", Day: "daAjwuUWVGx", Hour: "HIp", Minute: "M"}
)

func unitOfFormat(format string) (unit Grain) {
	for _, code := range formatCode.FindAllString(format, -1) {
		i := slices.IndexFunc(grains, func(g Grain) bool { return strings.Contains(codeUnits[g], code[len(code)-1:]) })
		if i < 0 {
			return ""
		}
		if unit == "" || grains[i].width() < unit.width() {
			unit = grains[i]
		}
	}
	return unit
}

var intervalText = regexp.MustCompile(`^(\d+) ?([a-z]+?)s?$`)

// unitOfInterval reads INTERVAL '15 minutes', and INTERVAL 15 MINUTE, which the parser makes a call of to_minutes.
func unitOfInterval(n ast.Node) Grain {
	text := textOf(n)
	if cast, ok := n.(*ast.Cast); ok && cast.To == "interval" {
		text = textOf(cast.Operand)
	} else if name, ok := strings.CutPrefix(ast.FunctionName(n), "to_"); ok {
		text = countIn(n) + name
	}
	match := intervalText.FindStringSubmatch(ast.Fold(text))
	if match == nil {
		return ""
	}
	switch count, _ := strconv.Atoi(match[1]); {
	case match[2] != "minute":
		return units[match[2]]
	case count%60 == 0:
		return Hour
	case count%15 == 0:
		return QuarterHour
	}
	return Minute
}

// countIn is the constant within the casts and the trunc that the parser puts around an interval's count.
func countIn(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Constant:
		return n.Text
	case *ast.Cast:
		return countIn(n.Operand)
	case *ast.Call:
		if len(n.Arguments) == 1 && (n.Name == "trunc" || strings.HasPrefix(n.Name, "to_")) {
			return countIn(n.Arguments[0])
		}
	}
	return ""
}
