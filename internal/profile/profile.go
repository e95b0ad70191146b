// Package profile measures a table's columns, and advises a layout from them and from the query log.
package profile

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	topValues = 5
	// maxPeriods is the width of a chart.
	maxPeriods = 16
	// columnsAtOnce bounds the memory for a wide table: a column of many values takes about 4 MB.
	columnsAtOnce = 96
)

// Profile describes a table's live rows.
type Profile struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// Periods cut the partitions that have rows into equal runs.
	Periods []Period `json:"periods"`
	Columns []Column `json:"columns"`
}

// Period is some days or months, both ends included. Those of a table without a time are empty.
type Period struct {
	From       string `json:"from"`
	To         string `json:"to"`
	Partitions int    `json:"partitions"`
	Rows       int64  `json:"rows"`
	Bytes      int64  `json:"bytes"`

	files []*lake.File
}

// Column describes one column.
type Column struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Bytes int64  `json:"bytes"`
	// Distinct counts the values other than null. Where it is an estimate, its bounds at 95% differ.
	Distinct      int64 `json:"distinct"`
	DistinctLower int64 `json:"distinct_lower"`
	DistinctUpper int64 `json:"distinct_upper"`
	Nulls         int64 `json:"nulls"`
	// TopShare is the most frequent value's share of all rows, and Skew its count over that of the average value.
	TopShare float64 `json:"top_share"`
	Skew     float64 `json:"skew"`
	Top      []Value `json:"top"`
	// Growth has, for each period, how many distinct values had been seen by its end.
	Growth []int64 `json:"growth"`
}

// Value is a frequent value.
type Value struct {
	Value string  `json:"value"`
	Count int64   `json:"count"`
	Share float64 `json:"share"`
}

// Of profiles the named columns, or with no names all that SELECT * gives. The caller holds a lease.
func Of(ctx context.Context, l *lake.Lake, t *lake.Table, names ...string) (*Profile, error) {
	var columns []schema.Column
	for _, name := range names {
		column, err := t.Def.Column(name)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	if len(names) == 0 {
		columns = slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool { return c.Name == schema.SourceColumn })
	}
	p := &Profile{Table: t.Name, Rows: t.Rows(), Files: len(t.Files), Bytes: t.Bytes(), Periods: periods(t), Columns: []Column{}}
	for some := range slices.Chunk(columns, columnsAtOnce) {
		if err := p.measure(ctx, l, some); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Column finds a column by its name.
func (p *Profile) Column(name string) (Column, bool) {
	for _, c := range p.Columns {
		if c.Name == name {
			return c, true
		}
	}
	return Column{}, false
}

// byPartition cuts a table's files into its partitions.
func byPartition(t *lake.Table) (partitions [][]*lake.File) {
	for rest := t.Files; len(rest) > 0; {
		files := t.Partitions(rest[0].Partition, rest[0].Partition)
		partitions, rest = append(partitions, files), rest[len(files):]
	}
	return partitions
}

func periods(t *lake.Table) []Period {
	all, partitions := []Period{}, byPartition(t)
	for run := range slices.Chunk(partitions, max(1, (len(partitions)+maxPeriods-1)/maxPeriods)) {
		p := Period{Partitions: len(run), files: slices.Concat(run...)}
		if grain := t.Def.Partition; grain != schema.Unpartitioned {
			p.From, p.To = grain.Label(p.files[0].Partition), grain.Label(p.files[len(p.files)-1].Partition)
		}
		for _, f := range p.files {
			p.Rows, p.Bytes = p.Rows+f.LiveRows(), p.Bytes+f.Bytes
		}
		all = append(all, p)
	}
	return all
}

func (p *Profile) measure(ctx context.Context, l *lake.Lake, columns []schema.Column) error {
	s, measured := newScan(l, columns), make([]Column, len(columns))
	for i, c := range columns {
		measured[i] = Column{Name: c.Name, Type: c.Type.String(), Top: []Value{}, Growth: []int64{}}
	}
	for _, period := range p.Periods {
		if err := s.read(ctx, period.files); err != nil {
			return err
		}
		for i, counted := range s.tallies {
			c := &measured[i]
			distinct, lower, upper, err := counted.estimate()
			if err != nil {
				return err
			}
			c.Distinct, c.DistinctLower, c.DistinctUpper = max(c.Distinct, distinct), lower, max(c.Distinct, upper)
			c.Growth = append(c.Growth, c.Distinct)
			for _, f := range period.files {
				c.Bytes += f.Stats(columns[i].ID).Bytes
			}
		}
	}
	for i, counted := range s.tallies {
		measured[i].finish(counted, columns[i].Type, p.Rows)
	}
	p.Columns = append(p.Columns, measured...)
	return nil
}

func (c *Column) finish(counted *tally, t schema.Type, rows int64) {
	if c.Nulls = rows - counted.values; counted.values == 0 {
		return
	}
	most := int64(1)
	for _, e := range counted.top(topValues) {
		if most = max(most, e.count); e.count <= counted.forgotten { // a forgotten value may be as frequent
			break
		}
		text := format(t, counted.text(e))
		if e.cut {
			text += "…"
		}
		c.Top = append(c.Top, Value{text, e.count, float64(e.count) / float64(rows)})
	}
	c.TopShare, c.Skew = float64(most)/float64(rows), max(1, float64(most)*float64(c.Distinct)/float64(counted.values))
}

// format spells a value that is in Parquet's plain form.
func format(t schema.Type, value []byte) string {
	switch t {
	case schema.Bool:
		return strconv.FormatBool(value[0] != 0)
	case schema.Long:
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(value)), 10)
	case schema.Double:
		number := math.Float64frombits(binary.LittleEndian.Uint64(value))
		if number == math.Trunc(number) && math.Abs(number) < 1e15 {
			return strconv.FormatFloat(number, 'f', 1, 64)
		}
		return strconv.FormatFloat(number, 'g', -1, 64)
	case schema.Date:
		return schema.Daily.Label(int32(binary.LittleEndian.Uint32(value)))
	case schema.Timestamp:
		return time.UnixMicro(int64(binary.LittleEndian.Uint64(value))).UTC().Format(time.RFC3339Nano)
	case schema.Binary:
		return hex.EncodeToString(value)
	default:
		return strings.ToValidUTF8(string(value), "") // the cut may have split a character
	}
}

// Percent spells a share so that none and all are told from nearly none and nearly all.
func Percent(share float64) string {
	switch {
	case share > 0 && share < 0.01:
		return "<1%"
	case share > 0.99 && share < 1:
		return ">99%"
	}
	return strconv.FormatFloat(100*share, 'f', 0, 64) + "%"
}
