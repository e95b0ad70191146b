package decode

import (
	"slices"
	"time"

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

// layouts are the forms of ISO 8601 that SDKs send. A time without a zone is in UTC.
var layouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly,
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", // Java leaves out seconds that are zero
	"2006-01-02T15:04:05Z07", "2006-01-02 15:04:05Z07", // Postgres
	"2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 UTC", // Ruby and Swift
}

func parseTime(value []byte) (time.Time, bool) {
	if text := rawjson.Text(value); len(text) > 0 && len(text) <= 64 {
		for _, layout := range layouts {
			if t, err := time.Parse(layout, string(text)); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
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
