package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/source"
	"tarn/internal/storage"
)

// PollRequest is one look at a source's files.
type PollRequest struct {
	// Request has the table, the files and how to read them. Its Mode is for files that were changed, not rotated.
	Request
	// Finished is the time before which a local file must have been last written to count as finished.
	Finished time.Time
	// PassedOver is that of the last poll.
	PassedOver PassedOver
}

// PassedOver holds, by path, the files that the ledger does not cover, so that they are not read again until they
// change. To lose it costs only time.
type PassedOver map[string]Pass

// Pass says why a version of a file gave no rows, or not all.
type Pass struct {
	Stamp string `json:"stamp"`
	// Twin is the hash of the same content in the ledger. The pass ends when that is gone, as after an undo.
	Twin string `json:"twin,omitempty"`
	// Waiting is for a file that is being written. The pass ends when it counts as finished.
	Waiting bool   `json:"waiting,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// PollResult says what a poll did.
type PollResult struct {
	// Listed counts the source's files, and Files those that gave something new.
	Listed int `json:"listed"`
	Files  int `json:"files"`
	Counts
	// Waiting counts the files that are being written, and Problems describes those that cannot be loaded as they are.
	Waiting  int      `json:"waiting"`
	Problems []string `json:"problems,omitempty"`

	// Warnings are about rows that were loaded, and Notes are those of the loads.
	Warnings, Notes []string   `json:"-"`
	PassedOver      PassedOver `json:"-"`
}

// poll is a poll that is under way.
type poll struct {
	PollRequest
	lake   *lake.Lake
	engine *engine.Engine
	ledger *ledger
	// lengths are those of the ledger's contents, in order.
	lengths []int64
	result  PollResult
}

// Poll loads what is new in a source's files. Unlike Load, it goes on without a file that it cannot read, and follows
// content from name to name. Polls of one table must not overlap. The result counts after an error too.
func Poll(ctx context.Context, l *lake.Lake, eng *engine.Engine, request PollRequest) (PollResult, error) {
	defer l.Lease()()
	p := &poll{PollRequest: request, lake: l, engine: eng, result: PollResult{Listed: len(request.Files), PassedOver: PassedOver{}}}
	t, err := l.Find(ctx, p.Table)
	if err == nil {
		p.ledger, err = readLedger(t, nil)
	}
	if err != nil {
		return PollResult{PassedOver: request.PassedOver}, err
	}
	candidates, err := p.plan(ctx)
	if err == nil {
		err = p.load(ctx, candidates)
	}
	for _, path := range slices.Sorted(maps.Keys(p.result.PassedOver)) {
		if pass := p.result.PassedOver[path]; pass.Waiting {
			p.result.Waiting++
		} else if pass.Problem != "" {
			p.result.Problems = append(p.result.Problems, pass.Problem)
		}
	}
	return p.result, err
}

func (p *poll) growing(f source.File) bool { return f.Modified.After(p.Finished) }

func (p *poll) passOver(f source.File, pass Pass) {
	pass.Stamp = f.Stamp
	p.result.PassedOver[f.Path] = pass
}

// blame passes over a file that could not be read. It returns the error if the fault is not the file's.
func (p *poll) blame(ctx context.Context, f source.File, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, source.ErrChanged) || errno == syscall.ENOENT:
		p.result.PassedOver[f.Path] = Pass{Waiting: true}
	case ctx.Err() != nil || errors.Is(err, storage.ErrUnavailable) || errno != 0 && errno != syscall.EACCES:
		return err
	case p.growing(f):
		p.passOver(f, Pass{Waiting: true})
	case strings.Contains(err.Error(), f.Path):
		p.passOver(f, Pass{Problem: err.Error()})
	default:
		p.passOver(f, Pass{Problem: fmt.Sprintf("%s: %v", f.Path, err)})
	}
	return nil
}

// unreadable marks a load's failure to read or type its rows, and empty that of one with no row to make its table from.
type (
	unreadable struct{ error }
	empty      struct{ error }
)

func (e unreadable) Unwrap() error { return e.error }

// load brings the candidates in with one commit. If they cannot be read, it halves them until the bad files stand alone.
func (p *poll) load(ctx context.Context, candidates []*candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	request := p.Request
	request.Files = nil
	for _, c := range candidates {
		request.planned = append(request.planned, c.input())
	}
	result, err := Load(ctx, p.lake, p.engine, request)
	if errors.As(err, new(unreadable)) {
		if len(candidates) == 1 {
			return p.blame(ctx, candidates[0].file, err)
		}
		if err := p.load(ctx, candidates[:len(candidates)/2]); err != nil {
			return err
		}
		return p.load(ctx, candidates[len(candidates)/2:])
	}
	if err != nil && !errors.As(err, new(empty)) {
		return err
	}
	for i, in := range request.planned {
		switch rejected, first := in.origin.Rejected(); {
		case in.sameAs != "":
			p.passOver(in.file, Pass{Twin: in.entry.Hash})
			continue
		case result == nil && rejected > 0:
			p.passOver(in.file, Pass{Waiting: p.growing(in.file), Problem: "no row could be loaded; the first is " + first})
		case result == nil || in.entry.Held || in.entry.Bytes == 0:
			p.passOver(in.file, Pass{Waiting: in.entry.Held})
		}
		if result != nil && in.advances() {
			p.result.Files, p.result.Warnings = p.result.Files+1, append(p.result.Warnings, candidates[i].warnings...)
		}
	}
	if result != nil {
		p.result.add(Counts{Rows: result.Rows, Rejected: result.Rejected, Duplicates: result.Duplicates})
		p.result.Notes = append(p.result.Notes, result.Notes...)
	}
	return nil
}

// takePlanned takes inputs that a poll has planned.
func (j *job) takePlanned() {
	for _, in := range j.planned {
		in.entry.Reading = j.reading
	}
	j.inputs = j.planned
}
