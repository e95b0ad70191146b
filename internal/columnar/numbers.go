package columnar

import "slices"

const (
	numberSlotBits   = 15
	maxNumberEntries = 1 << (numberSlotBits - 2)
)

// numberDictionary numbers the values of a fixed-width column.
type numberDictionary struct {
	entries []int64
	codes   []int32
	slots   [1 << numberSlotBits]uint16 // an entry's code plus one
	used    []uint16                    // the slots to clear, so that a small column costs little
}

// encode fills entries and codes, and reports whether the values repeat enough for that to pay.
func (d *numberDictionary) encode(values []int64) bool {
	for _, i := range d.used {
		d.slots[i] = 0
	}
	d.entries, d.used = d.entries[:0], d.used[:0]
	d.codes = slices.Grow(d.codes[:0], len(values))[:len(values)]
	limit := min(maxNumberEntries, len(values)/2)
	for n, value := range values {
		i := uint64(value) * 0x9e3779b97f4a7c15 >> (64 - numberSlotBits)
		for d.slots[i] != 0 && d.entries[d.slots[i]-1] != value {
			i = (i + 1) % uint64(len(d.slots))
		}
		if d.slots[i] == 0 {
			if len(d.entries) == limit {
				return false
			}
			d.entries, d.used = append(d.entries, value), append(d.used, uint16(i))
			d.slots[i] = uint16(len(d.entries))
		}
		d.codes[n] = int32(d.slots[i]) - 1
	}
	return true
}
