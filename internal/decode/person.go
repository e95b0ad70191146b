package decode

import (
	"bytes"

	"tarn/internal/rawjson"
)

// AnonymousPerson gives the anonymous id of a tracking event without a user id, and where in the line the value of
// person_id stands. For any other event the id is nil.
func AnonymousPerson(line []byte) (id []byte, start, end int) {
	// Only text precedes these columns, and no text holds a bare quote.
	_, rest, _ := bytes.Cut(line, []byte(`,"user_id":`))
	rest, unnamed := bytes.CutPrefix(rest, []byte(`null,"anonymous_id":`))
	if !unnamed || !rawjson.At(rest, 0, '"') {
		return nil, 0, 0
	}
	value := rest[:max(0, rawjson.Value(rest, 0))]
	rest, named := bytes.CutPrefix(rest[len(value):], []byte(`,"person_id":`))
	if !named || !bytes.HasPrefix(rest, value) {
		return nil, 0, 0
	}
	start = len(line) - len(rest)
	return rawjson.Text(value), start, start + len(value)
}
