package columnar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

// Parquet has checksums only for the bodies of pages. A seal covers the rest, where one wrong bit can drop a row group
// from a query or empty a column. It lies just before the footer, where no other reader looks. docs/format.md has its bytes.
const (
	sealMagic = "TARNSEAL"
	// sealEndBytes are the hash, the lengths of the offset indexes and of the columns' entries, and the magic.
	sealEndBytes = 8 + 4 + 4 + 8
	tailBytes    = 4 + 4
	// marksOf is added to a field id for the entry that holds the column's marks.
	marksOf = 1 << 32
)

// unpacked is the bytes of a column that no zstd frame holds: page headers and bloom filters.
type unpacked struct {
	id  int
	sum uint64
	// extents are uvarints in pairs: the distance from the start of the one before, and the size.
	extents []byte
	last    int64
	// marks let one row group be checked without the others. Each is the length of extents at the group's end, as a
	// uvarint, and 8 bytes of sum.
	marks []byte
}

func (u *unpacked) endGroup() {
	u.marks = binary.LittleEndian.AppendUint64(binary.AppendUvarint(u.marks, uint64(len(u.extents))), u.sum)
}

func (u *unpacked) add(offset int64, content []byte) {
	u.extents = binary.AppendUvarint(binary.AppendUvarint(u.extents, uint64(offset-u.last)), uint64(len(content)))
	u.sum, u.last = xxh3.HashSeed(content, u.sum), offset
}

// Seal has Close tie the file's content to this name.
func (w *Writer) Seal(name string) { w.name = name }

// appendSeal adds the seal to the offset indexes.
func appendSeal(indexes, footer []byte, name string, columns []unpacked) []byte {
	out := indexes
	entry := func(id uint64, content []byte, sum uint64) {
		out = binary.AppendUvarint(binary.AppendUvarint(out, id), uint64(len(content)))
		out = binary.LittleEndian.AppendUint64(append(out, content...), sum)
	}
	for _, u := range columns {
		if entry(uint64(u.id), u.extents, u.sum); u.marks != nil {
			entry(marksOf+uint64(u.id), u.marks, 0)
		}
	}
	entries := len(out) - len(indexes)
	out = binary.LittleEndian.AppendUint64(out, sealSum(name, out, footer))
	out = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(out, uint32(len(indexes))), uint32(entries))
	return append(out, sealMagic...)
}

func sealSum(name string, before, footer []byte) uint64 {
	return xxh3.HashSeed(footer, xxh3.HashSeed(before, xxh3.HashString(name)))
}

// Seal is what a file says of its columns' unpacked bytes. That of a file without one passes every check.
type Seal struct{ entries []byte }

var errFooter = errors.New("its footer does not match its checksum")

// ReadSeal checks the footer of a file against its seal, if it has one.
func ReadSeal(file io.ReaderAt, size int64, name string) (Seal, error) {
	in := window{file: file, size: size, ahead: windowBytes}
	if _, err := in.read(max(0, size-windowBytes), min(size, windowBytes)); err != nil {
		return Seal{}, err
	}
	tail, err := in.read(size-tailBytes, tailBytes)
	if err != nil || string(tail[4:]) != magic {
		return Seal{}, errors.Join(errFooter, unlessDamage(err))
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	start := size - tailBytes - length - sealEndBytes
	if start < 0 && start+sealEndBytes == int64(len(magic)) { // it has no rows
		return Seal{}, nil
	}
	end, err := in.read(start, sealEndBytes+length)
	if err != nil {
		return Seal{}, errors.Join(errFooter, unlessDamage(err))
	} else if string(end[sealEndBytes-len(sealMagic):sealEndBytes]) != sealMagic {
		return Seal{}, nil
	}
	indexes, entries := int64(binary.LittleEndian.Uint32(end[8:])), int64(binary.LittleEndian.Uint32(end[12:]))
	before, err := in.read(start-indexes-entries, indexes+entries)
	if err != nil || sealSum(name, before, end[sealEndBytes:]) != binary.LittleEndian.Uint64(end) {
		return Seal{}, errors.Join(errFooter, unlessDamage(err))
	}
	return Seal{before[indexes:]}, nil
}

func unlessDamage(err error) error {
	if errors.Is(err, errUnreadable) {
		return nil
	}
	return err
}

// columns lists those with these field ids.
func (s Seal) columns(ids []int) (found []unpacked, err error) {
	for rest := s.entries; len(rest) > 0; {
		id, length := cutUvarint(&rest), cutUvarint(&rest)
		if length+8 > int64(len(rest)) {
			return nil, errFooter
		}
		if last := len(found) - 1; last >= 0 && id == marksOf+int64(found[last].id) {
			found[last].marks = rest[:length]
		} else if slices.Contains(ids, int(id)) {
			found = append(found, unpacked{id: int(id), extents: rest[:length], sum: binary.LittleEndian.Uint64(rest[length:])})
		}
		rest = rest[length+8:]
	}
	return found, nil
}

// Check reads the page headers and bloom filters of the columns with these field ids.
func (s Seal) Check(file io.ReaderAt, size int64, ids []int) error {
	in := window{file: file, size: size, ahead: windowBytes, reuse: true}
	columns, err := s.columns(ids)
	for i := 0; i < len(columns) && err == nil; i++ {
		err = columns[i].check(&in, mark{}, mark{len(columns[i].extents), columns[i].sum})
	}
	return err
}

// CheckGroups is Check for the row groups with these numbers. It reads no byte of others, unless the file has no marks.
func (s Seal) CheckGroups(file io.ReaderAt, size int64, ids, groups []int) error {
	in := window{file: file, size: size, reuse: true}
	columns, err := s.columns(ids)
	for _, u := range columns {
		if u.marks == nil && len(groups) > 0 && err == nil {
			err = u.check(&in, mark{}, mark{len(u.extents), u.sum})
		}
		for group, from := 0, (mark{}); len(u.marks) > 0 && err == nil; group++ {
			length := cutUvarint(&u.marks)
			if len(u.marks) < 8 || length > int64(len(u.extents)) {
				return errFooter
			}
			to := mark{int(length), binary.LittleEndian.Uint64(u.marks)}
			if slices.Contains(groups, group) {
				err = u.check(&in, from, to)
			}
			from, u.marks = to, u.marks[8:]
		}
	}
	return err
}

// A mark is a place in a column's extents, and the sum up to there.
type mark struct {
	length int
	sum    uint64
}

func (u *unpacked) check(in *window, from, to mark) error {
	sum := from.sum
	for offset, rest := int64(0), u.extents[:to.length]; len(rest) > 0; {
		wanted := to.length-len(rest) >= from.length
		offset += cutUvarint(&rest)
		if size := cutUvarint(&rest); wanted {
			content, err := in.read(offset, size)
			if err != nil {
				return err
			}
			sum = xxh3.HashSeed(content, sum)
		}
	}
	if sum != to.sum {
		return fmt.Errorf("a page header or bloom filter of the field %d does not match its checksum", u.id)
	}
	return nil
}

// cutUvarint gives 0 and leaves nothing if there is none.
func cutUvarint(src *[]byte) int64 {
	value, n := binary.Uvarint(*src)
	if n <= 0 || value >= 1<<62 {
		*src = nil
		return 0
	}
	*src = (*src)[n:]
	return int64(value)
}

const windowBytes = 4 << 10

// A window serves small reads that lie close together by one.
type window struct {
	file        io.ReaderAt
	size, start int64
	ahead       int64 // the least that one read takes
	held        []byte
	reuse       bool // what was read before may be overwritten
}

func (w *window) read(offset, size int64) (_ []byte, err error) {
	if offset < 0 || size < 0 || offset+size > w.size {
		return nil, errUnreadable
	}
	if offset < w.start || offset+size > w.start+int64(len(w.held)) {
		if !w.reuse {
			w.held = nil
		}
		w.start = offset
		if w.held, err = (extent{offset, min(max(size, w.ahead), w.size-offset)}).read(w.file, w.held); err != nil {
			return nil, err
		}
	}
	return w.held[offset-w.start:][:size], nil
}
