package lake

import (
	"context"
	"strconv"
	"time"
)

const (
	// RetainAction is that of a commit which drops old partitions.
	RetainAction = "retain"
	// expiredProperty is the end of the latest partition that retention has dropped, in microseconds. It only grows.
	expiredProperty = "tarn.expired"
)

// ExpiredBefore is the time before which retention has dropped rows, or zero if it never has.
func (t *Table) ExpiredBefore() time.Time {
	micros, err := strconv.ParseInt(t.Properties[expiredProperty], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Expire removes files of this state that are too old to keep, and lie before a time. It does nothing, and reports so,
// if the table's retention has changed since, and fails if one of the files has.
func (t *Table) Expire(ctx context.Context, files []*File, before time.Time) (done bool, err error) {
	_, err = t.lake.Commit(ctx, t.Name, func(now *Table) (*Change, error) {
		if done = now != nil && now.UUID == t.UUID && now.Def.Declared.RetainDays == t.Def.Declared.RetainDays; !done {
			return nil, nil
		}
		change := &Change{Action: RetainAction, Remove: files}
		if before.After(now.ExpiredBefore()) {
			change.Properties = map[string]string{expiredProperty: strconv.FormatInt(before.UnixMicro(), 10)}
		}
		return change, nil
	})
	return done && err == nil, err
}
