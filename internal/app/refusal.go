package app

import (
	"errors"
	"io/fs"

	"tarn/internal/engine/remote"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// Cause is why a request got no answer.
type Cause int

// The causes.
const (
	Invalid   Cause = iota // the request is at fault
	Unknown                // it names a table or a job that does not exist
	Forbidden              // it reaches beyond its key
	OverLimit              // it needs too much memory, or has too large a result
	TimedOut
	Busy
	Unavailable // the storage does not answer, and the message is for the log alone
	Broken      // the server is at fault, and the message is for its log alone
)

// Refusal is an error with its cause. Unlike others, it can cross from one process to another.
type Refusal struct {
	Cause   Cause
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// RefusalOf finds the cause of an error. Where nothing tells, it is the given one.
func RefusalOf(err error, otherwise Cause) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	missing, _ := errors.AsType[*schema.NotFoundError](err)
	file, _ := errors.AsType[*fs.PathError](err)
	engine, _ := errors.AsType[*remote.Error](err)
	_, damaged := errors.AsType[*lake.Damage](err)
	cause := otherwise
	switch {
	case errors.Is(err, query.ErrForbidden):
		cause = Forbidden
	case errors.Is(err, storage.ErrNoRoom):
		return &Refusal{OverLimit, storage.ErrNoRoom.Error()} // without the folder's path
	case errors.Is(err, storage.ErrUnavailable):
		cause = Unavailable
	case errors.Is(err, query.ErrTooHungry):
		cause = OverLimit
	case missing != nil && (missing.Kind == "table" || missing.Kind == "job" || missing.Kind == "rollup"):
		cause = Unknown
	case file != nil || damaged || engine != nil && !engine.OfQuery || errors.Is(err, query.ErrDamaged):
		cause = Broken
	}
	return &Refusal{cause, err.Error()}
}
