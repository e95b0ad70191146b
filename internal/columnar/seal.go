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
)

// unpacked is the bytes of a column that no zstd frame holds: page headers and bloom filters.
type unpacked struct {
	sum uint64
	// extents are uvarints in pairs: the distance from the start of the one before, and the size.
	extents []byte
	last    int64
}

func (u *unpacked) add(offset int64, content []byte) {
	u.extents = binary.AppendUvarint(binary.AppendUvarint(u.extents, uint64(offset-u.last)), uint64(len(content)))
	u.sum, u.last = xxh3.HashSeed(content, u.sum), offset
}

// Seal has Close tie the file's content to this name.
func (w *Writer) Seal(name string) { w.name = name }

// appendSeal adds the seal to the offset indexes.
func (w *Writer) appendSeal(indexes, footer []byte) []byte {
	out := indexes
	for i, u := range w.unpacked {
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(w.columns[i].ID)), uint64(len(u.extents)))
		out = binary.LittleEndian.AppendUint64(append(out, u.extents...), u.sum)
	}
	entries := len(out) - len(indexes)
	out = binary.LittleEndian.AppendUint64(out, sealSum(w.name, out, footer))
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
	in := window{file: file, size: size}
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

// Check reads the page headers and bloom filters of the columns with these field ids.
func (s Seal) Check(file io.ReaderAt, size int64, ids []int) error {
	in := window{file: file, size: size, reuse: true}
	for rest := s.entries; len(rest) > 0; {
		id, length := cutUvarint(&rest), cutUvarint(&rest)
		if length+8 > int64(len(rest)) {
			return errFooter
		}
		extents, want := rest[:length], binary.LittleEndian.Uint64(rest[length:])
		if rest = rest[length+8:]; !slices.Contains(ids, int(id)) {
			continue
		}
		var sum uint64
		for offset := int64(0); len(extents) > 0; {
			offset += cutUvarint(&extents)
			content, err := in.read(offset, cutUvarint(&extents))
			if err != nil {
				return err
			}
			sum = xxh3.HashSeed(content, sum)
		}
		if sum != want {
			return fmt.Errorf("a page header or bloom filter of the field %d does not match its checksum", id)
		}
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
		if w.held, err = (extent{offset, min(max(size, windowBytes), w.size-offset)}).read(w.file, w.held); err != nil {
			return nil, err
		}
	}
	return w.held[offset-w.start:][:size], nil
}
