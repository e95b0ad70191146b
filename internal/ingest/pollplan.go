package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// candidate is a file that a poll has to look into, and what it has found.
type candidate struct {
	file   source.File
	ending wrangle.Ending
	// known is the ledger's last entry for the path.
	known entry
	// starts are the ledger's entries, of any path, whose content the file starts with, shortest first.
	starts []entry
	err    error

	skip               int64
	continues          string
	appended, replaces bool
	warnings           []string
}

func (c *candidate) input() *input {
	f := c.file
	return &input{
		file: f, known: c.known, skip: c.skip, ending: c.ending,
		entry: entry{Path: f.Path, Size: f.Size, Stamp: f.Stamp, Appended: c.appended, Continues: c.continues, Replaces: c.replaces},
	}
}

func (c *candidate) startsWith(e entry) bool {
	return slices.ContainsFunc(c.starts, func(start entry) bool { return start.Identity == e.Identity })
}

func (p *poll) newCandidate(f source.File) *candidate {
	c := &candidate{file: f, known: p.ledger.last(f.Path), ending: wrangle.Paused}
	if p.growing(f) {
		c.ending = wrangle.Growing
	}
	return c
}

// plan finds the files that have something new, and where in each it starts.
func (p *poll) plan(ctx context.Context) (due []*candidate, err error) {
	listed := map[string]source.File{}
	for _, f := range p.Files {
		listed[f.Path] = f
	}
	candidates := p.withoutCopies(p.unseen(), listed)
	if len(candidates) == 0 {
		return nil, nil
	}
	for _, e := range p.ledger.byHash {
		p.lengths = append(p.lengths, e.Bytes)
	}
	slices.Sort(p.lengths)
	p.lengths = slices.Compact(p.lengths)
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for _, c := range candidates {
		// Nothing renames objects, so a new one is not fetched twice to compare it.
		if !c.file.Remote() || c.known.Path != "" {
			group.Go(func() error {
				c.err = p.survey(ctx, c)
				return nil
			})
		}
	}
	_ = group.Wait() // the candidates have the errors
	for i := 0; i < len(candidates); i++ {
		c, rotated := candidates[i], false
		if c.err == nil && c.changed() {
			var successor *candidate
			successor, c.err = p.follow(ctx, c, candidates)
			if rotated = successor != nil || c.file.Numbered() || p.ledger.continued(c.known); successor != nil && listed[successor.file.Path].Path == "" {
				candidates, listed[successor.file.Path] = append(candidates, successor), successor.file // it may have lines that came after the last poll
			}
		}
		if c.err != nil {
			if err := p.blame(ctx, c.file, c.err); err != nil {
				return nil, err
			}
		} else if p.decide(c, rotated) {
			due = append(due, c)
		}
	}
	return due, nil
}

// unseen are the files that neither the ledger nor a pass knows as they are.
func (p *poll) unseen() (candidates []*candidate) {
	for _, f := range p.Files {
		known, pass := p.ledger.last(f.Path), p.PassedOver[f.Path]
		_, twinLoaded := p.ledger.byHash[pass.Twin]
		switch {
		case known.Stamp == f.Stamp && !known.Held:
		case pass.Stamp == f.Stamp && (pass.Twin == "" || twinLoaded) && (!pass.Waiting || p.growing(f)):
			p.passOver(f, pass)
		default:
			candidates = append(candidates, p.newCandidate(f))
		}
	}
	return candidates
}

// withoutCopies is for rotation that copies app.log to app.log.1 and then empties it. Between the two, the same
// new lines are in both files, so both wait. A copy that stays beside its original is passed over.
func (p *poll) withoutCopies(candidates []*candidate, listed map[string]source.File) []*candidate {
	left := map[string]bool{}
	for _, c := range candidates {
		for end := len(c.file.Path) - 1; end > 0 && c.file.Path[end] != '/'; end-- {
			original, ok := listed[c.file.Path[:end]]
			if !ok || !c.file.Starts(original) {
				continue
			}
			if left[c.file.Path] = true; !p.growing(c.file) {
				p.passOver(c.file, Pass{})
			} else {
				// Without a stamp, the next poll looks at both again.
				left[original.Path], p.result.PassedOver[c.file.Path] = true, Pass{Waiting: true}
			}
		}
	}
	return slices.DeleteFunc(candidates, func(c *candidate) bool { return left[c.file.Path] })
}

// survey reads a file for its identity and the known contents that it starts with. The load then reads just that much.
func (p *poll) survey(ctx context.Context, c *candidate) error {
	var stored atomic.Int64
	content, err := c.file.Open(&stored)
	if err != nil {
		return err
	}
	defer content.Close()
	buffer := make([]byte, min(max(c.file.Size, 512), 64<<10))
	var read int64
	// open is the start that was just passed, if its last line had no end.
	var open *entry
	for lengths := p.lengths; err == nil; {
		size := int64(len(buffer))
		if len(lengths) > 0 {
			size = min(size, lengths[0]-read)
		}
		var n int
		if n, err = content.Read(buffer[:size]); ctx.Err() != nil {
			return ctx.Err()
		}
		if open != nil && n > 0 {
			c.afterOpenLine(*open, buffer[0])
			open = nil
		}
		if read += int64(n); len(lengths) > 0 && read == lengths[0] {
			lengths = lengths[1:]
			if start, ok := p.ledger.startOf(content.Identity()); ok {
				if c.starts = append(c.starts, start); start.Open {
					open = &start
				}
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if c.file.Expected = new(content.Identity()); stored.Load() != c.file.Size {
		c.ending = wrangle.Growing // it was written to after it was listed
	}
	return nil
}

// afterOpenLine checks what follows a last line that was loaded without its end.
func (c *candidate) afterOpenLine(start entry, next byte) {
	switch {
	case next == '\n' || next == '\r':
	case start.Identity == c.known.Identity:
		c.warnings = append(c.warnings, fmt.Sprintf("%s: line %d has grown after it was loaded, and its row lacks the rest: raise the source's settle", c.file.Path, start.Lines))
	default:
		c.starts = c.starts[:len(c.starts)-1]
	}
}

// changed reports whether the path was loaded with content that it no longer starts with.
func (c *candidate) changed() bool {
	return c.known.Bytes > 0 && !c.startsWith(c.known)
}

// follow finds the file that has taken over a path's loaded content, if there is one.
func (p *poll) follow(ctx context.Context, c *candidate, candidates []*candidate) (*candidate, error) {
	if i := slices.IndexFunc(candidates, func(other *candidate) bool { return other != c && other.startsWith(c.known) }); i >= 0 {
		return candidates[i], nil
	}
	files, err := c.file.Rotations()
	for _, f := range files {
		if other := p.newCandidate(f); p.survey(ctx, other) == nil && other.startsWith(c.known) {
			return other, nil
		}
	}
	return nil, err
}

// decide reports whether the file is to be read, and sets how.
func (p *poll) decide(c *candidate, rotated bool) bool {
	var start entry
	if len(c.starts) > 0 {
		start = c.starts[len(c.starts)-1]
	}
	whole := c.file.Expected
	switch {
	case c.file.Size == 0:
		p.passOver(c.file, Pass{})
		return false
	case whole != nil && *whole == start.Identity && !start.Held:
		p.passOver(c.file, Pass{Twin: whole.Hash})
		return false
	case !c.changed():
		c.skip, c.appended = start.Lines, c.known.Appended
	case rotated || p.Mode == Append:
		c.skip, c.appended = start.Lines, true
	case p.Mode == Replace:
		c.replaces = true
	default:
		p.passOver(c.file, Pass{Problem: c.file.Path + " was loaded before, with other content: give the source `changed: replace` to swap its rows, or `changed: append` to keep both"})
		return false
	}
	if c.skip > 0 && start.Path != c.file.Path {
		c.continues = start.Hash
	}
	return true
}
