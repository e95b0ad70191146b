package app

import (
	"context"
	"encoding/gob"
	"io"
	"os"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

const (
	// spillShare is how many times its memory a worker may spill, on the disk that the stream needs too.
	spillShare = 4
	// hotShare is the part of its memory that it may fill with the columns that it scans often.
	hotShare = 5
)

// A briefing is the first thing that a worker reads.
type briefing struct {
	Lake, Scratch string
	Services      lake.Services
	Limits        QueryLimits
}

// A question has either SQL or Audience. With neither it only readies the worker.
type question struct {
	Scope    query.Scope
	SQL      *query.Request
	Encoding Encoding
	Audience *AudienceQuestion
	// Stop ends the question before, if that still runs, and has no answer.
	Stop bool
}

// Work answers a server's questions, one at a time, until the server is gone. It takes the process for its own.
func Work(in io.Reader, out io.Writer) error {
	questions, answers := gob.NewDecoder(in), gob.NewEncoder(out)
	var b briefing
	if err := questions.Decode(&b); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go watchMemory(ctx, int64(b.Limits.Memory))
	l, err := lake.Open(ctx, b.Lake, lake.With(b.Services))
	if err != nil {
		return err
	}
	memory := int64(b.Limits.Memory)
	eng := engine.NewConfined(b.Scratch, engine.Confinement{Dir: l.TablesDir(), MemoryBytes: memory, SpillBytes: spillShare * memory})
	a := newApp(l, eng)
	defer os.RemoveAll(b.Scratch)
	defer a.Close()

	// Reading goes on during a question, so that one stops when its server dies.
	asked := make(chan func() error)
	go func() {
		defer close(asked)
		defer stop()
		cancel := func() {}
		for {
			var q question
			err := questions.Decode(&q)
			if cancel(); err != nil {
				return
			} else if q.Stop {
				continue
			}
			ctx := ctx
			ctx, cancel = context.WithCancel(ctx)
			asked <- func() error {
				out := &pieceWriter{out: answers, limit: b.Limits.MaxResult}
				return out.end(a.answer(ctx, q, out))
			}
		}
	}()
	var hotBytes int64
	if b.Limits.HotColumns {
		hotBytes = memory / hotShare
	}
	hot := l.KeepHot(eng, hotBytes)
	defer hot.Close(ctx)
	for {
		select {
		case <-hot.Due():
			hot.Tend(ctx)
		case answer, more := <-asked:
			if !more {
				return nil
			} else if err := answer(); err != nil {
				return err
			}
			hot.Answered(ctx)
		}
	}
}

func (a *App) answer(ctx context.Context, q question, out *pieceWriter) error {
	if q.SQL != nil {
		q.SQL.Scope = &q.Scope
		sink, err := output.New(q.Encoding.Format, out, io.Discard)
		if err != nil {
			return err
		}
		if q.Encoding.Guards() {
			guard := &output.FormulaGuard{Sink: sink}
			defer func() { out.next.GuardedCells = guard.Cells }()
			sink = guard
		}
		return a.SQL(ctx, *q.SQL, sink)
	}
	if q.Audience != nil {
		return a.answerAudience(ctx, &q.Scope, q.Audience, out)
	}
	return a.readMetadata(ctx)
}

// readMetadata fills the lake's cache with as many tables as it can without holding up a server's start.
func (a *App) readMetadata(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	names, err := a.lake.Tables(ctx)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		_, _ = a.lake.Find(ctx, names[i]) // a question about a damaged table gets its error
	}
	return err
}
