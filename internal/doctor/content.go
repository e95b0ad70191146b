package doctor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/clock"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/storage"
	"tarn/internal/wrangle"
)

// The types that are told apart. Parquet has more, which go by Arrow's names.
const (
	number, integer, floating = "a number", "an integer", "a float"
	text, boolean             = "text", "a boolean"
	list, object              = "a list", "an object"
	timestamp                 = "a timestamp"
)

// content is what the start of a file holds.
type content struct {
	// types has each column's types. One with only nulls has none.
	types map[string][]string
	// timeColumn has so many times, in these notations, each with an example.
	timeColumn string
	times      int64
	notations  map[string]string
	// days counts them by their day in the folders' zone, and by the day that they spell.
	days [2]map[int32]int64

	wanted string
	zone   *time.Location
	clock  clock.Clock
}

// readSample reads files that are spread evenly over the listing.
func (d *dataset) readSample(ctx context.Context) error {
	n := min(len(d.files), schema.MaxExaminedFiles)
	failures := make([]error, n)
	var group errgroup.Group
	if group.SetLimit(runtime.GOMAXPROCS(0)); d.files[0].Remote() {
		group.SetLimit(source.Requests)
	}
	for i := range n {
		f := d.files[i*(len(d.files)-1)/max(n-1, 1)]
		group.Go(func() error {
			c := &content{types: map[string][]string{}, notations: map[string]string{}, days: [2]map[int32]int64{{}, {}}, wanted: d.Time, zone: d.zone}
			if err := c.read(ctx, f.File, int64(schema.MaxExaminedBytes/n)); errors.Is(err, storage.ErrUnavailable) {
				return fmt.Errorf("%s: %w", f.Path, err)
			} else if err != nil {
				failures[i] = fmt.Errorf("%s: %w", d.below(f), err)
			} else {
				f.content = c
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if d.report.Opened = n - len(failures); len(failures) > 0 {
		d.report.notef("could not read %s, such as %v", count(len(failures), "file"), failures[0])
	}
	if d.report.Opened > 0 && d.timeColumn() == "" {
		d.report.notef("found no time in the rows, so their days were not checked: --time names its column")
	}
	return nil
}

func (c *content) read(ctx context.Context, f source.File, budget int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	opened, err := f.Open(new(atomic.Int64))
	if err != nil {
		return err
	}
	defer opened.Close()
	in := bufio.NewReader(opened)
	if magic, err := in.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(magic) == "PAR1" {
		return c.readParquet(ctx, f, budget)
	}
	start, err := io.ReadAll(io.LimitReader(in, budget))
	if err != nil {
		return err
	}
	cut := int64(len(start)) == budget
	switch start = bytes.TrimSpace(bytes.TrimPrefix(start, []byte("\ufeff"))); {
	case len(start) == 0:
		return nil
	case bytes.ContainsFunc(start[:min(len(start), 512)], func(r rune) bool { return r < '\t' }):
		return errors.New("it is neither Parquet, nor JSON or CSV in UTF-8")
	case start[0] == '{' || start[0] == '[':
		return c.readJSON(start)
	case cut: // half a line could pass for a whole one
		start = start[:bytes.LastIndexByte(start, '\n')+1]
	}
	return c.readCSV(start)
}

func (c *content) addType(column, t string) {
	if types, known := c.types[column]; t != "" && !slices.Contains(types, t) {
		c.types[column] = append(types, t)
	} else if !known {
		c.types[column] = nil
	}
}

// chooseTime goes by the names as a load does, and then takes the first column that holds times.
func (c *content) chooseTime(columns []string, holdsTimes func(i int) bool) int {
	candidates := wrangle.Candidates("time", columns)
	if c.wanted != "" {
		candidates = []string{schema.ColumnName(c.wanted)}
	}
	for i, name := range columns {
		if slices.Contains(candidates, name) || len(candidates) == 0 && holdsTimes(i) {
			c.timeColumn = name
			c.clock, _ = clock.New(name, "", c.zone) // only a format can be wrong
			return i
		}
	}
	return -1
}

func isTime(value []byte) bool {
	_, ok := clock.ParseISO(value)
	return ok && len(value) > len(time.DateOnly)
}

// addTime takes a time as text. One that cannot be read is no evidence for anything.
func (c *content) addTime(value []byte) {
	r, err := c.clock.Read(value)
	if err != nil || !clock.Plausible(r.Micros, math.MaxInt64) {
		return
	}
	notation, spelled := notationOf(value, r.Micros)
	if _, known := c.notations[notation]; !known {
		c.notations[notation] = strconv.Quote(string(value))
	}
	if r.Order != clock.DayFirst|clock.MonthFirst {
		c.addInstant(r.Micros, spelled)
	}
}

// addInstant counts a time. spelled is the start of the day that it was written with, if it was.
func (c *content) addInstant(micros int64, spelled *clock.Stamp) {
	_, offset := time.UnixMicro(micros).In(c.zone).Zone()
	day := schema.Daily.Of(micros + int64(offset)*1e6)
	if c.days[0][day]++; spelled != nil {
		day = schema.Daily.Of(spelled.Micros)
	}
	c.days[1][day]++
	c.times++
}

var (
	words = regexp.MustCompile(`[A-Za-z]{3,}`)
	// dateShape is what a written time starts with, up to its hour.
	dateShape = regexp.MustCompile(`^(.*?)[ T:,]*\d+:\d\d.*$`)
	digits    = regexp.MustCompile(`\d+`)
)

// notationOf names the way in which a time is written. One parser in SQL reads all times of one notation.
func notationOf(value []byte, micros int64) (notation string, spelled *clock.Stamp) {
	if stamp, ok := clock.ParseISO(value); ok {
		day, _ := clock.ParseISO(value[:len(time.DateOnly)])
		if stamp.Zoned {
			return "ISO 8601 with a zone", &day
		}
		return "ISO 8601 without a zone", &day
	}
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		shape := digits.ReplaceAll(words.ReplaceAll(dateShape.ReplaceAll(value, []byte("$1")), []byte("Word")), []byte("N"))
		return fmt.Sprintf("a date like %q", shape), nil
	}
	for i, unit := range []string{"seconds", "milliseconds", "microseconds", "nanoseconds"} {
		if math.Abs(n*math.Pow(1000, float64(2-i))-float64(micros)) < 1e6 {
			return "epoch " + unit, nil
		}
	}
	return "digits", nil
}
