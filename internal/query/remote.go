package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/engine/trinosql"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// OpenRemote gives Trino or Athena, if the scope may use it.
func (s *Scope) OpenRemote(l *lake.Lake, name string) (*remote.Engine, error) {
	if s.app() != "" {
		// They may try a query's conditions on rows that a filter would take away, and an error then quotes those.
		return nil, fmt.Errorf("the engine %s cannot keep to one app's rows, so it is %w", name, ErrForbidden)
	}
	return l.Services().Engines.Open(name)
}

// Repinning runs work again if an engine no longer finds the state of a table that it named, as after a long queue.
func Repinning(work func() error) (err error) {
	for range 3 {
		if err = work(); !remote.LostSnapshot(err) {
			return err
		}
	}
	return fmt.Errorf("%w; does the engine read this lake's catalog?", err)
}

// remotePlan is a query for Trino or Athena. The user's text is a subquery, in a WITH that defines each of its tables
// as one snapshot.
type remotePlan struct {
	request Request
	engine  *remote.Engine
	zone    *time.Location
	text    *trinosql.Select
	tables  []*lake.Table
	// with is one line, and comes before a SELECT from the user's text.
	with string
}

func runRemote(ctx context.Context, l *lake.Lake, request Request, sink func(*remotePlan) remote.Sink) (summary Summary, err error) {
	start := time.Now()
	defer l.Lease()()
	p := &remotePlan{request: request}
	if p.zone, err = schema.Zone(request.Timezone); err != nil {
		return summary, err
	}
	if p.engine, err = request.Scope.OpenRemote(l, request.Engine); err != nil {
		return summary, err
	}
	if p.text, err = trinosql.Read(request.SQL); err != nil {
		return summary, err
	}
	if p.text.Beyond != "" && request.Scope != nil {
		return summary, fmt.Errorf("%s is %w: SQL over HTTP reads only the lake's tables", p.text.Beyond, ErrForbidden)
	}
	err = Repinning(func() (err error) {
		if err = p.pin(ctx, l); err == nil {
			summary, err = p.run(ctx, sink(p))
		}
		return err
	})
	if err != nil {
		return Summary{}, ownLines(err)
	}
	for _, t := range p.tables {
		summary.noteLinks(ctx, l, t, start, p.text.Says(schema.PersonIDColumn))
	}
	summary.Stats.ElapsedMS = float64(time.Since(start).Microseconds()) / 1000
	return summary, nil
}

func (p *remotePlan) pin(ctx context.Context, l *lake.Lake) error {
	var definitions []string
	p.tables, p.with = nil, ""
	for _, name := range p.text.Tables {
		t, err := p.request.Scope.Open(ctx, l, name)
		if err != nil {
			return err
		}
		p.tables, definitions = append(p.tables, t), append(definitions, trinosql.Ident(name)+" AS ("+p.rowsOf(t)+")")
	}
	if definitions != nil {
		p.with = "WITH " + strings.ReplaceAll(strings.Join(definitions, ", "), "\n", " ") + " "
	}
	return nil
}

func (p *remotePlan) zoned() bool { return p.zone.String() != "UTC" }

// rowsOf gives times the query's zone, since a function goes by the zone of its value and Iceberg's are in UTC. That
// hides the time from the engine's pruning, so the query's bounds on it are repeated here.
func (p *remotePlan) rowsOf(t *lake.Table) string {
	var list []string
	for _, c := range t.Def.Columns {
		switch name := trinosql.Ident(c.Name); {
		case c.Name == schema.SourceColumn && !p.text.Says(c.Name):
		case c.Type == schema.Timestamp && p.zoned():
			list = append(list, trinosql.InZone(name, p.zone.String())+" AS "+name)
		default:
			list = append(list, name)
		}
	}
	rows := "SELECT " + strings.Join(list, ", ") + " FROM " + p.engine.Table(t.Name, t.SnapshotID)
	if bounds := p.text.Bounds(t.Name, t.Def.Roles.Time); bounds != nil && p.zoned() {
		rows += " WHERE " + strings.Join(bounds, " AND ")
	}
	return rows
}

var (
	zoningWords = strings.Fields("zone at_timezone with_timezone from_unixtime parse_datetime")
	fickleWords = strings.Fields(`now current_date current_time current_timestamp localtime localtimestamp current_user current_groups
		rand random shuffle uuid tablesample`)
)

func (p *remotePlan) run(ctx context.Context, sink remote.Sink) (summary Summary, err error) {
	confined := p.text.Beyond == ""
	selectFrom := func(list, after string) remote.Query {
		return remote.Query{
			SQL: p.with + "SELECT " + list + " FROM\n" + p.text.Subquery(confined) + after, Zone: p.zone,
			Repeatable: confined && !p.request.NoCache && !p.request.NoRollups && !p.text.Says(fickleWords...),
		}
	}
	q := selectFrom("*", "")
	if p.zoned() || p.text.Says(zoningWords...) {
		columns, err := p.engine.Columns(ctx, selectFrom("*", " LIMIT 0"))
		if err != nil {
			return summary, err
		}
		var list, names []string
		for i, c := range columns {
			list, names = append(list, c.Type.InUTC(engine.TextColumn(i))+" AS "+trinosql.Ident(c.Name)), append(names, engine.TextColumn(i))
		}
		q = selectFrom(strings.Join(list, ", "), " AS result ("+strings.Join(names, ", ")+")")
	}
	if p.request.Explain {
		lines, err := p.engine.Texts(ctx, remote.Query{SQL: "EXPLAIN " + q.SQL, Zone: p.zone})
		if err != nil {
			return summary, err
		}
		summary.Explain, summary.Plan = []TableRead{}, strings.TrimSpace(strings.Join(lines, "\n"))
	}
	if p.engine.Name == remote.Athena && p.zoned() {
		summary.Notes = []string{"Athena takes current_date, and a date or time without a zone, for UTC: write TIMESTAMP '2024-04-01 00:00 " + p.zone.String() + "'"}
	}
	stats, err := p.engine.Run(ctx, q, sink)
	summary.Stats = Stats{Engine: p.engine.Name, BytesRead: stats.BytesRead, Cached: stats.Reused}
	return summary, err
}

var placeInText = regexp.MustCompile(`\bline (\d+):\d+:`)

// ownLines has an error name the line of the user's text. Its columns are not those that were sent.
func ownLines(err error) error {
	if fault, ok := errors.AsType[*remote.Error](err); ok {
		if at := placeInText.FindStringSubmatchIndex(fault.Message); at != nil {
			line, _ := strconv.Atoi(fault.Message[at[2]:at[3]])
			fault.Message = fmt.Sprintf("%sline %d:%s", fault.Message[:at[0]], max(line-1, 1), fault.Message[at[1]:])
		}
	}
	return err
}

// holdsJSON reports whether a column of the result is a table's JSON column, which other engines know as text.
func (p *remotePlan) holdsJSON(c remote.Column) bool {
	return c.Type.Name == "varchar" && !p.text.Names(c.Name) && slices.ContainsFunc(p.tables, func(t *lake.Table) bool {
		i := t.Def.Index(c.Name)
		return i >= 0 && t.Def.Columns[i].Type == schema.JSON
	})
}

// namingSink passes a remote result on.
type namingSink struct {
	engine.RowSink
	plan *remotePlan
	json []int
}

func (s *namingSink) Begin(columns []remote.Column) error {
	names := make([]string, len(columns))
	for i, c := range columns {
		if names[i] = c.Name; s.plan.holdsJSON(c) {
			s.json = append(s.json, i)
		}
	}
	return s.RowSink.Begin(names)
}

func (s *namingSink) Row(cells []engine.Cell) error {
	for _, i := range s.json {
		if cells[i].Kind == engine.Text {
			cells[i] = engine.JSONCell(cells[i].Text)
		}
	}
	return s.RowSink.Row(cells)
}

func streamRemote(ctx context.Context, l *lake.Lake, request Request, sink Sink) error {
	summary, err := runRemote(ctx, l, request, func(p *remotePlan) remote.Sink { return &namingSink{RowSink: sink, plan: p} })
	if err != nil {
		return err
	}
	return sink.End(summary)
}

const remoteTable = "tarn:remote"

// landingSink puts a remote result in a table of the embedded engine.
type landingSink struct {
	*engine.Texts
	ctx     context.Context
	session *engine.Session
	plan    *remotePlan
	list    []string
}

func (s *landingSink) Begin(columns []remote.Column) (err error) {
	for i, c := range columns {
		if s.plan.holdsJSON(c) {
			c.Type.Name = "json"
		}
		s.list = append(s.list, c.Type.FromText(engine.TextColumn(i))+" AS "+engine.Ident(c.Name))
	}
	if s.Texts, err = s.session.NewTexts(s.ctx, remoteTable, len(columns)); err != nil {
		s.Texts = nil
	}
	return err
}

func useRemote(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, use func(*engine.Session, string) error) (summary Summary, err error) {
	err = e.WithSession(ctx, request.Timezone, func(s *engine.Session) (err error) {
		landing := &landingSink{ctx: ctx, session: s}
		summary, err = runRemote(ctx, l, request, func(p *remotePlan) remote.Sink {
			landing.plan = p
			return landing
		})
		if landing.Texts != nil {
			err = cmp.Or(err, landing.Close())
		}
		if err != nil {
			return err
		}
		return use(s, "SELECT "+strings.Join(landing.list, ", ")+" FROM "+engine.Ident(remoteTable))
	})
	return summary, err
}
