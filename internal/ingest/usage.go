package ingest

import (
	"encoding/json"
	"maps"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// usageProperty holds the table's usage. It is committed with the rows, so a restart grants nothing anew.
const usageProperty = "tarn.usage"

// usage is what each app's write keys have added to a table on one day. Nil is for rows that no key has sent.
type usage struct {
	Day  int32                         `json:"day"`
	Apps map[string]*wrangle.Allowance `json:"apps"`

	past bool // the table has come to a later day
}

func readUsage(t *lake.Table, now time.Time) *usage {
	stored, day := &usage{}, schema.Daily.Of(now.UnixMicro())
	if t != nil && json.Unmarshal([]byte(t.Properties[usageProperty]), stored) == nil && stored.Day == day && stored.Apps != nil {
		return stored
	}
	return &usage{Day: day, Apps: map[string]*wrangle.Allowance{}, past: stored.Day > day}
}

func (u *usage) of(app string) *wrangle.Allowance {
	if u == nil {
		return nil
	} else if u.Apps[app] == nil {
		u.Apps[app] = &wrangle.Allowance{}
	}
	return u.Apps[app]
}

func (u *usage) record(change *lake.Change) error {
	if u == nil {
		return nil
	}
	maps.DeleteFunc(u.Apps, func(_ string, a *wrangle.Allowance) bool { return a.Columns == 0 && len(a.Partitions) == 0 })
	text, err := json.Marshal(u)
	if !u.past {
		change.Properties[usageProperty] = string(text)
	}
	return err
}
