package decode

import (
	"bytes"
	"slices"
	"time"

	"tarn/internal/rawjson"
)

// A field is a member of a message that Tarn knows.
type field int

const (
	// Text, for which a number will do.
	messageID field = iota
	kind
	event
	userID
	anonymousID
	name
	category
	groupID
	previousID
	channel
	// Times, of any type: one that cannot be read is kept as it is.
	timestamp
	originalTimestamp
	sentAt
	// Objects.
	properties
	traits

	fieldCount
)

var fields = map[string]field{
	`"messageId"`: messageID, `"type"`: kind, `"event"`: event, `"userId"`: userID, `"anonymousId"`: anonymousID,
	`"name"`: name, `"category"`: category, `"groupId"`: groupID, `"previousId"`: previousID, `"channel"`: channel,
	`"timestamp"`: timestamp, `"originalTimestamp"`: originalTimestamp, `"sentAt"`: sentAt,
	`"properties"`: properties, `"traits"`: traits,
}

// optionalColumns are written for the messages that have them.
var optionalColumns = [fieldCount]string{
	name: `,"name":`, category: `,"category":`, groupID: `,"group_id":`, previousID: `,"previous_id":`, channel: `,"channel":`,
	originalTimestamp: `,"original_timestamp":`, sentAt: `,"sent_at":`, properties: `,"properties":`, traits: `,"traits":`,
}

func (f field) takes(value []byte) bool {
	switch c := value[0]; {
	case f >= properties:
		return c == '{'
	case f >= timestamp:
		return true
	default:
		return c == '"' || c == '-' || c-'0' <= 9
	}
}

// A message is a tracking message, sorted into fields.
type message struct {
	values [fieldCount][]byte // JSON, or nil
	// others are the members that no field took. They go under "message", where no name that a client chooses can
	// flatten to one of Tarn's columns, as "App-Id" or {"app":{"id":1}} would at the top.
	others []member
	hidden []bool // for each shared member of a merge: the message has its own
}

func (m *message) sort(members, context []member, c *common) {
	m.values, m.others = [fieldCount][]byte{kind: c.kind}, m.others[:0]
	for _, it := range members {
		f, known := fields[string(it.key)]
		switch {
		case known && (it.value[0] == 'n' || bytes.Equal(it.value, m.values[f])):
		case !known && string(it.key) == `"writeKey"`: // whoever may read the row may not therefore send
		case known && m.values[f] == nil && f.takes(it.value):
			m.values[f] = it.value
		default:
			m.others = append(m.others, it)
		}
	}
	if m.values[sentAt] == nil {
		m.values[sentAt] = c.sentAt
	}
	if m.values[traits] == nil && string(m.values[kind]) == `"identify"` { // RudderStack moves them to the context
		for _, it := range context {
			if string(it.key) == `"traits"` && traits.takes(it.value) {
				m.values[traits] = it.value
			}
		}
	}
}

// text is the content of a text field, or nil.
func (m *message) text(f field) []byte {
	if value := m.values[f]; !rawjson.At(value, 0, '"') {
		return value
	}
	return rawjson.Text(m.values[f])
}

// person is the field that says who it was. It passes over the ids that SDKs and phones send for nobody.
func (m *message) person() []byte {
	for _, f := range []field{userID, anonymousID} {
		switch string(m.text(f)) {
		case "", "null", "undefined", "00000000-0000-0000-0000-000000000000":
		default:
			return m.values[f]
		}
	}
	return nil
}

// appendLine appends the message as a row. The first nine columns are always there.
func (m *message) appendLine(b []byte, e *Event, when time.Time, c *common, context []member) []byte {
	b = appendText(append(b, `{"id":`...), e.ID)
	b = appendTime(append(b, `,"timestamp":`...), when)
	b = appendTime(append(b, `,"received_at":`...), e.Received)
	b = appendText(append(b, `,"app_id":`...), e.App)
	b = appendAsText(append(b, `,"type":`...), m.values[kind])
	b = appendAsText(append(b, `,"event":`...), m.values[event])
	b = appendAsText(append(b, `,"user_id":`...), m.values[userID])
	b = appendAsText(append(b, `,"anonymous_id":`...), m.values[anonymousID])
	b = appendAsText(append(b, `,"person_id":`...), m.person())
	for f, value := range m.values {
		switch column := optionalColumns[f]; {
		case column == "" || value == nil:
		case field(f) < timestamp:
			b = appendAsText(append(b, column...), value)
		default:
			b = append(append(b, column...), value...)
		}
	}
	b = m.appendMerged(b, `,"context":{`, context, c.context)
	b = m.appendMerged(b, `,"message":{`, m.others, c.others)
	return append(b, '}')
}

// appendMerged appends an object, unless it is empty: own, and those of shared that own lacks.
func (m *message) appendMerged(b []byte, opening string, own, shared []member) []byte {
	if len(own)+len(shared) == 0 {
		return b
	}
	b = append(b, opening...)
	m.hidden = append(m.hidden[:0], make([]bool, len(shared))...)
	for _, it := range own {
		b = it.append(b)
		if i, found := slices.BinarySearchFunc(shared, it, compareKeys); found {
			m.hidden[i] = true
		}
	}
	for i, it := range shared {
		if !m.hidden[i] {
			b = it.append(b)
		}
	}
	b[len(b)-1] = '}'
	return b
}

func (m member) append(b []byte) []byte {
	return append(append(append(append(b, m.key...), ':'), m.value...), ',')
}

func appendText(b []byte, text string) []byte {
	if text == "" {
		return append(b, "null"...)
	}
	return rawjson.AppendText(b, text)
}

// appendAsText appends a string as it is, and a number in quotes with all its digits.
func appendAsText(b, value []byte) []byte {
	if rawjson.At(value, 0, '"') {
		return append(b, value...)
	}
	return appendText(b, string(value))
}
