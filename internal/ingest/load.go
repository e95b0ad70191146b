// Package ingest brings rows into tables: each file once, and each load whole or not at all.
package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"tarn/internal/crew"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// Mode says what a load does with a known path that has other content.
type Mode uint8

// The modes.
const (
	Refuse Mode = iota
	Replace
	Append
	// Upsert is Append, with rows that replace the stored ones of their ids.
	Upsert
)

// Request is one load.
type Request struct {
	Table string
	Files []source.File
	// Roles are the user's choices: a column, wrangle.NoColumn, or empty for the table's or a guess.
	Roles    schema.Roles
	Timezone string
	// Index names the attributes that get sketches. With nil, Tarn chooses.
	Index   []string
	Reading wrangle.Reading
	Mode    Mode
	// DryRun reads everything and writes nothing.
	DryRun bool
	// Progress may be nil.
	Progress *Progress `json:"-"`
	// Crew helps with a large load from S3.
	Crew crew.Crew `json:"-"`

	// planned, if a poll has set it, stands for Files.
	planned []*input
}

// Progress counts the bytes of a load's two passes, while it runs. ToRead leaves out pipes.
type Progress struct {
	Read, ToRead, Written, ToWrite atomic.Int64
}

// maxWorkers keeps a load's memory bounded on a machine with very many cores.
const maxWorkers = 32

// job is a load that is under way.
type job struct {
	Request
	lake     *lake.Lake
	engine   *engine.Engine
	workers  int
	reading  string
	wrangler *wrangle.Wrangler
	screen   *privacy.Screen
	inputs   []*input
	ids      idCheck

	// The table as it was last seen. def is nil if the load is to define it.
	current  *lake.Table
	def      *schema.Table
	ledger   *ledger
	declared schema.Declaration

	// agreed is what a part of a shared load must fit its rows to, and handedRejects are the rejects of all parts.
	agreed        *schema.Table
	handedRejects []*lake.File
}

// Load adds the rows of files to a table, which it makes if there is none. After an error the table is unchanged.
func Load(ctx context.Context, l *lake.Lake, eng *engine.Engine, request Request) (result *Result, err error) {
	defer l.Lease()()
	j, t, err := begin(ctx, l, eng, request)
	if err != nil {
		return nil, err
	}
	defer j.wrangler.Close()
	if parts := j.divide(); len(parts) > 1 {
		if result, err = j.share(ctx, t, parts); errors.Is(err, errAlone) {
			request.Crew = crew.Crew{}
			return Load(ctx, l, eng, request)
		} else if err != nil {
			return nil, err
		}
		result.noteUpkeep(derive.RefreshSketchesWith(ctx, j.Crew, eng, j.Table))
		return result, nil
	}
	if err := j.read(ctx); err != nil {
		return nil, unreadable{err}
	}
	if j.DryRun {
		return j.preview(ctx, t)
	}
	if result, err = j.commit(ctx); err != nil {
		return nil, err
	}
	result.noteUpkeep(derive.RefreshSketches(ctx, l, eng, j.Table))
	return result, nil
}

// begin checks a request against its table, which may be nil, and plans what to read. Close the job's wrangler.
func begin(ctx context.Context, l *lake.Lake, eng *engine.Engine, request Request) (j *job, t *lake.Table, err error) {
	j = &job{Request: request, lake: l, engine: eng, workers: min(runtime.GOMAXPROCS(0), maxWorkers)}
	j.Progress = cmp.Or(j.Progress, &Progress{})
	if j.Table, err = schema.TableName(j.Table); err != nil {
		return nil, nil, err
	}
	if t, err = l.Find(ctx, j.Table); err != nil {
		return nil, nil, err
	}
	if err := j.look(t); err != nil {
		return nil, nil, err
	}
	if err := j.checkUpsert(); err != nil {
		return nil, nil, err
	}
	if err := j.start(ctx); err != nil {
		return nil, nil, err
	}
	if err := j.planInputs(ctx, j.Files); err != nil {
		j.wrangler.Close()
		return nil, nil, err
	}
	return j, t, nil
}

func (j *job) start(ctx context.Context) error {
	options := wrangle.Options{Reading: j.Reading, Time: j.Roles.Time, Def: j.def, Declared: j.declared, Workers: j.workers, ScratchDir: j.lake.ScratchDir()}
	options.Zone = cmp.Or(options.Zone, j.zone())
	if _, err := os.Stat(options.ScratchDir); err != nil && j.DryRun {
		options.ScratchDir = os.TempDir()
	}
	settings, err := json.Marshal(options.Reading)
	if err != nil {
		return err
	}
	j.reading = fmt.Sprintf("%08x", uint32(xxh3.Hash(settings)))
	if j.screen, err = j.lake.Privacy().Screen(ctx, j.def, j.declared, j.Roles.User); err != nil {
		return err
	}
	options.Screen = j.screen
	j.wrangler, err = wrangle.New(options)
	return err
}

// zone is the table's zone, as it is or will be.
func (j *job) zone() string {
	if j.def != nil {
		return cmp.Or(j.def.Timezone, "UTC")
	}
	return cmp.Or(j.Timezone, "UTC")
}

// look takes in a state of the table, which may be nil, and checks the request against it.
func (j *job) look(t *lake.Table) (err error) {
	if j.ledger, err = readLedger(t, j.ledger); err != nil {
		return err
	}
	if j.current, j.declared = t, (schema.Declaration{}); t != nil {
		j.declared = t.Def.Declared
	}
	if j.Index != nil && j.declared.Index != nil {
		return fmt.Errorf("--index contradicts the table %s, whose definition has an index: leave the flag out, or change it with `tarn apply`", j.Table)
	}
	// Once its only load is undone, a table is as good as new: the wrong roles or types may be why.
	if j.def = nil; t == nil || len(t.Files) == 0 && len(j.ledger.segments) == 0 && wasUndone(t) || awaitsRows(t) {
		if err := j.followDeclared(t); err != nil || j.def == nil {
			return err
		}
	} else {
		j.def = t.Def
	}
	for _, role := range []struct{ name, given, stored string }{
		{"time", j.Roles.Time, j.def.Roles.Time}, {"user", j.Roles.User, j.def.Roles.User},
		{"app", j.Roles.App, j.def.Roles.App}, {"event", j.Roles.Event, j.def.Roles.Event}, {"id", j.Roles.ID, j.def.Roles.ID},
	} {
		stored, given := cmp.Or(role.stored, wrangle.NoColumn), role.given
		if c, err := j.def.Column(given); err == nil && given != wrangle.NoColumn {
			given = c.Name
		} else if names, _ := wrangle.IDRole(j.def, given); role.name == "id" && names != "" {
			given = names
		}
		if role.given != "" && given != stored {
			return contradiction(role.name, role.given, j.Table, stored)
		}
	}
	if j.Timezone != "" && j.Timezone != j.zone() {
		return fmt.Errorf("--timezone %s contradicts the table %s, whose zone is %s: `tarn apply` changes that, and --input-timezone gives the zone of a file's times",
			j.Timezone, j.Table, j.zone())
	}
	return nil
}

func wasUndone(t *lake.Table) bool {
	history := t.History()
	return len(history) > 0 && history[len(history)-1].Undone
}

// Undo takes back a table's last load, with its rejects, and forgets its files.
func Undo(ctx context.Context, l *lake.Lake, table string, load lake.Snapshot) (*lake.Table, error) {
	t, err := l.Table(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := checkNoRetry(t, load); err != nil {
		return nil, err
	}
	if t, err = l.Undo(ctx, table, load.ID); err != nil {
		return nil, err
	}
	return t, UndoRejects(ctx, l, t)
}

// UndoRejects takes back the last rejects of a table, if their load is undone.
func UndoRejects(ctx context.Context, l *lake.Lake, t *lake.Table) error {
	rejects, err := l.Find(ctx, t.Name+schema.RejectsSuffix)
	if rejects == nil {
		return err
	}
	last, ok := rejects.LastUndoable()
	history := t.History() // newest first, since the same files may have been loaded again
	at := slices.IndexFunc(history, func(load lake.Snapshot) bool { return load.Notes[loadNote] == last.Notes[loadNote] })
	if ok && at >= 0 && history[at].Undone {
		_, err = l.Undo(ctx, rejects.Name, last.ID)
	}
	return err
}
