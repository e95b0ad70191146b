package stream

// The disk stream is a folder of segments, which are only ever appended to, and only by the process that made them.
//
// A position is 64 bits, written in hexadecimal: 36 for the segment and 28 for the record within it. Every start,
// failure and full segment begins a new segment, so no position is given out twice, whatever happened to the tail of the
// last one. Segment numbers keep up with the Unix time, which extends that to a folder that was lost.
//
// A segment is named FIRST-PRIOR-SALT.log. FIRST is its first position. PRIOR is the position that follows the last good
// record before it: that cuts off a torn or failed tail without touching the old file, and shows when a segment is
// missing. A name cannot tear, as a header could. Readers ignore an empty file, whose name may not be durable yet.
//
// A segment is a run of frames. Numbers are little-endian.
//
//	0   magic    4  lets a reader find the next frame after damage
//	4   count    4  records in the block
//	8   first    8  position of the first of them
//	16  durable  8  every record of this segment before this position was synced before this frame was written
//	24  size     4  bytes in the block
//	28  sum      4  CRC-32C of the block
//	32  check    4  CRC-32C of the 32 bytes above, seeded with SALT so that no client can plant a frame in a body
//	36  block       S2-compressed records, each a uvarint length and its bytes
//
// A group commit writes its frames, syncs, and then writes a seal: a frame without records, for the sake of its durable
// field. Readers return a frame only when a later frame or the next segment's name vouches for it. So they never see
// what a power cut could take back, and a bad frame is damage if it is vouched for and a torn tail if it is not. Seals
// are not synced: when one is lost, the next writer vouches for the intact frames that it finds.
//
// A commit is cut into blocks of blockBytes, since a block is what damage costs. Compressing each request alone would
// save little, because most of what repeats does so between requests.

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"
)

const (
	magic       = "\xf7TRN"
	headerBytes = 36
	indexBits   = 28
	// blockBytes is the most that a block of several records holds before compression. S2 is fastest up to this size.
	blockBytes = 64 << 10
	nameFormat = "%016x-%016x-%08x.log"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A sequence is a Position as a number.
type sequence uint64

func (s sequence) position() Position {
	var raw [8]byte
	var text [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(s))
	hex.Encode(text[:], raw[:])
	return Position(text[:])
}

func parsePosition(p Position) (sequence, error) {
	if p == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(string(p), 16, 64)
	if err != nil || sequence(n).position() != p {
		return 0, fmt.Errorf("%q is not a position in the disk stream", p)
	}
	return sequence(n), nil
}

type segment struct {
	name         string
	first, prior sequence
	salt         uint32
	size         int64
}

// reaches reports whether a position is in the segment's range.
func (s segment) reaches(at sequence) bool { return at>>indexBits == s.first>>indexBits }

// segments lists the segments, oldest first.
func (d *Disk) segments() ([]segment, error) {
	entries, err := d.store.List(d.dir)
	var all []segment
	for _, entry := range entries {
		s := segment{name: entry.Name, size: entry.Size}
		if _, err := fmt.Sscanf(path.Base(s.name), nameFormat, &s.first, &s.prior, &s.salt); err == nil {
			all = append(all, s)
		}
	}
	return all, err
}

// visible keeps the segments that readers may rely on.
func visible(all []segment) []segment {
	return slices.DeleteFunc(all, func(s segment) bool { return s.size == 0 })
}

func (d *Disk) visibleSegments() ([]segment, error) {
	all, err := d.segments()
	return visible(all), err
}

type frame struct {
	first, durable   sequence
	count, size, sum uint32
	offset           int64 // of the header in its file
}

func (f frame) end() sequence { return f.first + sequence(f.count) }

// appendFrame appends f, with block as its records.
func appendFrame(dst []byte, f frame, salt uint32, block []byte) []byte {
	dst = slices.Grow(dst, headerBytes+s2.MaxEncodedLen(len(block)))
	packed := s2.Encode(dst[len(dst)+headerBytes:cap(dst)], block)
	header := binary.LittleEndian.AppendUint32(append(dst[len(dst):], magic...), f.count)
	header = binary.LittleEndian.AppendUint64(header, uint64(f.first))
	header = binary.LittleEndian.AppendUint64(header, uint64(f.durable))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(packed)))
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(packed, castagnoli))
	header = binary.LittleEndian.AppendUint32(header, crc32.Update(salt, castagnoli, header))
	return dst[:len(dst)+len(header)+len(packed)]
}

// parseHeader reads the header at the start of b, if there is a good one.
func (s segment) parseHeader(b []byte) (frame, bool) {
	le := binary.LittleEndian
	if len(b) < headerBytes || string(b[:4]) != magic || le.Uint32(b[32:]) != crc32.Update(s.salt, castagnoli, b[:32]) {
		return frame{}, false
	}
	f := frame{
		count: le.Uint32(b[4:]), first: sequence(le.Uint64(b[8:])), durable: sequence(le.Uint64(b[16:])),
		size: le.Uint32(b[24:]), sum: le.Uint32(b[28:]),
	}
	return f, s.reaches(f.first) && s.reaches(f.end()) && s.reaches(f.durable) && f.size <= 2*maxRecordBytes
}

// unpack appends the records of a frame's block to records. They point into plain, which it reuses.
func (f frame) unpack(packed []byte, plain *[]byte, records []Record) ([]Record, bool) {
	block, ok := inflate(*plain, packed)
	if ok {
		*plain = block
	}
	for at := f.first; ok && at < f.end(); at++ {
		var data []byte
		data, block, ok = cutRecord(block)
		records = append(records, Record{Position: at.position(), Data: data})
	}
	if !ok {
		return nil, false
	}
	return records, true
}
