package engine

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"time"
)

// delivery turns the driver's values into cells, and hands them to a sink.
type delivery struct {
	sink  RowSink
	names []string
	// expressions give the values that formats take, from the result's columns.
	expressions []string
	formats     []format
	// converts is set if some expression is more than its column.
	converts bool

	begun bool
	cells []Cell
}

func (d *delivery) plan(columns []resultColumn, zone *time.Location) {
	for i, c := range columns {
		expression := fmt.Sprintf("#%d", i+1)
		format := formatOf(c.info, zone)
		if format == nil {
			d.converts = true
			expression, format = asText(expression, c)
		}
		d.names, d.expressions, d.formats = append(d.names, c.name), append(d.expressions, expression), append(d.formats, format)
	}
	d.cells = make([]Cell, len(columns))
}

func (d *delivery) begin() error {
	if d.begun {
		return nil
	}
	d.begun = true
	return d.sink.Begin(d.names)
}

func (d *delivery) row(values []driver.Value) error {
	if len(values) != len(d.names) {
		return errors.New(relayFunction + " is not for queries")
	}
	if err := d.begin(); err != nil {
		return err
	}
	for i, value := range values {
		d.cells[i] = d.formats[i].cell(value)
	}
	return d.sink.Row(d.cells)
}
