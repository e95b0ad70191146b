package sample

import (
	"hash/crc32"
	"strconv"
)

// Kind is the type of a column's values.
type Kind int

// The kinds. Category is text with at most a few thousand values.
const (
	Text Kind = iota
	Category
	Int
	Float
	Bool
	Time
)

// A Column is one column of a flat table.
type Column struct {
	Name      string
	Kind      Kind
	NullShare float64

	// appendValue writes nothing that JSON or CSV would have to escape.
	appendValue func([]byte, *row) []byte
}

func (c *Column) isNull(r *row) bool { return c.NullShare > 0 && r.dice.chance(c.NullShare) }

func (c Column) nullIn(share float64) Column {
	c.NullShare = share
	return c
}

func (c Column) zeroIn(share float64) Column {
	appendValue := c.appendValue
	c.appendValue = func(b []byte, r *row) []byte {
		if r.dice.chance(share) {
			return append(b, "0.0"...)
		}
		return appendValue(b, r)
	}
	return c
}

// perUser makes the value a trait of the user, the same in all their rows.
func (c Column) perUser() Column {
	appendValue, topic := c.appendValue, uint64(crc32.ChecksumIEEE([]byte(c.Name)))
	c.appendValue = func(b []byte, r *row) []byte {
		own := r.dice
		r.dice = r.user.fork(topic)
		b = appendValue(b, r)
		r.dice = own
		return b
	}
	return c
}

func token(name string, bytes int) Column {
	return Column{Name: name, Kind: Text, appendValue: func(b []byte, r *row) []byte {
		return r.dice.appendHex(b, bytes)
	}}
}

// address is an IPv4 address from the private block 10/8.
func address(name string) Column {
	return Column{Name: name, Kind: Text, appendValue: func(b []byte, r *row) []byte {
		b = append(b, "10"...)
		for range 3 {
			b = appendInt(append(b, '.'), r.dice.uniform(256))
		}
		return b
	}}
}

func category(name string, values ...string) Column {
	return Column{Name: name, Kind: Category, appendValue: func(b []byte, r *row) []byte {
		return append(b, r.dice.pick(values)...)
	}}
}

func integer(name string, below int) Column {
	return Column{Name: name, Kind: Int, appendValue: func(b []byte, r *row) []byte {
		return appendInt(b, r.dice.skewed(below))
	}}
}

func decimal(name string, mean float64, decimals int) Column {
	return Column{Name: name, Kind: Float, appendValue: func(b []byte, r *row) []byte {
		return appendFloat(b, r.dice.exponential(mean), decimals)
	}}
}

func boolean(name string, share float64) Column {
	return Column{Name: name, Kind: Bool, appendValue: func(b []byte, r *row) []byte {
		return strconv.AppendBool(b, r.dice.chance(share))
	}}
}
