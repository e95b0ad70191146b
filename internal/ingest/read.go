package ingest

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// read is the first pass. Each worker takes files of its own while there are any, and then helps with the others'.
func (j *job) read(ctx context.Context) error {
	var inputs []*input
	var files []source.File
	for _, in := range j.inputs {
		if in.sameAs == "" {
			in.origin = j.wrangler.NewOrigin(in.file.Path, in.file.Columns)
			if in.origin.Ending = in.ending; in.skip > 0 {
				j.wrangler.Recall(in.origin, cmp.Or(in.entry.Date, in.known.Date))
			}
			inputs, files = append(inputs, in), append(files, in.file)
			j.Progress.ToRead.Add(in.file.Size)
		}
	}
	defer source.ReadAhead(ctx, files)()
	defer func() {
		for _, in := range inputs {
			in.close()
		}
	}()
	if err := j.chooseTime(inputs); err != nil {
		return err
	}
	group, reading := errgroup.WithContext(ctx)
	ready := j.openAhead(reading, group, inputs)
	for range j.workers {
		group.Go(func() error {
			worker, chunk := j.wrangler.Worker(), &wrangle.Chunk{}
			for batch := range ready {
				for _, in := range batch {
					if err := j.drain(reading, in, worker, chunk); err != nil {
						return err
					}
				}
			}
			for _, in := range inputs {
				if err := j.drain(reading, in, worker, chunk); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := j.wrangler.Finish(); err != nil {
		return err
	}
	for _, in := range inputs {
		in.entry.Lines, in.entry.Open = in.origin.Lines()
		in.entry.Held, in.entry.Date = in.origin.Held(), in.origin.DateOrder()
	}
	return j.siftRejects(ctx)
}

// chooseTime settles the time column: the table's, or for a new table by the first chunk that has records.
func (j *job) chooseTime(inputs []*input) error {
	if j.def != nil {
		if j.def.Roles.Time == "" {
			return nil
		}
		return j.wrangler.UseTime(j.def.Columns[j.def.Index(j.def.Roles.Time)])
	}
	chunk, rejecter := &wrangle.Chunk{}, j.wrangler.Worker()
	for _, in := range inputs {
		for {
			if ok, err := j.next(in, chunk); err != nil {
				return err
			} else if !ok {
				break
			}
			if err := j.wrangler.ChooseTime(chunk, j.Roles); err == nil {
				return j.wrangler.Worker().Parse(chunk)
			} else if !errors.Is(err, wrangle.ErrNoRecords) {
				return err
			}
			if err := rejecter.Parse(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *job) drain(ctx context.Context, in *input, worker *wrangle.Worker, chunk *wrangle.Chunk) error {
	for ctx.Err() == nil {
		if ok, err := j.next(in, chunk); !ok {
			return err
		}
		if err := worker.Parse(chunk); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// next fills the chunk from an input, unless it has ended.
func (j *job) next(in *input, chunk *wrangle.Chunk) (ok bool, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.finished {
		return false, nil
	}
	in.finished = true // also if it fails
	if err := j.open(in); err != nil {
		return false, err
	}
	more, err := in.reader.Next(chunk)
	if in.finished = !more; in.finished {
		in.entry.Identity = in.content.Identity()
		in.close()
	}
	return err == nil, err
}

func (j *job) open(in *input) (err error) {
	if in.content == nil {
		if in.content, err = in.file.Open(&j.Progress.Read); err == nil {
			in.reader = j.wrangler.Reader(in.origin, in.content, in.skip)
		}
	}
	return err
}

func (in *input) close() {
	if in.content != nil {
		in.reader.Close()
		_ = in.content.Close() // it was only read
		in.content, in.reader = nil, nil
	}
}
