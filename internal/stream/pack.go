package stream

// A message in Kafka or Kinesis is a pack of records. Numbers are little-endian.
//
//	0   magic    4
//	4   kind     1
//	5   session  16  random
//	21  number   8   of the pack in its session
//	29  body
//
// The body of a whole pack is S2-compressed records, each a uvarint length and its bytes. A pack that is too large for
// one message is sent as pieces, followed by an index, whose body names the pieces as SHARD:OFFSET with spaces between.
//
// A write that failed may have happened, so a pack can be in several places. A writer therefore ends its session with any
// pack that it has not sent exactly once. Readers then agree on the copy that counts through one row for each session,
// which holds the highest number that was seen, and where it was seen first.

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	packMagic       = "\xf7TRP"
	packHeaderBytes = 29
	// packBytes is the most that a pack of several records holds before compression.
	packBytes = 512 << 10
	// messageBytes stays under the megabyte that Kafka and Kinesis allow by default.
	messageBytes = 768 << 10
	// lastIndex is that of a message's last record. Counting up to it gives a stream's last position without a read.
	lastIndex = 0xffff
)

type packKind byte

const (
	wholePack packKind = 'W'
	packPiece packKind = 'P'
	packIndex packKind = 'I'
	// heartbeatPack tries a stream that has failed.
	heartbeatPack packKind = 'H'
)

type packID struct {
	session [16]byte
	number  int64
}

func newSession() (id packID) {
	_, _ = rand.Read(id.session[:]) // it never fails
	return id
}

func (id packID) sessionName() string { return hex.EncodeToString(id.session[:]) }

type pack struct {
	kind packKind
	id   packID
	body []byte
}

func (p pack) message() []byte {
	b := append(append(make([]byte, 0, packHeaderBytes+len(p.body)), packMagic...), byte(p.kind))
	return append(binary.LittleEndian.AppendUint64(append(b, p.id.session[:]...), uint64(p.id.number)), p.body...)
}

// parsePack gives a pack of no kind for a message that is none.
func parsePack(message []byte) pack {
	if len(message) < packHeaderBytes || string(message[:4]) != packMagic {
		return pack{}
	}
	return pack{packKind(message[4]), packID{[16]byte(message[5:]), int64(binary.LittleEndian.Uint64(message[21:]))}, message[packHeaderBytes:]}
}

// unpackBody gives the records of a whole pack's body, or nil if it is not valid.
func unpackBody(body []byte) (records [][]byte) {
	block, _ := inflate(nil, body)
	for len(block) > 0 {
		record, rest, ok := cutRecord(block)
		if !ok || len(records) == lastIndex {
			return nil
		}
		records, block = append(records, record), rest
	}
	return records
}

// An offset is a message's number in its shard, in decimal. Those of Kinesis have over 50 digits.
type offset string

// position is the offset's length and digits, and then the index of a record. No record has the index 0.
func (o offset) position(index int) Position {
	if o == "" {
		return ""
	}
	return Position(fmt.Sprintf("%02x%s%04x", len(o), o, index))
}

func (p Position) offset() (o offset, index int, err error) {
	if len(p) > 6 {
		n, _ := strconv.ParseUint(string(p[len(p)-4:]), 16, 16)
		o, index = offset(p[2:len(p)-4]), int(n)
	}
	if o.position(index) != p || strings.Trim(string(o), "0123456789") != "" {
		return "", 0, fmt.Errorf("%q is not a position in Kafka or Kinesis", p)
	}
	return o, index, nil
}

// A place is where a message is in its stream.
type place struct {
	shard  int
	offset offset
}

func indexOf(pieces []place) (body []byte) {
	for _, p := range pieces {
		body = fmt.Appendf(body, "%d:%s ", p.shard, p.offset)
	}
	return body
}

// parseIndex gives nil for a body that is not valid.
func parseIndex(body []byte) (pieces []place) {
	for field := range strings.FieldsSeq(string(body)) {
		var p place
		if _, err := fmt.Sscanf(field, "%d:%s", &p.shard, &p.offset); err != nil || len(pieces) > 2*maxRecordBytes/messageBytes {
			return nil
		}
		pieces = append(pieces, p)
	}
	return slices.Clip(pieces)
}
