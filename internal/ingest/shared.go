package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// A large load from S3 is cut into parts, which nodes read and write as data files. The command then checks the ids and
// commits them all at once. Each part infers its own types, and those that differ from the joint ones are written again.
// Whatever else goes wrong, the command starts over alone, so the outcome and the errors are those of a plain load.

const (
	// A part is worth another node from minPartBytes. maxPartBytes bounds what the death of one costs.
	minPartBytes, maxPartBytes = 64 << 20, 4 << 30
	// requestBytes could be read in the time that a request for a file takes.
	requestBytes = 256 << 10
)

var errAlone = errors.New("the parts do not add up to what one process would load")

// divide cuts the files that must be read into parts, in order. It gives none unless they are all new objects in S3.
func (j *job) divide() (parts []part) {
	if j.Crew.Nodes == 0 || j.DryRun || j.Mode == Upsert || j.planned != nil {
		return nil
	}
	var files []source.File
	var total int64
	for _, in := range j.inputs {
		if in.sameAs != "" {
			continue
		} else if !in.file.Remote() || in.known.Path != "" {
			return nil
		}
		files, total = append(files, in.file), total+in.file.Size+requestBytes
	}
	// Twice as many as there are hands evens their speeds out.
	count := max(min(total/minPartBytes, 2*int64(j.Crew.Nodes+1)), total/maxPartBytes, 1)
	var before, last int64 = 0, -1
	for _, f := range files {
		if number := before * count / total; number > last {
			parts, last = append(parts, part{Request: j.Request}), number
			parts[len(parts)-1].Request.Files = nil
		}
		request := &parts[len(parts)-1].Request
		request.Files, before = append(request.Files, f), before+f.Size+requestBytes
	}
	return parts
}

// sharedLoad is a load whose parts are written.
type sharedLoad struct {
	*job
	parts  []*partDone
	def    *schema.Table
	helped int
}

// share fails with errAlone only if the table is unchanged.
func (j *job) share(ctx context.Context, t *lake.Table, parts []part) (*Result, error) {
	s := &sharedLoad{job: j, parts: make([]*partDone, len(parts))}
	err := s.writeParts(ctx, t, parts)
	if err != nil {
		s.discard(s.parts...)
		return nil, cmp.Or(ctx.Err(), errAlone)
	}
	result, err := s.commit(ctx)
	if errors.Is(err, errAlone) {
		s.discardRows()
	} else if err == nil {
		result.Notes = append(result.Notes, fmt.Sprintf("other nodes have read %d of %d parts", min(s.helped, len(parts)), len(parts)))
	}
	return result, err
}

func (s *sharedLoad) writeParts(ctx context.Context, t *lake.Table, parts []part) error {
	all := make([]int, len(parts))
	for i := range all {
		all[i] = i
	}
	if err := s.run(ctx, parts, all); err != nil {
		return err
	}
	if s.def = agree(s.parts, t.LastColumnID()); s.def == nil {
		return errAlone
	}
	again, first := slices.DeleteFunc(all, func(i int) bool { return s.parts[i].suits(s.def) }), slices.Clone(s.parts)
	for _, i := range again {
		s.discard(s.parts[i])
		parts[i].Agreed, s.parts[i] = handDef(s.def), nil
	}
	if err := s.run(ctx, parts, again); err != nil {
		return err
	}
	for _, i := range again {
		p := s.parts[i]
		// A value that fitted its part's type and not the joint one, such as a large integer, would have decided that.
		if p.Notes = first[i].Notes; p.Basis != first[i].Basis || !p.suits(s.def) || misfitsOf(p) > misfitsOf(first[i]) {
			return errAlone
		}
	}
	return nil
}

func misfitsOf(p *partDone) (sum int64) {
	for _, count := range p.Misfits {
		sum += count
	}
	return sum
}

// run does the parts with these numbers.
func (s *sharedLoad) run(ctx context.Context, parts []part, numbers []int) error {
	if len(numbers) == 0 {
		return nil
	}
	var chosen []part
	sizes := make([]int64, len(numbers))
	for at, i := range numbers {
		for _, f := range parts[i].Request.Files {
			sizes[at] += f.Size
		}
		chosen = append(chosen, parts[i])
		s.Progress.ToRead.Add(sizes[at])
	}
	helped, err := partTask.Share(ctx, s.Crew, chosen,
		func(ctx context.Context, p part) (*partDone, error) { return p.run(ctx, s.lake, s.engine) },
		func(at int, done *partDone) {
			s.parts[numbers[at]] = done
			s.Progress.Read.Add(sizes[at])
		})
	s.helped = max(s.helped, helped)
	return err
}

func (s *sharedLoad) discard(parts ...*partDone) {
	for _, p := range parts {
		if p != nil {
			s.lake.Discard(lake.Receive(slices.Concat(p.Files, p.Rejects))...)
		}
	}
}

// discardRows leaves the rejects, which may be committed, to the sweep.
func (s *sharedLoad) discardRows() {
	for _, p := range s.parts {
		s.lake.Discard(lake.Receive(p.Files)...)
	}
}

// gather has the job stand as if it had read and written everything itself. It returns the inputs that the files hold.
func (s *sharedLoad) gather() (held []*input, files *written, notes []string) {
	files, s.screen, s.handedRejects = &written{def: s.def, misfits: map[string]int64{}}, nil, []*lake.File{}
	unread := slices.DeleteFunc(slices.Clone(s.inputs), func(in *input) bool { return in.sameAs != "" })
	for _, p := range s.parts {
		for _, done := range p.Inputs {
			in := unread[0]
			unread, in.entry, in.origin = unread[1:], done.Entry, s.wrangler.NewOrigin(in.file.Path, in.file.Columns)
			if in.origin.SetTally(done.Tally); done.Written {
				held = append(held, in)
			}
		}
		files.files, s.handedRejects = append(files.files, lake.Receive(p.Files)...), append(s.handedRejects, lake.Receive(p.Rejects)...)
		for name, count := range p.Misfits {
			files.misfits[name] += count
		}
		for _, note := range slices.Concat(p.Notes, p.ScreenNotes) {
			// That no row has something holds only if it does for all parts.
			lacks := func(other *partDone) bool {
				return !slices.Contains(slices.Concat(other.Notes, other.ScreenNotes), note)
			}
			ofAll := strings.HasPrefix(note, "warning: ") || strings.HasPrefix(note, "no row ")
			if !slices.Contains(notes, note) && (!ofAll || !slices.ContainsFunc(s.parts, lacks)) {
				notes = append(notes, note)
			}
		}
	}
	return held, files, notes
}

func (s *sharedLoad) commit(ctx context.Context) (result *Result, err error) {
	held, files, notes := s.gather()
	defer s.ids.close()
	table, err := s.lake.Commit(ctx, s.Table, func(t *lake.Table) (*lake.Change, error) {
		if err := s.look(t); err != nil {
			return nil, err
		}
		fresh, err := s.settleInputs()
		if err != nil {
			return nil, err
		}
		if !slices.Equal(fresh, held) || s.basis(t) != s.parts[0].Basis || !s.follow(t) {
			return nil, errAlone
		}
		layout := &wrangle.Layout{Def: s.def, Notes: notes}
		result = s.describe(held, layout)
		return s.change(ctx, t, held, layout, files, result)
	})
	if err == nil {
		s.ids.committed(ctx, table)
	}
	return result, err
}

// follow brings in what rows that came meanwhile have changed, and reports whether the types can stand.
func (s *sharedLoad) follow(t *lake.Table) bool {
	stored := s.job.def
	if stored == nil {
		return true
	}
	s.def.Declared = stored.Declared
	for _, old := range stored.Columns {
		c := &s.def.Columns[s.def.Index(old.Name)]
		if c.Misfits = old.Misfits; old.Type == schema.Long && c.Type != old.Type && !exactAsDouble(t, old) {
			return false
		}
	}
	return true
}
