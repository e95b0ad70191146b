package decode

import (
	"slices"
	"time"

	"tarn/internal/clock"
	"tarn/internal/rawjson"
)

const (
	// maxSkew is how far a client's clock may seem off and still be believed. Less is mostly time on the wire, and
	// correcting for that would reorder a user's events.
	maxSkew = time.Minute
	// maxAhead is how far after its arrival an event may claim to be. It allows for a local time sent as UTC.
	maxAhead = 24 * time.Hour
)

// earliest and latest bound the believable. Clocks that were never set start in 1970 or 1980.
var earliest, latest = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// parseTime reads a string or a number as a load would. One whose day and month could change places is no time.
func parseTime(value []byte) (time.Time, bool) {
	if len(value) > 0 && value[0] == '"' {
		value = rawjson.Text(value)
	}
	if len(value) == 0 || len(value) > 64 {
		return time.Time{}, false
	}
	r, err := clock.InUTC.Read(value)
	if err != nil || r.Order == clock.DayFirst|clock.MonthFirst {
		return time.Time{}, false
	}
	return time.UnixMicro(r.Micros).UTC(), true
}

func believable(t time.Time) bool { return !t.Before(earliest) && t.Before(latest) }

// times settles when the event happened and when it arrived, and keeps as the original a time that it overrules.
// Only history can lack both.
func (m *message) times(received time.Time, history bool) (when, arrived time.Time, ok bool) {
	if history {
		received = m.takeReceivedAt()
	}
	stated, original := m.values[timestamp], m.values[originalTimestamp]
	// A timestamp beside an original, or in history, has been settled already.
	settled := stated != nil && (original != nil || history)
	if stated == nil {
		stated = original
	}
	claimed, ok := parseTime(stated)
	when = claimed
	// The zero time is how Go writes a sentAt that was never set.
	if sent, _ := parseTime(m.values[sentAt]); ok && !sent.IsZero() && !settled && !received.IsZero() {
		if skew := received.Sub(sent); skew.Abs() > maxSkew {
			when = received.Add(claimed.Sub(sent))
		}
	}
	if !ok || !believable(when) || !received.IsZero() && when.Sub(received) > maxAhead {
		when, ok = received, false
	}
	switch {
	case ok && when.Equal(claimed):
	case original == nil:
		m.values[originalTimestamp] = stated
	case settled:
		m.others = append(m.others, member{[]byte(`"timestamp"`), stated})
	}
	return when, received, !when.IsZero()
}

func (m *message) takeReceivedAt() time.Time {
	for i, it := range m.others {
		if string(it.key) != `"receivedAt"` {
			continue
		}
		if t, ok := parseTime(it.value); ok && believable(t) {
			m.others = slices.Delete(m.others, i, i+1)
			return t.UTC()
		}
	}
	return time.Time{}
}

func appendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, "null"...)
	}
	return append(t.UTC().Truncate(time.Microsecond).AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}
