package schema

import "time"

// MicrosPerDay is the length of a UTC day in the unit of timestamps.
const MicrosPerDay = 24 * 60 * 60 * 1_000_000

// Grain is the span of time that one partition holds.
type Grain string

// The grains. Partitions are numbered from 1970, as in Iceberg.
const (
	Unpartitioned Grain = ""
	Daily         Grain = "day"
	Monthly       Grain = "month"
)

// Of is the partition that holds a timestamp.
func (g Grain) Of(micros int64) int32 {
	switch g {
	case Daily:
		if micros < 0 {
			micros -= MicrosPerDay - 1
		}
		return int32(micros / MicrosPerDay)
	case Monthly:
		year, month, _ := time.UnixMicro(micros).UTC().Date()
		return int32((year-1970)*12 + int(month) - 1)
	default:
		return 0
	}
}

// Start is the first instant of a partition.
func (g Grain) Start(partition int32) time.Time {
	if g == Monthly {
		return time.Date(1970, time.Month(1+partition), 1, 0, 0, 0, 0, time.UTC)
	}
	return time.UnixMicro(int64(partition) * MicrosPerDay).UTC()
}

// Label is a partition as people write it, such as 2024-04-01 or 2024-04.
func (g Grain) Label(partition int32) string {
	if g == Monthly {
		return g.Start(partition).Format("2006-01")
	}
	return g.Start(partition).Format(time.DateOnly)
}
