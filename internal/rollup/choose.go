package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// Query is a parsed query, and what it reads.
type Query struct {
	Text string
	Root ast.Node
	// Zone is that of its session.
	Zone    string
	Sources map[*ast.Table]Source
	// CTEs are those that are read in one place, by that place.
	CTEs map[*ast.Table]*ast.Select
	// Instants are the microseconds that some constants stand for beside a time column, or nil if that is not known.
	Instants func(column schema.Column, constants []ast.Node) []int64
	// Explain asks for a verdict on every rollup.
	Explain bool
	// WithApp adds the app column to the rows of each Served.
	WithApp bool
}

// Source is a table, and the files that hold all rows of it that matter to a query.
type Source struct {
	Table *lake.Table
	Files []*lake.File
}

// Use is a part of a query that a rollup could answer.
type Use struct {
	Need Definition
	// Rollup is the one that did, or is empty.
	Rollup string
	// SourceRows is how many rows a scan reads.
	SourceRows int64
}

// Verdict says why a part of a query did or did not read a rollup.
type Verdict struct {
	Rollup     string `json:"rollup"`
	Definition string `json:"definition"`
	Used       bool   `json:"used"`
	Reason     string `json:"reason"`
}

// Plan is how a query is answered with rollups.
type Plan struct {
	Uses []Use
	// Verdicts are by table.
	Verdicts map[string][]Verdict
	// Served are the places where a rollup stands in for a table.
	Served []Served

	text string
}

// Served is one mention of a table that reads a rollup.
type Served struct {
	Mention *ast.Table
	Rollup  string
	// Scanned are the table's own files that are read all the same.
	Scanned []*lake.File
	// Rows is the SELECT that takes the table's place.
	Rows string
}

// Rewritten reports whether the query to run is another than was asked.
func (p *Plan) Rewritten() bool { return p.text != "" }

// SQL is the query to run if it is rewritten. from turns each into what may stand in FROM.
func (p *Plan) SQL(from func(i int, served Served) string) string {
	var fills []string
	for i, served := range p.Served {
		fills = append(fills, placeholder("table", i), from(i, served))
	}
	return strings.NewReplacer(fills...).Replace(p.text)
}

// Needs says what rollups would serve a query, and uses none.
func (q *Query) Needs() (uses []Use) {
	for _, b := range q.blocks() {
		if b.doubt == "" {
			uses = append(uses, Use{Need: b.need, SourceRows: lake.LiveRows(b.source.Files)})
		}
	}
	return uses
}

func (q *Query) blocks() []*block {
	blocks, doubt := q.findBlocks(q.Root, false, nil), doubtOf(q.Root)
	var layers []*ast.Select
	for _, b := range blocks {
		if b.doubt = cmp.Or(doubt, b.doubt); doubt != "" || matchesByText(q.Root) {
			b.shortcuts = nil
		}
		for _, l := range b.layers {
			layers = append(layers, l.Select)
		}
	}
	return slices.DeleteFunc(blocks, func(b *block) bool { return slices.Contains(layers, b.node) })
}

// Plan gives each part of the query the cheapest rollup that serves it, if that is cheaper than a scan.
func (q *Query) Plan(ctx context.Context, l *lake.Lake, s *engine.Session) (*Plan, error) {
	p := &Plan{Verdicts: map[string][]Verdict{}}
	blocks := q.blocks()
	for _, b := range blocks {
		if b.doubt != "" && !q.Explain {
			continue
		}
		options, err := b.options(ctx, l, s)
		if err != nil {
			return nil, err
		}
		scan := scanCost(b.source.Files)
		if err := b.sampleRivals(ctx, s, options, cheapest(options, scan)); err != nil {
			return nil, err
		}
		use, best := Use{Need: b.need, SourceRows: lake.LiveRows(b.source.Files)}, cheapest(options, scan)
		if best != nil {
			use.Rollup, b.served = best.name, true
			p.Served = append(p.Served, Served{b.table, best.name, slices.Concat(best.rows.edges, best.rows.uncovered), b.rows(best.rows)})
		}
		if b.doubt == "" {
			p.Uses = append(p.Uses, use)
		}
		for _, o := range options {
			if q.Explain {
				p.Verdicts[b.need.Table] = append(p.Verdicts[b.need.Table], o.verdict(best, use.SourceRows))
			}
		}
	}
	var err error
	if blocks = slices.DeleteFunc(blocks, func(b *block) bool { return !b.served && b.shortcuts == nil }); len(blocks) > 0 {
		p.text, err = q.rewritten(ctx, s, blocks)
	}
	return p, err
}

// option is a rollup as a block sees it. It has rows, or else an obstacle.
type option struct {
	name       string
	definition Definition
	rows       *reading
	obstacle   string
}

// definitions are by name, which is their hash. They spare a query the look at rollups that cannot serve it.
var definitions = memo.New[string](4 << 20)

func definitionOf(ctx context.Context, l *lake.Lake, name string) (Definition, error) {
	d, _, err := memo.Get(ctx, definitions, name, func() (Definition, int, error) {
		r, err := find(ctx, l, name)
		if r == nil {
			return Definition{}, 0, cmp.Or(err, errGone)
		}
		return r.Definition, 1 << 10, nil
	})
	return d, err
}

var errGone = errors.New("it has been dropped")

func (b *block) options(ctx context.Context, l *lake.Lake, s *engine.Session) ([]*option, error) {
	names, err := namesOf(ctx, l, b.need.Table)
	options := make([]*option, len(names))
	for i, name := range names {
		o := &option{name: name}
		options[i] = o
		var r *stored
		if r, o.definition, o.obstacle = b.candidate(ctx, l, name); r == nil {
			continue
		}
		var split splitter
		if len(b.times.cuts)+len(b.times.calendars) > 0 {
			split = func(buckets buckets, rows derive.Span) []derive.Span {
				return b.times.split(buckets, rows, func(zone string, span derive.Span) []era {
					eras, failure := erasOf(ctx, s, zone, span)
					err = cmp.Or(err, failure)
					return eras
				})
			}
		}
		if rows := r.read(b.source.Files, split); len(rows.files) > 0 {
			o.rows = rows
		} else if len(r.read(b.source.Files, nil).files) > 0 {
			o.obstacle = fmt.Sprintf("the query tells times apart within its buckets, and needs the grain %s", b.need.grainText())
		} else {
			o.obstacle = "it covers none of the files that the query reads"
		}
	}
	return options, err
}

// candidate opens a rollup that has what the block needs, or else says why not. One that is damaged only costs a scan.
func (b *block) candidate(ctx context.Context, l *lake.Lake, name string) (_ *stored, _ Definition, obstacle string) {
	d, err := definitionOf(ctx, l, name)
	if err != nil {
		return nil, d, err.Error()
	} else if b.doubt != "" {
		return nil, d, b.doubt
	} else if missing := d.lacks(b.need); missing != nil {
		return nil, d, "it lacks " + strings.Join(missing, ", ")
	}
	state, err := l.Find(ctx, name)
	if state == nil {
		return nil, d, cmp.Or(err, errGone).Error()
	}
	r, err := open(state, b.source.Table)
	if err != nil {
		return nil, d, err.Error()
	} else if r.misfit != nil {
		return nil, d, r.misfit.Error()
	}
	return r, d, ""
}

// cheapest gives nil if none beats the limit.
func cheapest(options []*option, limit int64) (best *option) {
	limit++
	for _, o := range options {
		if o.rows == nil {
			continue
		}
		if cost := o.rows.cost(); cost < limit {
			best, limit = o, cost
		}
	}
	return best
}

func (o *option) verdict(best *option, sourceRows int64) Verdict {
	v := Verdict{Rollup: o.name, Definition: o.definition.String(), Used: o == best, Reason: o.obstacle}
	if o.rows == nil {
		return v
	}
	sampled := ""
	if o.rows.kept != nil {
		sampled = fmt.Sprintf(" (%d%% of a sample meet the filter)", *o.rows.kept)
	}
	v.Reason = fmt.Sprintf("it reads about %d of its rows%s, %d file(s) that it does not cover and the edges of %d",
		o.rows.summarized, sampled, len(o.rows.uncovered), len(o.rows.edges))
	switch {
	case v.Used:
		v.Reason += fmt.Sprintf(", in place of %d rows", sourceRows)
	case best == nil:
		v.Reason += ", and a scan is cheaper"
	default:
		v.Reason += ", and " + best.name + " is cheaper"
	}
	return v
}
