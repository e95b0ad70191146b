package wrangle

import (
	"fmt"
	"slices"
)

// numeral is what the numbers in one column of one CSV file look like.
type numeral struct {
	slot uint32
	seen class
}

// noteNumerals takes the classes that a chunk had in each of its fields.
func (o *Origin) noteNumerals(fields []*field, classes []class) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, f := range fields {
		if seen := classes[i] & numbers; seen != 0 {
			at := slices.IndexFunc(o.numerals, func(n numeral) bool { return n.slot == f.slot })
			if at < 0 {
				at, o.numerals = len(o.numerals), append(o.numerals, numeral{slot: f.slot})
			}
			o.numerals[at].seen |= seen
		}
	}
}

// fileColumn is a column's values from one origin.
type fileColumn struct {
	origin uint32
	column int16
}

// settleDecimals chooses the decimal mark of each numeric column, file by file: one load may mix two countries' exports.
func (l *Layout) settleDecimals(numeric func(column int) bool) error {
	l.decimals = map[fileColumn]Decimal{}
	for _, o := range l.wrangler.origins {
		var numerals []numeral
		var all class
		for _, n := range o.numerals {
			if column := l.columns[n.slot]; column >= 0 && numeric(int(column)) {
				n.seen &= l.readings[column].seen // rejected rows do not count
				numerals, all = append(numerals, n), all|n.seen
			}
		}
		for _, n := range numerals {
			if n.seen&writtenNumbers == 0 {
				continue
			}
			column := l.columns[n.slot]
			decimal, ok := settleDecimal(n.seen, all, o.context.Separator, l.wrangler.options.Decimal)
			if !ok {
				return fmt.Errorf("%s: the column %s has numbers such as 1,234 or 1.234, which may be about one or over a thousand: say which "+
					"mark starts a fraction with --decimal point or --decimal comma, or keep commas as text with --decimal none", o.Name, l.Def.Columns[column].Name)
			}
			r := &l.readings[column]
			if r.plain |= n.seen.plain(decimal); decimal != DecimalPoint {
				l.decimals[fileColumn{o.number, column}], r.commas = decimal, r.commas || decimal == DecimalComma
			}
		}
	}
	return nil
}

// decimalOf is the mark that these values prove, if they prove just one.
func decimalOf(seen class) (decimal Decimal, conflict bool) {
	point, comma := seen&(isWhole|isFraction|isCommaGrouped) != 0, seen&isCommaDecimal != 0
	switch {
	case point && !comma:
		return DecimalPoint, false
	case comma && !point:
		return DecimalComma, false
	}
	return "", point
}

// settleDecimal goes by a column's own values, or else by those of the file's other numeric columns.
func settleDecimal(own, all class, separator string, given Decimal) (_ Decimal, ok bool) {
	decimal, conflict := decimalOf(own)
	switch {
	case given == DecimalNone || given != "" && decimal == "":
		return given, true
	case decimal != "":
		return decimal, true
	case own == isPointGrouped: // addresses, more likely
		return DecimalNone, true
	case own&(isEitherComma|isEitherPoint) == 0:
		return DecimalPoint, true
	case conflict:
		return "", false
	}
	// Those who write decimal commas separate with semicolons. Between commas, a quoted "1,2" may well be a list.
	if decimal, conflict = decimalOf(all); decimal == DecimalPoint || decimal == DecimalComma && separator != "," {
		return decimal, true
	}
	return DecimalPoint, own&isEitherComma == 0 && (separator == "," || separator != ";" && !conflict)
}
