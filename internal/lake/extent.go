package lake

import "encoding/binary"

// Times are the first and the last value of a timestamp column in the file, in microseconds. It has none if all are null.
func (f *File) Times(columnID int) (first, last int64, ok bool) {
	stats := f.Stats(columnID)
	if len(stats.Low) != 8 || len(stats.High) != 8 {
		return 0, 0, false
	}
	return int64(binary.LittleEndian.Uint64(stats.Low)), int64(binary.LittleEndian.Uint64(stats.High)), true
}

// LiveRows counts the rows of some files that are not deleted.
func LiveRows(files []*File) (rows int64) {
	for _, f := range files {
		rows += f.LiveRows()
	}
	return rows
}
