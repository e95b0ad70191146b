package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// input is one file of a load.
type input struct {
	file source.File
	// known is the ledger's last entry for the path, which the plan for the file rests on.
	known entry
	// entry is what the ledger will say about it.
	entry entry
	// sameAs is the path that has the file's content in the table already, if any.
	sameAs    string
	skip      int64  // lines that are loaded
	continues string // the path that they were loaded under, if it is another
	again     bool   // an upsert reads it although the table has had its content
	ending    wrangle.Ending
	origin    *wrangle.Origin
	mu        sync.Mutex
	content   *source.Content
	reader    *wrangle.Reader
	finished  bool
}

// planInputs compares the files with the ledger, to read only what is new.
func (j *job) planInputs(ctx context.Context, files []source.File) error {
	if j.planned != nil {
		j.takePlanned()
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(j.workers)
	for _, f := range files {
		in := &input{file: f, entry: entry{Path: f.Path, Size: f.Size, Stamp: f.Stamp, Reading: j.reading}}
		j.inputs = append(j.inputs, in)
		if f.Stamp == "" && j.Mode == Replace {
			return errors.Join(fmt.Errorf("--replace swaps the rows of a file, and %s is none", f.Path), group.Wait())
		}
		if f.Stamp != "" {
			in.known = j.ledger.last(f.Path)
		}
		// Other copies are found once they are read. Their size finds most of them sooner.
		if in.known.Path != "" || f.Stamp != "" && !f.Remote() && (j.ledger.sizes[f.Size] || j.ledger.beforeRotation(f.Path).Path != "") {
			group.Go(func() error { return errors.Join(ctx.Err(), j.compare(in)) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	replaced := j.replaced()
	for _, in := range j.inputs {
		if replaced[in.sameAs] || replaced[in.continues] { // the rows that it counted on are going
			in.sameAs, in.skip, in.entry.Continues = "", 0, ""
		}
	}
	return nil
}

// hasIDs says that an unchanged file may hold rows which were left out as repeats of rows that are now replaced.
func (j *job) hasIDs() bool { return j.def != nil && j.def.Roles.ID != "" }

func (j *job) replaced() map[string]bool {
	paths := map[string]bool{}
	for _, in := range j.inputs {
		if in.entry.Replaces {
			paths[in.file.Path] = true
		}
	}
	return paths
}

func (j *job) compare(in *input) (err error) {
	known, whole, grown := in.known, in.known.Identity, false
	if known.Stamp != in.file.Stamp {
		if whole, grown, err = identify(in.file, known); err != nil {
			return fmt.Errorf("%s: %w", in.file.Path, err)
		}
	}
	twin, loaded := j.ledger.byHash[whole.Hash]
	continued := whole == known.Identity || grown
	original, rotated := j.ledger.beforeRotation(in.file.Path), false
	if original.Bytes > 0 && !continued && !loaded {
		if _, rotated, err = identify(in.file, original); err != nil {
			return fmt.Errorf("%s: %w", in.file.Path, err)
		}
	}
	switch {
	case j.Mode == Upsert && loaded && twin.Path == known.Path && (!continued || known.Clashed):
		in.again, in.entry.Appended = true, known.Appended || !continued
	case j.Mode == Replace && known.Path != "" && !continued && j.ledger.continued(known):
		return fmt.Errorf("the earlier rows of %s now belong to a file that went on from it: pass --append, since --replace would lose them", in.file.Path)
	case j.Mode == Replace && known.Path != "" && (!continued || known.Appended || known.Reading != j.reading || j.hasIDs()):
		in.entry.Replaces = true
	case whole == known.Identity && !known.Held:
		in.sameAs = known.Path
	case loaded && (known.Path == "" || continued || j.Mode >= Append || original.Path != ""):
		in.sameAs = twin.Path
	case rotated:
		in.skip, in.continues, in.entry.Date, in.entry.Appended = original.Lines, original.Path, original.Date, known.Path != ""
		in.entry.Continues = original.Hash
	case continued:
		in.skip, in.entry.Appended = known.Lines, known.Appended
	case known.Path == "" || known.Bytes == 0:
	case j.Mode >= Append:
		in.entry.Appended = true
	default:
		return fmt.Errorf("%s was loaded before, with other content: pass --replace to swap its rows, or --append to keep both", in.file.Path)
	}
	return nil
}

// identify reads a file for its identity, and says whether it is the known content with more lines after it.
func identify(f source.File, known entry) (whole source.Identity, grown bool, err error) {
	content, err := f.Open(new(atomic.Int64))
	if err != nil {
		return whole, false, err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	if _, err := io.CopyN(io.Discard, content, known.Bytes); err != nil && !errors.Is(err, io.EOF) {
		return whole, false, err
	}
	grown = content.Identity() == known.Identity
	var next [1]byte
	if _, err := io.ReadFull(content, next[:]); err != nil && !errors.Is(err, io.EOF) {
		return whole, false, err
	}
	// If a loaded line has become longer, its row is no longer right.
	grown = grown && (!known.Open || next[0] == '\n' || next[0] == '\r')
	_, err = io.Copy(io.Discard, content)
	return content.Identity(), grown, err
}

// advances reports whether the ledger has anything to learn from an input that was read.
func (in *input) advances() bool {
	return in.entry.Replaces || in.entry.Bytes > 0 && (!in.entry.Held || in.entry.Lines > in.skip)
}

// settleInputs lists the inputs that are still new, given the ledger as it is now. Content counts once, whoever brings it.
func (j *job) settleInputs() (fresh []*input, err error) {
	brought, replaced := map[string]string{}, j.replaced()
	for _, in := range j.inputs {
		if in.origin == nil {
			continue
		}
		twin, loaded := j.ledger.byHash[in.entry.Hash]
		loaded = loaded && (!replaced[twin.Path] || twin.Path == in.file.Path)
		last := j.ledger.last(in.file.Path)
		overtaken := in.file.Stamp != "" && last != in.known
		switch {
		case (in.entry.Replaces || in.again) && !overtaken:
			in.sameAs = ""
		case loaded && (!in.entry.Replaces || last.Hash == in.entry.Hash):
			in.sameAs = twin.Path
		case overtaken:
			return nil, fmt.Errorf("another command has loaded or undone %s meanwhile: run this one again", in.file.Path)
		default:
			in.sameAs = brought[in.entry.Hash]
		}
		if in.sameAs == "" && in.advances() {
			brought[in.entry.Hash], fresh = in.file.Path, append(fresh, in)
		}
	}
	return fresh, nil
}
