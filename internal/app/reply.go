package app

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// pieceBytes is how much of a result a worker gathers before it sends any. A smaller result arrives whole or not at all.
const pieceBytes = 1 << 20

// A piece is part of a worker's answer.
type piece struct {
	Bytes []byte
	// The last piece says how the answer ended.
	Last         bool
	Refusal      *Refusal
	GuardedCells int64
}

// pieceWriter is the worker's end of an answer.
type pieceWriter struct {
	out   *gob.Encoder
	limit Size
	total Size
	next  piece
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	if w.total += Size(len(p)); w.total > w.limit {
		return 0, &Refusal{OverLimit, fmt.Sprintf("the result is over %s: add a LIMIT, or use tarn sql --output", w.limit)}
	}
	if len(w.next.Bytes) >= pieceBytes {
		if err := w.out.Encode(w.next); err != nil {
			return 0, err
		}
		w.next.Bytes = w.next.Bytes[:0]
	}
	w.next.Bytes = append(w.next.Bytes, p...)
	return len(p), nil
}

func (w *pieceWriter) end(failure error) error {
	if w.next.Last = true; failure != nil {
		w.next.Bytes, w.next.Refusal = nil, RefusalOf(failure, Invalid)
	}
	return w.out.Encode(w.next)
}

// Reply is an answer that has begun. Reading it may still fail, with a *Refusal. Until it is closed or read to its
// end, it takes a turn of the workers.
type Reply struct {
	current piece
	receive func() piece
	cancel  func()
}

// Whole is the answer if all of it has come.
func (r *Reply) Whole() (answer []byte, ok bool) { return r.current.Bytes, r.current.Last }

// GuardedCells counts the cells that were kept from being formulas, once the whole answer has come.
func (r *Reply) GuardedCells() int64 { return r.current.GuardedCells }

func (r *Reply) Read(p []byte) (int, error) {
	for len(r.current.Bytes) == 0 {
		switch {
		case r.current.Refusal != nil:
			return 0, r.current.Refusal
		case r.current.Last:
			return 0, io.EOF
		}
		r.current = r.receive()
	}
	n := copy(p, r.current.Bytes)
	r.current.Bytes = r.current.Bytes[n:]
	return n, nil
}

// Close stops the work, if it still goes on.
func (r *Reply) Close() error {
	for r.cancel(); !r.current.Last; {
		r.current = r.receive()
	}
	return nil
}

// readWhole is for answers that are small by their nature.
func readWhole(r *Reply, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if answer, ok := r.Whole(); ok {
		return answer, nil
	}
	answer, err := io.ReadAll(r)
	return answer, errors.Join(err, r.Close())
}

// wholeReply is an answer that is there already.
func wholeReply(answer []byte) *Reply {
	return &Reply{current: piece{Bytes: answer, Last: true}, cancel: func() {}}
}
