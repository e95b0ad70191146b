package flow

import (
	"time"

	"tarn/internal/engine/trinosql"
	"tarn/internal/jobs/calendar"
	"tarn/internal/query"
)

// remoteRequest is request for a job whose SQL is Trino's or Athena's.
func (j *job) remoteRequest(i calendar.Interval) (query.Request, error) {
	instant := func(t time.Time) string { return trinosql.InZone(trinosql.Timestamp(t), j.calendar.Zone.String()) }
	text, err := trinosql.Fill(j.Definition.SQL, map[string]string{"$start": instant(i.Start), "$end": instant(i.End)})
	return query.Request{SQL: text, Engine: j.Definition.Engine, Timezone: j.Definition.Timezone}, err
}

func (d *Definer) readRemoteSQL(j *job) error {
	if _, err := d.Lake.Services().Engines.Open(j.Definition.Engine); err != nil {
		return fault("engine", "", err)
	}
	request, err := j.remoteRequest(j.calendar.Before(d.Now()))
	if err != nil {
		return sqlFault(err)
	}
	text, err := trinosql.Read(request.SQL)
	if err != nil {
		return sqlFault(err)
	}
	j.Reads, j.Columns = text.Tables, text.Words()
	return nil
}
