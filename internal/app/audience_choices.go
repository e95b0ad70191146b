package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/audience"
	"tarn/internal/engine"
	"tarn/internal/memo"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// AudienceTables names the tables with users that a scope shows. An app's key learns only of those with its rows.
func (n *Node) AudienceTables(ctx context.Context, scope query.Scope) (found []string, err error) {
	tables, err := n.Schemas(ctx, scope)
	for _, t := range tables {
		if _, companion := schema.Owner(t.Table); !companion && t.Roles.User != "" {
			found = append(found, t.Table)
		}
	}
	return found, err
}

// DefinitionIn has the roles of a table that a scope shows, and the columns that it may be offered. Its counts of misfits are those of all apps.
func (n *Node) DefinitionIn(ctx context.Context, scope query.Scope, table string) (*schema.Table, error) {
	t, err := scope.Open(ctx, n.lake, table)
	if err != nil {
		return nil, err
	}
	def := *t.Def
	def.Columns, err = n.Explorer(scope).Columns(ctx, table)
	return &def, err
}

func decodeReply[T any](reply *Reply, err error) (value T, _ error) {
	text, err := readWhole(reply, err)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// AudienceSize is Audience for SizeAudience.
func (w *Workers) AudienceSize(ctx context.Context, scope query.Scope, table, definition string, options audience.Options) (audience.Result, error) {
	return decodeReply[audience.Result](w.Audience(ctx, scope, AudienceQuestion{Action: SizeAudience, Table: table, Definition: []byte(definition), Options: options}))
}

// Audiences is Audience for ListAudiences.
func (w *Workers) Audiences(ctx context.Context, scope query.Scope) ([]SavedAudience, error) {
	return decodeReply[[]SavedAudience](w.Audience(ctx, scope, AudienceQuestion{Action: ListAudiences}))
}

// SavedAudiencesIn lists what Audiences does, without the sizes.
func (n *Node) SavedAudiencesIn(ctx context.Context, scope query.Scope) (all []state.Audience, err error) {
	if scope.App == "" {
		return n.audiences.Saved(ctx, &scope)
	}
	sized, err := n.Workers.Audiences(ctx, scope) // only sizing tells which of them name another app
	for _, saved := range sized {
		all = append(all, saved.Audience)
	}
	return all, err
}

// Frequent is a value of a column, as a criterion would name it, and how many events have it.
type Frequent struct {
	Value  string
	Events int64
}

const (
	// listedValues is how many of a column's values are kept at hand. Rarer ones are searched for.
	listedValues = 2000
	// valuesLast is for how long, at most. So typing costs one query, also while events arrive.
	valuesLast = 30 * time.Second
)

type valuesKey struct {
	workers *Workers
	scope   query.Scope
	sql     string
	period  time.Time
}

var recentValues = memo.New[valuesKey](16 << 20)

// FrequentValues are the most frequent values of a column that contain some text, in any case.
func (n *Node) FrequentValues(ctx context.Context, scope query.Scope, table, name, containing string, limit int) ([]Frequent, error) {
	t, err := scope.Open(ctx, n.lake, table)
	if err != nil {
		return nil, err
	}
	column, err := t.Def.Column(name)
	if err != nil {
		return nil, &Refusal{Invalid, err.Error()}
	}
	value := engine.Ident(column.Name) + "::VARCHAR"
	if column.Type == schema.JSON {
		value = fmt.Sprintf("unnest(json_extract_string(%s, '$[*]'))", engine.Ident(column.Name))
	}
	list := func(condition string) ([]Frequent, error) {
		sql := fmt.Sprintf("SELECT v, count(*) FROM (SELECT %s AS v FROM %s) WHERE %s GROUP BY v ORDER BY 2 DESC, v LIMIT %d", value, engine.Ident(t.Name), condition, listedValues)
		return n.Workers.frequent(ctx, scope, query.Request{SQL: sql, Timezone: t.Def.Timezone})
	}
	all, err := list("v <> ''")
	containing = strings.ToLower(containing)
	if err == nil && len(all) == listedValues && containing != "" {
		all, err = list(fmt.Sprintf("contains(lower(v), %s)", engine.Literal(containing)))
	}
	all = slices.DeleteFunc(slices.Clone(all), func(f Frequent) bool { return !strings.Contains(strings.ToLower(f.Value), containing) })
	// What was typed comes first, so that the limit never hides it.
	if i := slices.IndexFunc(all, func(f Frequent) bool { return strings.EqualFold(f.Value, containing) }); i > 0 {
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all[:min(limit, len(all))], err
}

func (w *Workers) frequent(ctx context.Context, scope query.Scope, request query.Request) ([]Frequent, error) {
	key := valuesKey{w, scope, request.SQL, time.Now().Truncate(valuesLast)}
	values, _, err := memo.Get(ctx, recentValues, key, func() (values []Frequent, size int, err error) {
		// The next key stroke abandons this request, and then wants the same answer.
		answer, err := decodeReply[struct{ Rows [][2]json.RawMessage }](w.SQL(context.WithoutCancel(ctx), scope, request, Encoding{Format: output.JSON}))
		values = make([]Frequent, len(answer.Rows))
		for i, row := range answer.Rows {
			err = errors.Join(err, json.Unmarshal(row[0], &values[i].Value), json.Unmarshal(row[1], &values[i].Events))
			size += 32 + len(row[0])
		}
		return values, size + len(request.SQL), err
	})
	return values, err
}
