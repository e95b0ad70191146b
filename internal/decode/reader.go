package decode

import (
	"context"

	"tarn/internal/stream"
)

// Reader follows the events of one partition of a stream.
type Reader struct {
	records stream.Reader
	after   Position
	reached stream.Position
	decoder Decoder
}

// NewReader starts with the event that follows after.
func NewReader(ctx context.Context, source stream.Source, after Position) (*Reader, error) {
	records, err := source.Read(ctx, after.Partition, after.Record)
	if err != nil {
		return nil, err
	}
	return &Reader{records: records, after: after}, nil
}

// Poll gives emit the events of the next few records, or none after a moment's wait. It can be called again after an
// error of the stream, such as a *stream.Loss, but not after one of emit.
func (r *Reader) Poll(ctx context.Context, emit func(Event) error) error {
	records, err := r.records.Poll(ctx)
	if err != nil {
		return err
	}
	unseen := func(e Event) error {
		if !e.Position.After(r.after) {
			return nil
		}
		return emit(e)
	}
	for _, record := range records {
		if err := r.decoder.Record(r.after.Partition, record, unseen); err != nil {
			return err
		}
		r.reached = record.Position
	}
	if len(records) == 1 && records[0].Position == r.after.Record { // giving nothing would look like the tail
		return r.Poll(ctx, emit)
	}
	return nil
}

// Reached is the last record whose events have all been given. It may have had none.
func (r *Reader) Reached() stream.Position { return r.reached }

// Close releases the stream's reader.
func (r *Reader) Close() error { return r.records.Close() }
