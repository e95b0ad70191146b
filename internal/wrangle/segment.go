package wrangle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/decode"
)

// AsSegment is the Reading.As for files of Segment's messages, or of batches of them.
const AsSegment = "segment"

func (r Reading) checkAs() error {
	switch {
	case r.As != "" && r.As != AsSegment:
		return fmt.Errorf("unknown --as %q: the only one is %s", r.As, AsSegment)
	case (r.As == "") != (r.AppID == ""):
		return errors.New("--as segment and --app-id go together: the app is that of the write key which sends its live events")
	}
	return nil
}

// openSegment reads the file as JSON in any layout, and has the decoder turn each record into tracking events.
func (r *Reader) openSegment(head []byte) {
	r.openJSON(head)
	next := r.next
	r.next = func(c *Chunk) error {
		c.parse = (*Worker).parseSegment
		return next(c)
	}
}

func (w *Worker) parseSegment(c *Chunk) error {
	var decoder decode.Decoder
	events, n := Chunk{origin: c.origin, text: make([]byte, 0, len(c.text)+len(c.text)/4)}, 0
	for record := range bytes.Lines(c.text) {
		line := c.line + int64(n)
		if c.lines != nil {
			line = c.lines[n]
		}
		if n, record = n+1, bytes.TrimSpace(record); len(record) == 0 || line <= c.skip {
			continue
		}
		err := decoder.History(w.wrangler.options.AppID, record, func(e decode.Event) error {
			if e.Reason != "" {
				return w.setAside(rejection{origin: w.origin, line: line, raw: e.Data, reason: e.Reason, final: true}, rejectedRows)
			}
			events.text, events.lines = append(append(events.text, e.Data...), '\n'), append(events.lines, line)
			return nil
		})
		if err != nil {
			return err
		}
	}
	events.text = slices.Grow(events.text, padding)
	return w.parseLines(&events)
}
