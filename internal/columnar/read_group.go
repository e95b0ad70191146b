package columnar

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

// GroupReader turns whole row groups of what Writer wrote back into batches. The zero value is ready to use.
type GroupReader struct {
	pages          Decoder
	valid, texts   []byte
	codes          []int32
	entries, words []int64 // the dictionary, as numbers or as codes of the vector; a page's numbers
}

// Read adds a row group to a batch of these columns. It finds them by field id, and one that the file lacks has nulls.
// After an error the batch is of no use.
func (r *GroupReader) Read(file io.ReaderAt, group *Group, columns []schema.Column, batch *Batch) error {
	first := batch.Grow(group.Rows)
	for i, column := range columns {
		at := i
		if at >= len(group.Chunks) || group.Chunks[at].FieldID != column.ID {
			at = slices.IndexFunc(group.Chunks, func(c Chunk) bool { return c.FieldID == column.ID })
		}
		if at < 0 || group.Chunks[at].Nulls == int64(group.Rows) {
			continue
		}
		if err := r.chunk(file, &group.Chunks[at], &batch.Vectors[i], first); err != nil {
			return err
		}
	}
	return nil
}

func (r *GroupReader) chunk(file io.ReaderAt, c *Chunk, v *Vector, first int) (err error) {
	if r.pages.packed, err = c.bytes.read(file, r.pages.packed); err != nil {
		return err
	}
	r.entries = r.entries[:0]
	for rest, unread := r.pages.packed, v.Valid[first:]; len(unread) > 0; {
		var header format.PageHeader
		if header, rest, err = r.pages.page(rest); err != nil {
			return err
		}
		if header.Type == format.DictionaryPage {
			if r.entries, err = plainValues(r.entries, v, r.pages.body, int(header.DictionaryPageHeader.V.NumValues)); err != nil {
				return err
			}
			continue
		}
		rows := int(header.DataPageHeader.V.NumValues)
		if rows <= 0 || rows > len(unread) {
			return errUnreadable
		}
		body, err := r.levels(unread[:rows], c.nulls)
		if err != nil {
			return err
		}
		if err := r.values(v, header.DataPageHeader.V.Encoding, body, bytes.Count(unread[:rows], []byte{1})); err != nil {
			return err
		}
		unread = unread[rows:]
	}
	return nil
}

// levels fills valid from the page in hand, and returns the page's values.
func (r *GroupReader) levels(valid []byte, optional bool) (values []byte, err error) {
	if !optional {
		copy(valid, bytes.Repeat([]byte{1}, len(valid)))
		return r.pages.body, nil
	}
	levels, values, ok := cutText(r.pages.body)
	if r.valid, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(r.valid, levels); !ok || err != nil || len(r.valid) < len(valid) {
		return nil, errUnreadable
	}
	copy(valid, r.valid)
	return values, nil
}

func (r *GroupReader) values(v *Vector, encoding format.Encoding, body []byte, count int) (err error) {
	switch r.words = r.words[:0]; encoding {
	case format.RLEDictionary:
		if r.codes, err = new(rle.DictionaryEncoding).DecodeInt32(slices.Grow(r.codes[:0], count+8), body); err != nil {
			return err
		}
		for _, code := range r.codes[:min(count, len(r.codes))] {
			if uint(code) >= uint(len(r.entries)) {
				return errUnreadable
			}
			r.words = append(r.words, r.entries[code])
		}
	case format.DeltaBinaryPacked:
		r.words, err = new(delta.BinaryPackedEncoding).DecodeInt64(r.words, body)
	case format.DeltaLengthByteArray:
		offsets := &r.pages.offsets
		if r.texts, *offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(r.texts, body, *offsets); err != nil {
			return err
		}
		for i := 1; i < len(*offsets); i++ {
			r.words = append(r.words, int64(v.Texts.Add(r.texts[(*offsets)[i-1]:(*offsets)[i]])))
		}
	case format.Plain:
		r.words, err = plainValues(r.words, v, body, count)
	default:
	}
	if err != nil || len(r.words) != count {
		return errUnreadable
	}
	if v.Type.Fixed() {
		v.Numbers = append(v.Numbers, r.words...)
		return nil
	}
	for _, code := range r.words {
		v.Codes = append(v.Codes, int32(code))
	}
	return nil
}

// plainValues appends numbers, or for text the codes that it gets in the vector.
func plainValues(words []int64, v *Vector, body []byte, count int) ([]int64, error) {
	for i := range count {
		switch {
		case !v.Type.Fixed():
			text, rest, ok := cutText(body)
			if !ok {
				return nil, errUnreadable
			}
			words, body = append(words, int64(v.Texts.Add(text))), rest
		case v.Type == schema.Bool && i/8 < len(body):
			words = append(words, int64(body[i/8]>>(i%8)&1))
		case v.Type == schema.Date && len(body) >= 4:
			words, body = append(words, int64(int32(binary.LittleEndian.Uint32(body)))), body[4:]
		case v.Type != schema.Bool && len(body) >= 8:
			words, body = append(words, int64(binary.LittleEndian.Uint64(body))), body[8:]
		default:
			return nil, errUnreadable
		}
	}
	return words, nil
}
