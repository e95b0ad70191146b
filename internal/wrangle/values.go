package wrangle

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"tarn/internal/clock"
	"tarn/internal/schema"
)

// outcome is what becomes of a value that is offered to a column.
type outcome uint8

const (
	stored  outcome = iota
	missing         // it stands for null
	misfit
)

// shortInteger reads an integer of up to 18 digits that has no leading zero.
func shortInteger(text []byte) (n int64, ok bool) {
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	if negative {
		n = -n
	}
	return n, len(text) == 1 || len(text) > 1 && len(text) <= 18 && text[0] != '0'
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortDouble reads a plain decimal of up to 15 characters. Its digits and its power of ten are then both exact, so
// their quotient is rounded right.
func shortDouble(text []byte) (bits int64, ok bool) {
	sign := 1.0
	if len(text) > 1 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if len(text) == 0 || len(text) > 15 || !isDigit(text[0]) || len(text) > 1 && text[0] == '0' && text[1] != '.' {
		return 0, false
	}
	digits, decimals := int64(0), 0
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '.' && decimals == 0 && i < len(text)-1:
			decimals = len(text) - 1 - i
		default:
			return 0, false
		}
	}
	return int64(math.Float64bits(sign * float64(digits) / powersOfTen[decimals])), true
}

// plainBool reads true or false from a value with padding, without a branch on which it is.
func plainBool(text []byte) (truth int64, ok bool) {
	words := [2]uint64{'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32, 't' | 'r'<<8 | 'u'<<16 | 'e'<<24}
	truth = int64(len("false") - len(text))
	return truth, uint64(truth) < 2 && binary.LittleEndian.Uint64(text[:8])&(1<<(8*uint(len(text))&63)-1) == words[truth&1]
}

// fixedValue converts a cell to a type that is held as a word, if that is exact.
func fixedValue(t schema.Type, k kind, value []byte, decimal Decimal, zone *time.Location) (int64, outcome) {
	if k == kindTimestamp && t == schema.Timestamp || k == kindDate && t == schema.Date {
		return word(value), stored
	}
	if k > kindLoose {
		value = appendText(make([]byte, 0, 40), k, value)
	}
	if len(value) == 0 {
		return 0, misfit
	}
	if s, ok := clock.ParseISO(value); ok && t == schema.Timestamp {
		return s.In(zone), stored
	} else if ok && t == schema.Date && !s.Zoned && s.Micros%schema.MicrosPerDay == 0 {
		return s.Micros / schema.MicrosPerDay, stored
	}
	c := looseClass(value)
	if c == isMissing && k == kindLoose {
		return 0, missing
	}
	if c == isBool && t == schema.Bool {
		return int64(len("false") - len(value)), stored
	}
	if k != kindLoose {
		decimal = DecimalNone
	}
	if c.plain(decimal)&^(isInteger|isLarge|isWhole|isFraction) != 0 || t != schema.Long && t != schema.Double {
		return 0, misfit
	}
	switch {
	case c == isCommaDecimal:
		value = plainNumber(value, DecimalComma)
	case c&(isEitherComma|isEitherPoint|isPointGrouped) != 0:
		value = plainNumber(value, decimal)
	case c&isCommaGrouped != 0 || bytes.ContainsAny(value, "'’\u00a0\u202f\u2212"):
		value = plainNumber(value, DecimalPoint)
	}
	if n, err := strconv.ParseInt(string(value), 10, 64); err == nil && t == schema.Long {
		return n, stored
	} else if err == nil && (float64(n) >= math.MaxInt64 || int64(float64(n)) != n) {
		return 0, misfit
	}
	f, err := strconv.ParseFloat(string(value), 64)
	switch {
	case err == nil && t == schema.Double:
		return int64(math.Float64bits(f)), stored
	case err == nil && doubleClass(f) == isWhole:
		return int64(f), stored
	}
	return 0, misfit
}

// plainID reports whether a user's or a row's id is certain to be stored as it is.
func plainID(id []byte) bool {
	if len(id) <= len("null") || id[0] == '0' || len(id) == len("undefined") && id[0] == 'u' {
		return false
	}
	return !isDigit(id[0]) || bytes.IndexByte(id, '.') < 0 && bytes.IndexByte(id, '+') < 0
}

// identifier gives one id one spelling, and no id none. pandas writes 7 as 7.0 if any row lacks an id, and R writes
// 100000 as 1e+05. Among ids that are text, NA might be one, so it is kept as a misfit.
func identifier(id []byte, k kind, seen class) ([]byte, outcome) {
	switch marker := len(id) > 0 && k == kindLoose && looseClass(id) == isMissing; {
	case len(id) == 0 || marker && seen&isText == 0 || k != kindString && string(id) == "NaN":
		return id, missing
	case marker || schema.NoUser(id):
		return id, misfit
	}
	if end, c := scanNumber(id, 0); k != kindString && end == len(id) && c == isWhole && bytes.ContainsAny(id, ".+") {
		f, _ := strconv.ParseFloat(string(id), 64) // it is a number
		id = strconv.AppendInt(id[:0], int64(f), 10)
	}
	return id, stored
}
