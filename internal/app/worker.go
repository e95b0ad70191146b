package app

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

// spillShare is how many times its memory a worker may spill, on the disk that the stream needs too.
const spillShare = 4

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
	Audience *AudienceQuestion
}

type answer struct {
	JSON    []byte
	Refusal *Refusal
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
	asked := make(chan question)
	go func() {
		defer close(asked)
		defer stop()
		for q := (question{}); questions.Decode(&q) == nil; q = (question{}) {
			asked <- q
		}
	}()
	for q := range asked {
		result := &boundedBuffer{limit: b.Limits.MaxResult}
		var reply answer
		if err := a.answer(ctx, q, result); err != nil {
			reply.Refusal = RefusalOf(err, Invalid)
		} else {
			reply.JSON = result.content.Bytes()
		}
		if err := answers.Encode(reply); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) answer(ctx context.Context, q question, out io.Writer) error {
	if q.SQL != nil {
		q.SQL.Scope = &q.Scope
		sink, err := output.New(output.JSON, out, io.Discard)
		if err != nil {
			return err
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

type boundedBuffer struct {
	content bytes.Buffer
	limit   Size
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if Size(b.content.Len()+len(p)) > b.limit {
		return 0, &Refusal{OverLimit, fmt.Sprintf("the result is over %s: add a LIMIT, or use tarn sql --output", b.limit)}
	}
	return b.content.Write(p)
}
