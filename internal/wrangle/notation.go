package wrangle

import (
	"bytes"
	"strings"
)

// Decimal is the mark that a CSV file's numbers have before their fraction.
type Decimal string

// The choices. The zero value takes the mark from the numbers that can be read in only one way.
const (
	DecimalPoint Decimal = "point"
	DecimalComma Decimal = "comma"
	// DecimalNone reads 1.5 as a number, and whatever has a comma as text.
	DecimalNone Decimal = "none"
)

// Spreadsheets group digits with no-break spaces or apostrophes, and may write a typographic minus.
var plainSigns = strings.NewReplacer("\u00a0", "_", "\u202f", "_", "'", "_", "’", "_", "\u2212", "-")

// notationClass classifies a CSV field that may be a number as people write them.
func notationClass(value []byte) class {
	if len(value) > 40 || !isDigit(value[len(value)-1]) || strings.IndexByte("0123456789-.\xe2", value[0]) < 0 {
		return isText
	}
	text := strings.TrimPrefix(plainSigns.Replace(string(value)), "-")
	withPoint, withComma := written(text, ".", ",_"), written(text, ",", "._")
	hasPoint, hasComma := strings.Contains(text, "."), strings.Contains(text, ",")
	switch {
	case withPoint && withComma && hasComma:
		return isEitherComma
	case withPoint && withComma && hasPoint:
		return isEitherPoint
	case withPoint:
		_, c := scanNumber(plainNumber(value, DecimalPoint), 0)
		if hasComma {
			c |= isCommaGrouped
		}
		return c
	case withComma && hasComma:
		return isCommaDecimal
	case withComma:
		return isPointGrouped
	}
	return isText
}

// written reports whether text is digits, in threes between one of the group marks, and a fraction after the decimal mark.
func written(text, decimal, groupMarks string) bool {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	whole, fraction, hasFraction := strings.Cut(text, decimal)
	if hasFraction && !digits(fraction) {
		return false
	}
	if whole == "" || whole == "0" {
		return whole == "0" || hasFraction && decimal == "."
	}
	groups := []string{whole}
	if i := strings.IndexAny(whole, groupMarks); i >= 0 {
		groups = strings.Split(whole, whole[i:i+1])
	}
	for _, group := range groups[1:] {
		if len(group) != 3 || !digits(group) {
			return false
		}
	}
	return digits(groups[0]) && whole[0] != '0' && (len(groups) == 1 && len(whole) <= 15 || len(groups[0]) <= 3 && len(groups) <= 5)
}

// plainNumber is a written number as JSON would have it.
func plainNumber(value []byte, decimal Decimal) (dst []byte) {
	mark := byte('.')
	if decimal == DecimalComma {
		mark = ','
	}
	if value[0] == '-' || bytes.HasPrefix(value, []byte("\u2212")) {
		dst = append(dst, '-')
	}
	sign := len(dst)
	for _, c := range value {
		if c == mark && len(dst) == sign {
			dst = append(dst, '0')
		}
		if c == mark {
			dst = append(dst, '.')
		} else if isDigit(c) {
			dst = append(dst, c)
		}
	}
	return dst
}

// plain is the class of written numbers once their decimal mark is known.
func (c class) plain(decimal Decimal) class {
	settled := c &^ writtenNumbers
	fractions, integers, texts := isCommaDecimal|isEitherPoint, isEitherComma, isPointGrouped
	switch decimal {
	case DecimalComma:
		fractions, integers, texts = isCommaDecimal|isEitherComma, isEitherPoint|isPointGrouped, 0
	case DecimalNone:
		fractions, integers, texts = isEitherPoint, 0, isCommaDecimal|isCommaGrouped|isEitherComma|isPointGrouped
	default:
	}
	if c&fractions != 0 {
		settled |= isFraction
	}
	if c&integers != 0 {
		settled |= isInteger
	}
	if c&texts != 0 {
		settled |= isText
	}
	return settled
}
