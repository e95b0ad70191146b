package archive

import (
	"encoding/base64"
	"errors"
	"strconv"
	"time"
	"unicode/utf8"

	"tarn/internal/decode"
	"tarn/internal/rawjson"
)

// appendLine appends an event as a line: what the collector knew, and then "event", or "reason" and the reject.
func appendLine(b []byte, e decode.Event) []byte {
	b = rawjson.AppendText(append(b, `{"position":`...), e.Position.String())
	b = e.Received.AppendFormat(append(b, `,"received_at":"`...), time.RFC3339Nano)
	b = rawjson.AppendText(append(b, `","table":`...), e.Table)
	b = rawjson.AppendText(append(b, `,"app":`...), e.App)
	b = rawjson.AppendText(append(b, `,"id":`...), e.ID)
	b = strconv.AppendBool(append(b, `,"tracking":`...), e.Tracking)
	if e.Reason == "" {
		return append(append(append(b, `,"event":`...), e.Data...), "}\n"...)
	}
	b = rawjson.AppendText(append(b, `,"reason":`...), e.Reason)
	if utf8.Valid(e.Data) {
		return append(rawjson.AppendText(append(b, `,"raw":`...), e.Data), "}\n"...)
	}
	return append(base64.StdEncoding.AppendEncode(append(b, `,"raw_base64":"`...), e.Data), "\"}\n"...)
}

// parseLine reads a line without its end. The event points into it.
func parseLine(line []byte) (e decode.Event, err error) {
	end := rawjson.Object(line, 0, func(key []byte, at int) int {
		if string(key) == `"event"` && at < len(line) { // it comes last, and was checked when it was decoded
			e.Data = line[at : len(line)-1]
			return len(line) - 1
		}
		end := rawjson.Value(line, at)
		if end == rawjson.Invalid || err != nil {
			return rawjson.Invalid
		}
		switch text := rawjson.Text(line[at:end]); string(key) {
		case `"position"`:
			e.Position, err = decode.ParsePosition(string(text))
		case `"received_at"`:
			err = e.Received.UnmarshalText(text)
		case `"table"`:
			e.Table = string(text)
		case `"app"`:
			e.App = string(text)
		case `"id"`:
			e.ID = string(text)
		case `"tracking"`:
			e.Tracking = line[at] == 't'
		case `"reason"`:
			e.Reason = string(text)
		case `"raw"`:
			e.Data = text
		case `"raw_base64"`:
			e.Data, err = base64.StdEncoding.AppendDecode(nil, text)
		}
		return end
	})
	if err == nil && !rawjson.Ends(line, end) {
		err = errors.New("a line is not valid JSON")
	}
	return e, err
}
