package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tarn/internal/lake"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// A Place is where a lake is, or will be.
type Place struct {
	Dir      string
	Services lake.Services
}

func (p Place) String() string { return cmp.Or(p.Services.Storage, p.Dir) }

// open fails where there is no lake.
func (p Place) open(ctx context.Context, options ...lake.Option) (*lake.Lake, error) {
	l, err := lake.Open(ctx, p.Dir, append(options, lake.With(p.Services))...)
	if err != nil {
		return nil, fmt.Errorf("open the lake in %s: %w", p.Dir, err)
	}
	if l.DB() == nil {
		return nil, errors.Join(fmt.Errorf("there is no lake in %s", p.Dir), l.Close())
	}
	return l, nil
}

// A destination is a place as the target of one lake's copy.
type destination struct {
	Place
	// origin names the source, so that only a copy of the same lake goes on with an unfinished one.
	origin string
	// heir lets the copy take over the source's storage, if it has the same.
	heir bool
}

func (d destination) options(from *lake.Lake) []lake.Option {
	options := []lake.Option{lake.With(d.Services), lake.Arriving(d.origin)}
	if d.heir {
		options = append(options, lake.Inheriting(from))
	}
	return options
}

// check refuses a place that holds a lake, or files that a lake would take for its own, unless an earlier attempt has put them there.
func (d destination) check(ctx context.Context, from *lake.Lake) error {
	l, err := lake.Open(ctx, d.Dir, d.options(from)...)
	if err != nil {
		return err
	}
	defer l.Close()
	if l.DB() != nil {
		return nil
	}
	if err := refuseFiles(l.Local(), ownDirs, l.Path); err != nil {
		return err
	}
	return l.Reserve(ctx)
}

// refuseFiles is for the folders in which a copy removes whatever its source lacks.
func refuseFiles(store storage.Store, dirs []string, where func(name string) string) error {
	for _, dir := range dirs {
		if names, err := namesIn(store, dir); err != nil {
			return err
		} else if len(names) > 0 {
			return fmt.Errorf("it holds other files already, such as %s", where(names[0]))
		}
	}
	return nil
}

// copyTo runs a job whole. If an earlier one has done so, it fails with ifDone, or without one runs again.
func (j *job) copyTo(ctx context.Context, d destination, ifDone error) (result Result, err error) {
	if err := d.check(ctx, j.from); err != nil {
		return result, err
	}
	if j.to, err = lake.Create(ctx, d.Dir, d.options(j.from)...); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, j.to.Close()) }()
	journey, err := j.to.DB().Journey(ctx)
	if err == nil && journey.Stage == state.Arrived {
		err = ifDone
	}
	if err == nil {
		err = j.to.Occupy()
	}
	if err == nil {
		result, err = j.run(ctx)
	}
	if err == nil && j.handOver != nil {
		err = j.handOver()
	}
	if err != nil {
		return result, err
	}
	return result, j.to.DB().SetJourney(ctx, state.Journey{Other: d.origin, Stage: state.Arrived})
}
