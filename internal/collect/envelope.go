package collect

import (
	"encoding/binary"
	"errors"
	"time"
)

// The kinds of body that are not one tracking message. That of a message is its type, such as "track".
const (
	Batch = "batch" // tracking messages under "batch"
	Rows  = "rows"  // an object, an array of objects or JSON Lines
)

const envelopeVersion = 1

// Envelope is a request as the stream holds it.
//
// A record is the body; the receive time in Unix microseconds (8 bytes); kind, table, app, address and user agent, each
// after its uvarint length; the length of the body (4 bytes); and the version (1 byte). Numbers are little-endian. The body
// comes first because it may hold the key that decides the rest, and so is read into place and never moved.
type Envelope struct {
	Body               []byte // as it was sent, but decompressed
	Received           time.Time
	Kind, Table, App   string
	Address, UserAgent []byte
}

// Record returns the envelope as a record. Like append, it uses the spare capacity of the body.
func (e *Envelope) Record() []byte {
	b := binary.LittleEndian.AppendUint64(e.Body, uint64(e.Received.UnixMicro()))
	b = appendField(appendField(appendField(b, e.Kind), e.Table), e.App)
	b = appendField(appendField(b, e.Address), e.UserAgent)
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(e.Body))), envelopeVersion)
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

var errEnvelope = errors.New("the record is no request that this version of Tarn collected")

// Unwrap reads a record. The envelope points into it.
func Unwrap(record []byte) (Envelope, error) {
	end := len(record) - 5
	if end < 0 || record[end+4] != envelopeVersion {
		return Envelope{}, errEnvelope
	}
	size := int(binary.LittleEndian.Uint32(record[end:]))
	if size < 0 || size > end-8 {
		return Envelope{}, errEnvelope
	}
	var fields [5][]byte
	rest := record[size+8 : end]
	for i := range fields {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return Envelope{}, errEnvelope
		}
		fields[i], rest = rest[n:][:length], rest[n:][length:]
	}
	return Envelope{
		Body:     record[:size:size],
		Received: time.UnixMicro(int64(binary.LittleEndian.Uint64(record[size:]))).UTC(),
		Kind:     string(fields[0]), Table: string(fields[1]), App: string(fields[2]),
		Address: fields[3], UserAgent: fields[4],
	}, nil
}
