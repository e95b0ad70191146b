package wrangle

import (
	"encoding/json"
	"time"

	"tarn/internal/columnar"
)

// A Stray is a record outside its table: a reject, or an event in the stream or the archive.
type Stray struct {
	// Source and Context are as a reject stores them.
	Source, Context, Raw string
}

// LiveStray is an event that was sent with a key of this app.
func LiveStray(data []byte, app string, tracking bool) Stray {
	context, _ := json.Marshal(rejectContext{App: app, Tracking: tracking}) // it is text
	return Stray{Context: string(context), Raw: string(data)}
}

// Recognize reports which records are, by an id that rules derive, those of somebody whom the screen suppresses.
// It does both passes. attach gives their layout its Identify.
func (w *Wrangler) Recognize(strays []Stray, lastID int, attach func(*Layout) error) ([]bool, error) {
	retrier, err := w.NewRetrier()
	if err != nil {
		return nil, err
	}
	retrier.received = time.Now()
	for i, stray := range strays {
		if stray.Context == "" { // it could not be read as a record
			continue
		}
		if err := retrier.Add(stray.Source, stray.Context, stray.Raw, int64(i+1)); err != nil {
			return nil, err
		}
	}
	theirs := make([]bool, len(strays))
	layout, err := retrier.feed.Fit(lastID)
	if err != nil || !w.hasRows() {
		return theirs, err
	}
	if err := attach(layout); err != nil {
		return nil, err
	}
	layout.withheld = func(line int64) { theirs[line-1] = true }
	converter := layout.Converter()
	for _, piece := range w.Pieces() {
		if err := converter.Convert(piece, func(*columnar.Batch) error { return nil }); err != nil {
			return nil, err
		}
	}
	return theirs, nil
}

// SiftRejects suppresses those rejects of the first pass that recognize takes for somebody's on the list.
func (w *Wrangler) SiftRejects(recognize func([]Stray) ([]bool, error)) error {
	pieces, kept := w.spool.pieces(rejectedRows, w.pieceBytes()), w.newWorker().spoolBuffer
	delete(w.spool.extents, rejectedRows)
	for _, o := range w.origins {
		o.rejected = 0
	}
	for _, piece := range pieces {
		rows, err := w.spool.read(piece, nil)
		if err != nil {
			return err
		}
		var strays []Stray
		var starts []int
		for at := 0; at < len(rows); at += rowSize(rows[at:]) {
			starts = append(starts, at)
			strays = append(strays, Stray{w.origins[rowSource(rows[at:])].Name, string(cellOf(rows, at, contextSlot)), string(cellOf(rows, at, rawSlot))})
		}
		theirs, err := recognize(strays)
		for i := 0; err == nil && i < len(starts); i++ {
			at, origin := starts[i], w.origins[rowSource(rows[starts[i]:])]
			if theirs[i] {
				origin.suppressed.Add(1)
				continue
			}
			origin.noteReject(word(cellOf(rows, at, lineSlot)), string(cellOf(rows, at, reasonSlot)))
			start := len(kept.rows)
			kept.rows = append(kept.rows, rows[at:at+rowSize(rows[at:])]...)
			err = kept.keep(start, rejectedRows)
		}
		if err != nil {
			return err
		}
	}
	return kept.flush()
}
