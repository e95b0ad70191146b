// Package wrangle turns the bytes of JSON, CSV and Parquet into sorted, typed column batches.
//
// It works in two passes. The first parses records into rows of untyped cells, notes what each field's values look
// like, and spools the rows by partition. Types are then chosen from all the values, so a late row never forces a redo.
// The second pass sorts one piece of a partition at a time and converts its cells. Both passes run on every core, in
// bounded memory.
package wrangle

import "encoding/binary"

// A spooled row is its size (4 bytes), its source's number (4) and its time (8), then its cells.
// A cell is 3 bytes of slot (11 bits), kind (3) and length (10), then its value. A length of longCell means that the
// real one follows in 4 bytes.
const (
	rowHeader  = 16
	cellHeader = 3
	slotBits   = 11
	kindBits   = 3
	maxSlots   = 1 << slotBits
	longCell   = 1<<10 - 1

	// padding follows all parsed or spooled bytes, so that short values can be read in whole words.
	padding = 32
)

// kind says how a cell's bytes are to be read.
type kind uint32

const (
	kindString  kind = iota // text that the source marked as text
	kindLiteral             // JSON other than a string
	kindLoose               // a CSV field, which may be anything
	kindLong                // this and the following are one word, as in a columnar.Vector
	kindDouble
	kindTimestamp
	kindDate
)

// The slots that stand for no field.
const (
	extraSlot     = iota // a member of _extra, as JSON
	otherTimeSlot        // the row's time if the month comes first
	reasonSlot
	placeSlot
	lineSlot
	rawSlot
	contextSlot
	sourceSlot // of a row that was stored before
	firstFieldSlot
)

func rowSize(row []byte) int      { return int(binary.LittleEndian.Uint32(row)) }
func rowSource(row []byte) uint32 { return binary.LittleEndian.Uint32(row[4:]) }
func rowTime(row []byte) int64    { return word(row[8:]) }
func word(value []byte) int64     { return int64(binary.LittleEndian.Uint64(value)) }

func setRowHeader(row []byte, source uint32, micros int64) {
	binary.LittleEndian.PutUint32(row, uint32(len(row)))
	binary.LittleEndian.PutUint32(row[4:], source)
	binary.LittleEndian.PutUint64(row[8:], uint64(micros))
}

func appendCell(row []byte, slot uint32, k kind, value []byte) []byte {
	header := slot | uint32(k)<<slotBits | uint32(min(len(value), longCell))<<(slotBits+kindBits)
	row = append(row, byte(header), byte(header>>8), byte(header>>16))
	if len(value) >= longCell {
		row = binary.LittleEndian.AppendUint32(row, uint32(len(value)))
	}
	return append(row, value...)
}

func appendWordCell(row []byte, slot uint32, k kind, value int64) []byte {
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(value))
	return appendCell(row, slot, k, bytes[:])
}

// cellAt reads the cell at rows[at]. Its value is rows[start:end], and the next cell starts at end.
func cellAt(rows []byte, at int) (header uint32, start, end int) {
	header = binary.LittleEndian.Uint32(rows[at:])
	size := int(header>>(slotBits+kindBits)) & longCell
	if size == longCell {
		at += 4
		size = int(binary.LittleEndian.Uint32(rows[at-1:]))
	}
	return header, at + cellHeader, at + cellHeader + size
}

// cellOf is the value in a slot of the row at rows[at], or nil.
func cellOf(rows []byte, at int, slot uint32) []byte {
	for next, end := at+rowHeader, at+rowSize(rows[at:]); next < end; {
		header, start, stop := cellAt(rows[:cap(rows)], next)
		if next = stop; cellSlot(header) == slot {
			return rows[start:stop]
		}
	}
	return nil
}

func cellSlot(header uint32) uint32 { return header % maxSlots }
func cellKind(header uint32) kind   { return kind(header>>slotBits) % (1 << kindBits) }
