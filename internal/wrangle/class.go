package wrangle

import (
	"bytes"
	"math"
	"strconv"

	"tarn/internal/clock"
)

// class is what a value looks like. As a set it is what a field's values have looked like, which decides its type.
type class uint32

const (
	isNull     class = 1 << iota
	isMissing        // NA and its kin in a CSV file: null among numbers or times, text among text
	isText           // nothing else
	isBool           // true or false
	isInteger        // one that a double holds exactly
	isLarge          // an integer of up to 64 bits that a double does not hold
	isWhole          // 12.0
	isFraction       // 2.5
	isDate           // 2024-04-01
	isTime           // 2024-04-01T10:00:00Z
	isList           // or any other JSON that is not flattened

	// The rest come from CSV files only.
	isCommaDecimal // 12,5 and 1.234,5
	isCommaGrouped // beside isInteger or isFraction: 1,234,567 and 1,234.5
	isEitherComma  // 1,234
	isEitherPoint  // 1.234
	isPointGrouped // 1.234.567, which is a number only among decimal commas

	writtenNumbers = isCommaDecimal | isCommaGrouped | isEitherComma | isEitherPoint | isPointGrouped
	numbers        = isInteger | isLarge | isWhole | isFraction | writtenNumbers
)

const maxExactInteger = 1 << 53

func isDigit(c byte) bool { return c-'0' < 10 }

func integerClass(n int64) class {
	if n < -maxExactInteger || n > maxExactInteger {
		return isLarge
	}
	return isInteger
}

func doubleClass(f float64) class {
	if f == math.Trunc(f) && math.Abs(f) <= maxExactInteger {
		return isWhole
	}
	return isFraction
}

// scanNumber reads the JSON number at text[at], and returns its end and class, or at and 0 if there is none.
// A number that no column type holds is text, so that it keeps its digits.
func scanNumber(text []byte, at int) (int, class) {
	i := at
	if i < len(text) && text[i] == '-' {
		i++
	}
	first := i
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	digits := i - first
	if digits == 0 || digits > 1 && text[first] == '0' {
		return at, 0
	}
	c := isInteger
	if i+1 < len(text) && text[i] == '.' && isDigit(text[i+1]) {
		var fraction byte
		for i++; i < len(text) && isDigit(text[i]); i++ {
			fraction |= text[i] - '0'
		}
		if c = isWhole; fraction != 0 {
			c = isFraction
		}
	}
	if digits > 15 || i < len(text) && text[i]|0x20 == 'e' {
		return scanRareNumber(text, at, i, c)
	}
	return i, c
}

// exponentEnd is the end of the exponent at text[at], or at if there is none.
func exponentEnd(text []byte, at int) int {
	if at == len(text) || text[at]|0x20 != 'e' {
		return at
	}
	i := at + 1
	if i < len(text) && (text[i] == '-' || text[i] == '+') {
		i++
	}
	for ; i < len(text) && isDigit(text[i]); i++ {
		at = i + 1
	}
	return at
}

// scanRareNumber finishes a number that is long or has an exponent, whose other digits end at end.
func scanRareNumber(text []byte, at, end int, c class) (int, class) {
	if last := exponentEnd(text, end); last > end {
		f, err := strconv.ParseFloat(string(text[at:last]), 64)
		if err != nil || f == 0 && bytes.ContainsAny(text[at:end], "123456789") {
			return last, isText
		}
		return last, doubleClass(f)
	}
	whole, _, _ := bytes.Cut(text[at:end], []byte("."))
	n, err := strconv.ParseInt(string(whole), 10, 64)
	switch {
	case err == nil && c == isInteger:
		return end, integerClass(n)
	case err == nil && integerClass(n) == isInteger:
		return end, c
	}
	// Programs print large doubles in full, too.
	if f, err := strconv.ParseFloat(string(text[at:end]), 64); err == nil && c == isWhole && strconv.FormatFloat(f, 'f', -1, 64) == string(whole) {
		return end, isFraction
	}
	return end, isText
}

// stringClass classifies a value that its source marked as text.
func stringClass(value []byte) class {
	if len(value) >= len("2024-04-01") && value[4] == '-' && value[7] == '-' {
		if _, ok := clock.ParseISO(value); ok {
			if len(value) == len("2024-04-01") {
				return isDate
			}
			return isTime
		}
	}
	return isText
}

// looseClass classifies a CSV field that is not empty.
func looseClass(value []byte) class {
	if end, c := scanNumber(value, 0); end == len(value) {
		if digits := bytes.TrimPrefix(value, []byte("-")); len(digits) > 4 && len(digits) < 8 && digits[len(digits)-4] == '.' &&
			digits[0] != '0' && isDigit(digits[len(digits)-2]) && isDigit(digits[len(digits)-3]) {
			return isEitherPoint
		}
		return c
	}
	if len(value) <= len("-infinity") {
		var lower [len("-infinity")]byte
		for i, c := range value {
			if c-'A' < 26 {
				c += 'a' - 'A'
			}
			lower[i] = c
		}
		switch string(lower[:len(value)]) {
		case "true", "false":
			return isBool
		case "na", "n/a", "#n/a", "null", `\n`:
			return isMissing
		case "nan", "inf", "-inf", "infinity", "-infinity":
			return isFraction
		}
	}
	if c := stringClass(value); c != isText {
		return c
	}
	return notationClass(value)
}
