package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"tarn/internal/schema"
)

// Job is a stored job.
type Job struct {
	Definition schema.Job `json:"definition"`
	// ID owns the runs. A job whose intervals are cut anew gets another.
	ID       string `json:"id"`
	Revision int64  `json:"-"`
	// Reads are the tables that its SQL names, and Columns hold all that it may read of them. Nil means all.
	Reads   []string `json:"reads,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Since is the start of the first interval that runs by itself. Enabled is when it was made or last enabled.
	Since    time.Time `json:"since"`
	Enabled  time.Time `json:"enabled"`
	Disabled bool      `json:"disabled,omitempty"`
	// Alerted has, for each alert that fires, the time of the newest trouble that was told.
	Alerted map[string]time.Time `json:"alerted,omitempty"`
}

// RunState is what last happened to an interval.
type RunState string

// The states.
const (
	Requested RunState = "requested"
	Running   RunState = "running"
	// Checking compares the rows that a success or a failure read with those there are now.
	Checking RunState = "checking"
	Done     RunState = "done"
	Retrying RunState = "retrying"
	Failed   RunState = "failed"
	Killed   RunState = "killed"
)

// Run is the record of one interval of a job.
type Run struct {
	JobID    string    `json:"-"`
	Revision int64     `json:"-"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	State    RunState  `json:"state"`
	// Token identifies the latest attempt. Only its holder may commit.
	Token    string    `json:"token,omitempty"`
	Node     string    `json:"node,omitempty"`
	Kill     bool      `json:"kill,omitempty"`
	Attempts int       `json:"attempts,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Error    string    `json:"-"`
	// Forced says that the latest attempt was asked for with --force.
	Forced bool `json:"forced,omitempty"`
	// After a failure, Tried stands for the definition and the runs that it needed, and Read for the rows.
	Tried   uint64               `json:"tried,omitempty"`
	Read    map[string]TableRead `json:"read,omitempty"`
	Success *Success             `json:"success,omitempty"`
}

// Active reports whether a node has claimed the run, and has not told the outcome.
func (r *Run) Active() bool { return r != nil && (r.State == Running || r.State == Checking) }

// Verdict is the state that a check leaves if the rows are the same. Of a run that is not checked it is the state.
func (r *Run) Verdict() RunState {
	switch {
	case r.State != Checking:
		return r.State
	case r.Error != "":
		return Failed
	}
	return Done
}

// Success says what an interval's result was made from.
type Success struct {
	Token string `json:"token"`
	// Recipe stands for the job's task, and Target is the UUID of the table that it wrote.
	Recipe uint64 `json:"recipe"`
	Target string `json:"target,omitempty"`
	Rows   int64  `json:"rows,omitempty"`
	// Jobs has a hash of the tokens of the runs that it needed.
	Jobs   map[string]uint64    `json:"jobs,omitempty"`
	Tables map[string]TableRead `json:"tables,omitempty"`
}

// TableRead stands for a table's rows in a span of time: cheaply by the marks of their files, and exactly by their values.
type TableRead struct {
	Files uint64 `json:"files"`
	Rows  string `json:"rows"`
}

// JobsRevision grows with every change to a job or a run.
func (db *DB) JobsRevision(ctx context.Context) (revision int64, err error) {
	if db != nil {
		err = db.QueryRowContext(ctx, `SELECT coalesce(max(revision), 0) FROM tarn_scheduler`).Scan(&revision)
	}
	return revision, err
}

type scanner interface{ Scan(...any) error }

func scanJob(row scanner) (j Job, err error) {
	var record []byte
	if err = row.Scan(&j.Revision, &record); err == nil {
		err = json.Unmarshal(record, &j)
	}
	return j, err
}

// Jobs lists the jobs by name.
func (db *DB) Jobs(ctx context.Context) ([]Job, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (Job, error) { return scanJob(rows) }, `SELECT revision, record FROM tarn_jobs ORDER BY name`)
}

const (
	selectRuns = `SELECT job_id, revision, error, record FROM tarn_runs WHERE `
	oneRun     = `job_id = ? AND start_at = ?`
)

func scanRun(row scanner) (*Run, error) {
	var r Run
	var record []byte
	if err := row.Scan(&r.JobID, &r.Revision, &r.Error, &record); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &r, json.Unmarshal(record, &r)
}

// RunsAfter lists the runs that have changed since a revision.
func (db *DB) RunsAfter(ctx context.Context, revision int64) ([]*Run, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (*Run, error) { return scanRun(rows) }, selectRuns+`revision > ?`, revision)
}

// Run is the record of an interval, or nil.
func (db *DB) Run(ctx context.Context, jobID string, start time.Time) (*Run, error) {
	return scanRun(db.QueryRowContext(ctx, selectRuns+oneRun, jobID, start.Unix()))
}

// RunLog is what an interval's attempts have logged.
func (db *DB) RunLog(ctx context.Context, jobID string, start time.Time) (log string, err error) {
	err = db.QueryRowContext(ctx, `SELECT log FROM tarn_runs WHERE `+oneRun, jobID, start.Unix()).Scan(&log)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return log, err
}

// ForgetRunLogs empties the logs that were last written before a time.
func (db *DB) ForgetRunLogs(ctx context.Context, before time.Time) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_runs SET log = '', logged_at = 0 WHERE logged_at BETWEEN 1 AND ?`, before.Unix())
	return err
}

// JobChange is a transaction on jobs and runs. All that it saves gets its Revision.
type JobChange struct {
	Revision int64
	tx       *Tx
}

// ChangeJobs commits what change does, unless it fails. Changes take turns, so revisions appear in order.
func (db *DB) ChangeJobs(ctx context.Context, change func(*JobChange) error) error {
	return db.transact(ctx, func(tx *Tx) error {
		if db.Kind == PostgreSQL { // a node that freezes now must not hold up the others
			if _, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s'`); err != nil {
				return err
			}
		}
		c := &JobChange{tx: tx}
		err := tx.QueryRowContext(ctx, `INSERT INTO tarn_scheduler VALUES ('jobs', 1, '')
			ON CONFLICT (name) DO UPDATE SET revision = tarn_scheduler.revision + 1 RETURNING revision`).Scan(&c.Revision)
		if err != nil {
			return err
		}
		return change(c)
	})
}

// Job is the job of that name, or nil.
func (c *JobChange) Job(ctx context.Context, name string) (*Job, error) {
	j, err := scanJob(c.tx.QueryRowContext(ctx, `SELECT revision, record FROM tarn_jobs WHERE name = ?`, name))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &j, err
}

// SaveJob adds or replaces a job.
func (c *JobChange) SaveJob(ctx context.Context, j *Job) error {
	record, err := json.Marshal(j)
	if err == nil {
		_, err = c.tx.ExecContext(ctx, `INSERT INTO tarn_jobs VALUES (?, ?, ?)
			ON CONFLICT (name) DO UPDATE SET revision = excluded.revision, record = excluded.record`, j.Definition.Name, c.Revision, string(record))
	}
	return err
}

// RemoveJob removes a job with its runs.
func (c *JobChange) RemoveJob(ctx context.Context, j *Job) error {
	_, err := c.tx.ExecContext(ctx, `DELETE FROM tarn_jobs WHERE name = ?`, j.Definition.Name)
	if err == nil {
		_, err = c.tx.ExecContext(ctx, `DELETE FROM tarn_runs WHERE job_id = ?`, j.ID)
	}
	return err
}

// Run is the record of an interval, or nil.
func (c *JobChange) Run(ctx context.Context, jobID string, start time.Time) (*Run, error) {
	return scanRun(c.tx.QueryRowContext(ctx, selectRuns+oneRun, jobID, start.Unix()))
}

// SaveRun adds or replaces a run, and sets its Revision.
func (c *JobChange) SaveRun(ctx context.Context, r *Run) error {
	record, err := json.Marshal(r)
	if r.Revision = c.Revision; err == nil {
		_, err = c.tx.ExecContext(ctx, `INSERT INTO tarn_runs VALUES (?, ?, ?, ?, ?, 0, '') ON CONFLICT (job_id, start_at)
			DO UPDATE SET revision = excluded.revision, record = excluded.record, error = excluded.error`,
			r.JobID, r.Start.Unix(), r.Revision, string(record), storable(r.Error))
	}
	return err
}

// AppendLog adds to the log of a saved run, of which only the end is kept.
func (c *JobChange) AppendLog(ctx context.Context, r *Run, text string, now time.Time) error {
	if text == "" {
		return nil
	}
	var log string
	if err := c.tx.QueryRowContext(ctx, `SELECT log FROM tarn_runs WHERE `+oneRun, r.JobID, r.Start.Unix()).Scan(&log); err != nil {
		return err
	}
	if log += storable(text); len(log) > schema.MaxJobLogBytes {
		log = "[earlier output is not kept]\n" + strings.ToValidUTF8(log[len(log)-schema.MaxJobLogBytes:], "")
	}
	_, err := c.tx.ExecContext(ctx, `UPDATE tarn_runs SET log = ?, logged_at = ? WHERE `+oneRun, log, now.Unix(), r.JobID, r.Start.Unix())
	return err
}
