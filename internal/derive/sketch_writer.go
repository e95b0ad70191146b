package derive

import (
	"sync"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/sketch"
)

// A look-up decodes the keys of whole row groups, and the footer lists them all. These sizes keep both small.
const (
	groupRows  = 16384
	groupBytes = 4 << 20
	groupApps  = 1024
)

var sketchBatches = sync.Pool{New: func() any {
	batch := columnar.NewBatch(sketchesDef.Columns)
	for column := appColumn; column <= valueColumn; column++ {
		batch.Vectors[column].Texts.Exact = true
	}
	batch.Vectors[sketchColumn].Texts.Reserve(groupBytes + 16*sketch.Entries)
	return batch
}}

// sketchWriter writes one file of a sketch table. It takes rows in order, and writes each row group while the next fills.
type sketchWriter struct {
	file    *lake.FileWriter
	batch   *columnar.Batch
	scratch []byte
	last    [4]label // of the row before
	writing sync.WaitGroup
	err     error // the first; read it after waiting
}

func newSketchWriter(l *lake.Lake, table string, month int32) (*sketchWriter, error) {
	file, err := l.NewFile(table, sketchesDef, month, lake.Origin{})
	if err != nil {
		return nil, err
	}
	return &sketchWriter{file: file}, nil
}

func (w *sketchWriter) add(k key, s sketch.Sketch) {
	w.scratch = s.Append(w.scratch[:0])
	w.addEncoded(k, w.scratch)
}

func (w *sketchWriter) addEncoded(k key, encoded []byte) {
	if w.batch == nil {
		w.batch = sketchBatches.Get().(*columnar.Batch)
	}
	row, v := w.batch.Grow(1), w.batch.Vectors
	v[dateColumn].SetNumber(row, int64(k.day))
	v[sketchColumn].SetText(row, encoded)
	for i, l := range [...]label{k.app, k.event, k.attr, k.value} {
		if l != null && l == w.last[i] && row > 0 {
			v[appColumn+i].RepeatText(row)
		} else if w.last[i] = l; l != null {
			w.scratch = append(w.scratch[:0], l.text()...)
			v[appColumn+i].SetText(row, w.scratch)
		}
	}
	if w.batch.Rows == groupRows || v[sketchColumn].Texts.Bytes() >= groupBytes || v[appColumn].Texts.Len() >= groupApps {
		w.flush()
	}
}

func (w *sketchWriter) flush() {
	batch := w.batch
	if w.batch = nil; batch == nil {
		return
	}
	w.writing.Wait()
	w.writing.Go(func() {
		if w.err == nil {
			w.err = w.file.Write(batch)
		}
		batch.Reset()
		sketchBatches.Put(batch)
	})
}

// close finishes the file, or removes it if writing or the caller has failed.
func (w *sketchWriter) close(failure error) (*lake.File, error) {
	w.flush()
	if w.writing.Wait(); failure == nil {
		failure = w.err
	}
	if failure != nil {
		w.file.Abort()
		return nil, failure
	}
	return w.file.Close()
}
