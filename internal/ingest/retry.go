package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

const retryAction = "retry"

// rejectNumber tells the rows of one state of the rejects apart. A retry uses it as their line.
var rejectNumber = fmt.Sprintf("((%s << 32) + %s + 1)", fileColumn, positionColumn)

// Retried says what became of a table's rejects.
type Retried struct {
	Table string `json:"table"`
	// Rejected counts those that are left.
	Counts
	Notes []string `json:"-"`
}

// Retry offers a table's rejects to it again, each read as it was the first time, but for what flags says otherwise.
func Retry(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, flags wrangle.Reading) (*Retried, error) {
	defer l.Lease()()
	t, err := l.Table(ctx, table)
	if err != nil {
		return nil, err
	}
	if owner, ok := schema.Owner(t.Name); ok {
		return nil, fmt.Errorf("%s follows the table %s: retry that one", t.Name, owner)
	}
	result := &Retried{Table: t.Name}
	readings, err := selectFromRejects(ctx, l, eng, t.Name, "SELECT DISTINCT context->>'reading' FROM (%s) WHERE context IS NOT NULL ORDER BY 1")
	if err != nil {
		return nil, err
	}
	for _, reading := range readings {
		var r *round
		t, err = commitMove(ctx, l, eng, t.Name, func(t *lake.Table) (*lake.Change, error) {
			r.close()
			r = &round{job: job{Request: Request{Table: result.Table, Reading: flags}, lake: l, engine: eng, workers: 1}, stored: reading}
			r.ids.turn = l.Turn(r.Table) // a round never needs it, since the move has the turn
			return r.plan(ctx, t)
		})
		if err == nil {
			r.ids.committed(ctx, t)
			result.Rows, result.Duplicates = result.Rows+r.result.Rows, result.Duplicates+r.result.Duplicates
			result.Suppressed += r.result.Suppressed
			result.Notes = append(result.Notes, r.result.Notes...)
		}
		if r.close(); err != nil {
			return nil, err
		}
	}
	if err := derive.RefreshSketches(ctx, l, eng, t.Name); err != nil {
		result.Notes = append(result.Notes, "the sketches are behind, so audiences will scan until the next load: "+err.Error())
	}
	rejects, err := l.Find(ctx, t.Name+schema.RejectsSuffix)
	if rejects == nil {
		return result, err
	}
	result.Rejected = rejects.Rows()
	left, err := selectFromRejects(ctx, l, eng, t.Name, "SELECT min(source || ': ' || reason) FROM (%s) HAVING count(*) > 0")
	for _, first := range left {
		result.Notes = append(result.Notes, fmt.Sprintf("%d left in %s, such as %s", result.Rejected, rejects.Name, first))
	}
	return result, err
}

// selectFromRejects runs a query for one column of text, with the table's rejects in place of its %s.
func selectFromRejects(ctx context.Context, l *lake.Lake, eng *engine.Engine, table, query string) (texts []string, err error) {
	rejects, err := l.Find(ctx, table+schema.RejectsSuffix)
	if rejects == nil {
		return nil, err
	}
	query = fmt.Sprintf(query, rejects.Relation(rejects.Files, lake.RelationOptions{}))
	err = eng.Query(ctx, engine.Statement{SQL: query}, engine.Into(&texts))
	return texts, err
}

// round is one attempt at moving the rejects that were read with the same settings.
type round struct {
	job
	// stored is those settings, as the rejects' context has them.
	stored  string
	rejects *lake.Table
	result  Result
}

func (r *round) close() {
	if r != nil && r.wrangler != nil {
		r.ids.close()
		_ = r.wrangler.Close() // it only spooled
	}
}

func (r *round) plan(ctx context.Context, t *lake.Table) (change *lake.Change, err error) {
	if t == nil {
		return nil, fmt.Errorf("another command has dropped the table %s meanwhile", r.Table)
	}
	if r.rejects, err = r.lake.Table(ctx, r.Table+schema.RejectsSuffix); err != nil {
		return nil, err
	}
	r.def, r.declared = t.Def, t.Def.Declared
	if err := r.read(ctx); err != nil || len(r.inputs) == 0 {
		return nil, err
	}
	layout, err := r.wrangler.Fit(wrangle.Target{Def: t.Def, LastID: t.LastColumnID(), Exact: func(c schema.Column) bool { return exactAsDouble(t, c) }})
	if err != nil {
		return nil, err
	}
	if err := r.attachRules(ctx, t, layout); err != nil {
		return nil, err
	}
	files, err := writeRows(ctx, r.lake, r.Table, layout, r.wrangler.Pieces())
	if err != nil {
		return nil, err
	}
	if len(files.files) == 0 { // the rejects stay as they are, so their load can still be undone
		r.result.Notes = []string{"no row passes yet; for example: " + r.inputs[0].origin.FirstReason()}
		return nil, nil
	}
	m := newMove(retryAction)
	change = &lake.Change{Action: retryAction, Add: files.files, Def: files.definition(layout.Def, t.Def), Properties: m.properties()}
	r.result.Rows, r.result.Notes = r.lake.Draft(r.Table, layout.Def, files.files).Rows(), layout.Notes
	r.result.Suppressed = suppressedIn(r.inputs)
	r.result.setDefinition(change.Def, files.misfits)
	if err := r.dropRepeats(ctx, t, nil, files, change, &r.result); err != nil {
		return nil, err
	}
	if _, err := changeStored(ctx, r.engine, t, change.Def, nil, change, r.workers); err != nil {
		return nil, err
	}
	return change, r.mark(ctx, m)
}

func (r *round) numbered() string {
	return r.rejects.Relation(r.rejects.Files, lake.RelationOptions{Positions: true})
}

func (r *round) isDue() string { return "(context->>'reading') = " + engine.Literal(r.stored) }

// read is the first pass.
func (r *round) read(ctx context.Context) error {
	var stored wrangle.Reading
	if err := json.Unmarshal([]byte(r.stored), &stored); err != nil {
		return err
	}
	r.Reading.TimeFormat, r.Reading.Zone = cmp.Or(r.Reading.TimeFormat, stored.TimeFormat), cmp.Or(r.Reading.Zone, stored.Zone)
	r.Reading.Decimal = cmp.Or(r.Reading.Decimal, stored.Decimal)
	if err := r.start(ctx); err != nil {
		return err
	}
	retrier, err := r.wrangler.NewRetrier()
	if err != nil {
		return err
	}
	query := fmt.Sprintf("SELECT _source, context::VARCHAR, raw, %s FROM (%s) WHERE %s ORDER BY 1, 2, 4", rejectNumber, r.numbered(), r.isDue())
	err = r.engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) (err error) {
		for err == nil && rows.Next() {
			var source, context, raw string
			var number int64
			if err = rows.Scan(&source, &context, &raw, &number); err == nil {
				err = retrier.Add(source, context, raw, number)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, origin := range retrier.Origins {
		r.inputs = append(r.inputs, &input{origin: origin})
	}
	return r.wrangler.Finish()
}

// mark rewrites the rejects. Those that have failed again get their new reason, and the others that of the move.
func (r *round) mark(ctx context.Context, m move) error {
	name, def := r.rejects.Name, r.rejects.Def
	failed, err := writeRows(ctx, r.lake, name, r.wrangler.RejectsLayout(), r.wrangler.RejectedPieces())
	if err != nil {
		return err
	}
	defer failed.discard(r.lake)
	clashes, err := r.writeClashes(ctx, r.inputs)
	if err != nil {
		return err
	}
	defer r.lake.Discard(clashes...)
	rowsOf := func(files []*lake.File) string {
		return r.lake.Draft(name, def, files).Relation(files, lake.RelationOptions{})
	}
	// An earlier attempt may have added the same clashes.
	query := fmt.Sprintf(`SELECT coalesce(again.reason, CASE WHEN due THEN %s ELSE old.reason END), old.source, old.line, old.raw,
			coalesce(again.context, old.context)::VARCHAR, old._source
		FROM (SELECT *, %s AS number, %s AS due FROM (%s)) old
		LEFT JOIN (SELECT DISTINCT ON (line) * FROM (%s)) again ON again.line = old.number
		UNION ALL SELECT * REPLACE (context::VARCHAR AS context) FROM (%s) ANTI JOIN (%[4]s) USING (reason, raw)`,
		engine.Literal(m.reason()), rejectNumber, r.isDue(), r.numbered(), rowsOf(failed.files), rowsOf(clashes))
	out, err := r.lake.NewFile(name, def, 0, lake.Origin{})
	if err != nil {
		return err
	}
	file, err := out.Fill(ctx, r.engine, query)
	if err != nil {
		return err
	}
	_, err = r.lake.Commit(ctx, name, func(*lake.Table) (*lake.Change, error) {
		return &lake.Change{Action: retryAction, Add: []*lake.File{file}, Remove: r.rejects.Files, Properties: m.properties()}, nil
	})
	return err
}

// checkNoRetry refuses to undo a load whose rejects may have joined the table since, as loading it again would double them.
func checkNoRetry(t *lake.Table, load lake.Snapshot) error {
	if slices.ContainsFunc(t.History(), func(s lake.Snapshot) bool { return s.Action == retryAction && s.Sequence > load.Sequence }) {
		return fmt.Errorf("commit %d of %s cannot be undone: rejects have been moved to the table since", load.Sequence, t.Name)
	}
	return nil
}
