package erase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"tarn/internal/attribution"
	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/state"
	"tarn/internal/stream"
)

const (
	forgetAction = "forget"
	// forgetTurn is no table's name.
	forgetTurn = "tarn.forget"
	// mostRounds bounds the chase of copies that jobs make from table to table meanwhile.
	mostRounds = 20
)

// Report says what an erasure has destroyed, or would. It has no ids.
type Report struct {
	Users     int `json:"users"`
	LinkedIDs int `json:"linked_ids"`
	// Rows is the sum over Tables.
	Rows         int64   `json:"rows_removed"`
	Tables       []Tally `json:"tables"`
	KeptSketches int64   `json:"kept_sketches"`
	Streamed     int64   `json:"stream_events"`
	Archived     int64   `json:"archive_events"`
	// Purged are the tables that have lost their history.
	Purged       []string `json:"histories_removed"`
	FilesRemoved int      `json:"files_removed"`
	// SourceFiles held their rows, and are not Tarn's to change.
	SourceFiles []string `json:"source_files"`
	Unreached   []string `json:"not_reached"`
	DryRun      bool     `json:"dry_run,omitempty"`
}

func newReport() *Report {
	return &Report{Tables: []Tally{}, Purged: []string{}, SourceFiles: []string{}, Unreached: []string{}}
}

func (r *Report) count(tally Tally) {
	if tally.Removed+tally.Edited == 0 {
		return
	}
	at := slices.IndexFunc(r.Tables, func(t Tally) bool { return t.Table == tally.Table })
	if r.Rows += tally.Removed; at < 0 {
		r.Tables = append(r.Tables, tally)
	} else {
		r.Tables[at].add(tally)
	}
}

// forgetting is an erasure that is under way.
type forgetting struct {
	*Eraser
	request  request
	people   *privacy.People
	users    map[string]string // each table's user column
	rewriter *rewriter
	report   *Report

	recognizers map[string]*recognizer
	screens     map[string]*privacy.Screen
	line        []byte

	mu            sync.Mutex
	sources, left map[string]bool
}

// Forget removes some users and their linked ids, and finishes the erasures that were cut short. confirm, if set, is
// shown what would go before anything is changed. If it says no, that is the report.
func (e *Eraser) Forget(ctx context.Context, users []string, confirm func(*Report) (bool, error)) (*Report, error) {
	turn := e.Lake.Turn(forgetTurn)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return nil, err
	}
	f := &forgetting{Eraser: e, report: newReport(), sources: map[string]bool{}, left: map[string]bool{}}
	var err error
	if f.request, _, err = e.unfinished(ctx); err != nil {
		return nil, err
	}
	if f.request.join(request{Users: users}); len(f.request.Users) == 0 {
		return f.report, nil
	}
	if _, err := f.follow(ctx); err != nil {
		return nil, err
	}
	if confirm != nil {
		plan, err := f.plan(ctx)
		if err != nil {
			return nil, err
		}
		if yes, err := confirm(plan); !yes || err != nil {
			return plan, err
		}
	}
	if err := f.suppress(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{f.closeTheDoor, f.whileLookUpsTell, f.allTables, f.liveEvents, f.thePast, f.database} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("the erasure is not finished, and `tarn forget` resumes it: %w", err)
		}
	}
	return f.finish(ctx, f.report)
}

func (f *forgetting) plan(ctx context.Context) (*Report, error) {
	defer f.Lake.Lease()()
	plan := newReport()
	plan.DryRun = true
	tables, err := f.tables(ctx)
	if err == nil {
		err = f.recognizeRejects(ctx, tables)
	}
	for i := 0; err == nil && i < len(tables); i++ {
		var tainted []*lake.File
		var tally Tally
		var sketches int64
		t := tables[i]
		if hasOwnRows(t) {
			tainted, tally, err = f.rewriter.survey(ctx, t)
		} else if isKept(t.Name) {
			sketches, err = f.scrubKept(ctx, t, true)
		}
		plan.count(tally)
		if plan.KeptSketches += sketches; len(tainted) > 0 || sketches > 0 || f.mayRemember(t) {
			plan.Purged = append(plan.Purged, t.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return f.finish(ctx, plan)
}

func (f *forgetting) suppress(ctx context.Context) error {
	if err := f.store(ctx, f.request); err != nil {
		return err
	}
	return f.Lake.Privacy().Forget(ctx, f.people)
}

// closeTheDoor waits for the loads that do not know the list yet. They may bring more links.
func (f *forgetting) closeTheDoor(ctx context.Context) error {
	for {
		if err := f.awaitOthers(ctx); err != nil {
			return err
		}
		if more, err := f.follow(ctx); !more || err != nil {
			return err
		}
		if err := f.suppress(ctx); err != nil {
			return err
		}
	}
}

// allTables goes over the tables until a round finds nothing, and then makes the derived ones anew.
func (f *forgetting) allTables(ctx context.Context) error {
	f.say("rewriting the tables")
	for range mostRounds {
		tables, err := f.tables(ctx)
		if err != nil {
			return err
		}
		changed, err := f.round(ctx, tables)
		if err == nil {
			err = f.awaitOthers(ctx)
		}
		if err != nil {
			return err
		} else if changed {
			continue
		}
		owners := map[string]bool{}
		for _, t := range tables {
			if owner := ownerOf(t.Name); owner != t.Name && !owners[owner] && err == nil {
				owners[owner], err = true, f.refresh(ctx, owner)
			}
		}
		return err
	}
	return errors.New("something keeps writing the id into a table, perhaps a job whose SQL has it")
}

func (f *forgetting) round(ctx context.Context, tables []*lake.Table) (changed bool, err error) {
	if err := f.recognizeRejects(ctx, tables); err != nil {
		return false, err
	}
	for _, t := range tables {
		var tally Tally
		var rewritten bool
		var sketches int64
		if hasOwnRows(t) {
			tally, rewritten, err = f.rewriter.rewrite(ctx, t.Name, forgetAction)
		} else if isKept(t.Name) {
			sketches, err = f.scrubKept(ctx, t, false)
		}
		if err != nil {
			return false, err
		}
		f.report.count(tally)
		f.report.KeptSketches, changed = f.report.KeptSketches+sketches, changed || rewritten || sketches > 0
	}
	return f.unattribute(ctx, tables) || changed, nil
}

// unattribute takes back what their rows have set in others' rows, and reports whether there was any.
func (f *forgetting) unattribute(ctx context.Context, tables []*lake.Table) bool {
	var names []string
	for _, t := range tables {
		names = append(names, t.Name)
	}
	outcomes, err := attribution.New(f.Lake, f.Engine).Run(ctx, names...)
	if err != nil {
		f.leave("values that their rows have set, until this is mended: " + err.Error())
	}
	return slices.ContainsFunc(outcomes, func(o attribution.Outcome) bool { return o.Amended > 0 })
}

func (f *forgetting) scrubKept(ctx context.Context, kept *lake.Table, dryRun bool) (int64, error) {
	return derive.ScrubKept(ctx, f.Lake, ownerOf(kept.Name), derive.Scrub{People: f.people.Mentions}, dryRun)
}

// mayRemember reports whether a table's history may hold something of them.
func (f *forgetting) mayRemember(t *lake.Table) bool {
	history, _ := json.Marshal(t.History()) // it is text, numbers and recent times
	return !schema.IsProbe(t.Name) && (t.HasPast() || f.people.MentionedIn(history))
}

func (f *forgetting) thePast(ctx context.Context) (err error) {
	f.say("removing old snapshots and files")
	purged, files, err := f.purge(ctx, f.mayRemember)
	f.report.Purged, f.report.FilesRemoved = append(f.report.Purged, purged...), files
	return err
}

// database wipes twice: the requests must outlast every trace, and then leave none themselves.
func (f *forgetting) database(ctx context.Context) error {
	db := f.Lake.DB()
	if err := f.savedViews(ctx); err != nil {
		return err
	}
	if _, err := db.Scrub(ctx, f.people.Blanked); err != nil {
		return err
	}
	if err := db.Wipe(ctx); err != nil {
		return err
	}
	_, ids, err := f.unfinished(ctx)
	for _, id := range ids {
		err = errors.Join(err, db.EndForgetting(ctx, id))
	}
	return errors.Join(err, db.Wipe(ctx))
}

func (f *forgetting) noteSource(source string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if strings.HasPrefix(source, "/") || strings.Contains(source, "://") {
		f.sources[source] = true
	}
}

// leave notes something that the erasure does not reach.
func (f *forgetting) leave(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.left[what] = true
}

// finish adds to a report whom it is about, and what is beyond reach.
func (f *forgetting) finish(ctx context.Context, r *Report) (*Report, error) {
	tables, err := f.tables(ctx)
	for _, t := range tables {
		if definition, _ := json.Marshal(t.Def); f.people.MentionedIn(definition) {
			f.leave("the definition of " + t.Name + " has the id, in a rule or a column's name")
		}
	}
	lookers, lookersErr := f.lookingUp(ctx, tables)
	for _, name := range lookers {
		f.leave(name + " looks its users up, so its records that the look-up no longer gives them, as all later ones, are not known as theirs")
	}
	others, othersErr := f.Lake.DB().Defining(ctx, f.people.MentionedIn)
	for _, name := range others {
		f.leave("the definition of the " + name + " has the id")
	}
	if f.Lake.DB().Kind == state.PostgreSQL {
		f.leave("PostgreSQL's own log, backups and unvacuumed pages may hold messages that quoted the id")
	}
	folders, foldersErr := f.unreachedFolders(ctx)
	for _, folder := range folders {
		f.leave(folder)
	}
	if f.Lake.Services().Engines.Athena != "" {
		f.leave("the results that Athena keeps, in the output folder of engines.athena or of its workgroup")
	}
	sources, sourcesErr := f.Lake.DB().Sources(ctx)
	for _, s := range sources {
		if stream.IsAddress(s.Path) {
			f.leave("the topic or stream of the source " + s.Name + " keeps their messages until its retention has passed; a poll leaves those out")
		}
	}
	r.Users, r.LinkedIDs = len(f.request.Users), len(f.request.Linked)
	r.SourceFiles = append(r.SourceFiles, slices.Sorted(maps.Keys(f.sources))...)
	if len(r.SourceFiles) > 0 {
		r.Unreached = append(r.Unreached, fmt.Sprintf("%d source file(s), such as %s, still hold their rows; a load leaves those out", len(r.SourceFiles), r.SourceFiles[0]))
	}
	r.Unreached = append(append(r.Unreached, slices.Sorted(maps.Keys(f.left))...),
		"copies outside the lake: exports, backups, saved results, and what tails and webhooks have delivered")
	return r, errors.Join(err, lookersErr, othersErr, foldersErr, sourcesErr)
}
