package derive

import (
	"math"
	"sort"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Span is the instants from Start up to but not including End, in microseconds since 1970.
type Span struct {
	Start, End int64
}

// Always holds every instant.
var Always = Span{math.MinInt64, math.MaxInt64}

func (s Span) holds(instant int64) bool { return s.Start <= instant && instant < s.End }
func (s Span) contains(other Span) bool { return s.Start <= other.Start && other.End <= s.End }
func (s Span) overlaps(other Span) bool { return s.Start < other.End && other.Start < s.End }

// DayStart is the first instant of a day, numbered from 1970, in a zone. That need not be a midnight: some zones skip
// it or have it twice.
func DayStart(day int32, zone *time.Location) int64 {
	const secondsPerDay = schema.MicrosPerDay / 1_000_000
	if zone == time.UTC {
		return int64(day) * schema.MicrosPerDay
	}
	midnight := int64(day) * secondsPerDay
	earliest := midnight - secondsPerDay
	after := sort.Search(2*secondsPerDay, func(i int) bool {
		_, offset := time.Unix(earliest+int64(i), 0).In(zone).Zone()
		return earliest+int64(i+offset) >= midnight
	})
	return (earliest + int64(after)) * 1_000_000
}

// calendar relates a source's partitions, which are in UTC, to the days and months of its zone.
// A source that is not partitioned by time has one endless day, which is day 0.
type calendar struct {
	grain schema.Grain
	zone  *time.Location
}

func (c calendar) timeless() bool { return c.grain == schema.Unpartitioned }

// days is the span from the start of one day to that of another.
func (c calendar) days(first, end int32) Span {
	if c.timeless() {
		return Always
	}
	return Span{DayStart(first, c.zone), DayStart(end, c.zone)}
}

// dayOf is the day that holds an instant.
func (c calendar) dayOf(instant int64) int32 {
	if c.timeless() {
		return 0
	}
	day := schema.Daily.Of(instant) + 1
	for DayStart(day, c.zone) > instant {
		day--
	}
	return day
}

func monthOf(day int32) int32 { return schema.Monthly.Of(int64(day) * schema.MicrosPerDay) }

func firstDay(month int32) int32 { return schema.Daily.Of(schema.Monthly.Start(month).UnixMicro()) }

// partitions are the first and last source partition that a span overlaps.
func (c calendar) partitions(s Span) (first, last int32) {
	return c.grain.Of(s.Start), c.grain.Of(s.End - 1)
}

// byMonth lists source files under each month that their partitions overlap.
func (c calendar) byMonth(files []*lake.File) map[int32][]*lake.File {
	months := map[int32][]*lake.File{}
	var first, last int32
	for i, f := range files {
		if i == 0 || f.Partition != files[i-1].Partition {
			first = monthOf(c.dayOf(c.grain.Start(f.Partition).UnixMicro()))
			last = monthOf(c.dayOf(c.grain.Start(f.Partition+1).UnixMicro() - 1))
		}
		for month := first; month <= last; month++ {
			months[month] = append(months[month], f)
		}
	}
	return months
}

func (c calendar) month(month int32) Span { return c.days(firstDay(month), firstDay(month+1)) }
