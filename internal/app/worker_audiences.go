package app

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"tarn/internal/audience"
	"tarn/internal/memo"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/state"
)

// AudienceAction is what a stranger asks of audiences.
type AudienceAction int

// The actions. Those from SaveAudience on do not keep to a scope, so they are for admins.
const (
	SizeAudience AudienceAction = iota
	ListMembers
	ListAudiences
	SaveAudience
	DeleteAudience
	VerifyAudiences
)

// AudienceQuestion is an action and those of the other fields that it takes.
type AudienceQuestion struct {
	Action       AudienceAction
	Name, Table  string
	Replace      bool
	Definition   []byte
	Options      audience.Options
	Verification Verification
	// Guard keeps the ids of members from being formulas in a spreadsheet.
	Guard bool
}

// Audience is like SQL, for a question about audiences. Members come as CSV.
func (w *Workers) Audience(ctx context.Context, scope query.Scope, q AudienceQuestion) (*Reply, error) {
	// Bounds that miss the goal are of more use than a timeout.
	if most := time.Duration(w.briefing.Limits.Timeout) * 2 / 3; q.Options.Budget == 0 || q.Options.Budget > most {
		q.Options.Budget = most
	}
	if q.Action != SizeAudience || q.Options.NoCache {
		return w.ask(ctx, question{Scope: scope, Audience: &q})
	}
	// An answer that was under way may lack the newest events. All who waited for it share the next, which the same
	// process most likely has in its cache.
	key := fmt.Sprintf("%#v %q %q %#v", scope, q.Table, q.Definition, q.Options)
	for first := true; ; first = false {
		answer, shared, err := memo.Get(ctx, w.flights, key, func() ([]byte, int, error) {
			answer, err := readWhole(w.ask(ctx, question{Scope: scope, Audience: &q}))
			return answer, memo.Unkept, err
		})
		if err != nil && ctx.Err() != nil {
			return nil, errAbandoned
		} else if !shared || !first || err != nil {
			return wholeReply(answer), err
		}
	}
}

func (a *App) answerAudience(ctx context.Context, scope *query.Scope, q *AudienceQuestion, out io.Writer) (err error) {
	request := audience.Request{Table: q.Table, Scope: scope, Options: q.Options}
	if q.Action == SizeAudience || q.Action == ListMembers {
		if request.Definition, err = audience.Parse(q.Definition); err != nil {
			return err
		}
	}
	var result any
	switch q.Action {
	case SizeAudience:
		result, err = a.AudienceSize(ctx, request)
	case ListMembers:
		sink, err := output.New(output.CSV, out, io.Discard)
		if q.Guard {
			sink = &output.FormulaGuard{Sink: sink}
		}
		if err == nil {
			_, err = a.AudienceMembers(ctx, request, sink)
		}
		return err
	case ListAudiences:
		result, err = a.Audiences(ctx, scope, q.Options)
	case SaveAudience:
		result, err = a.SaveAudience(ctx, state.Audience{Name: q.Name, Table: q.Table, Definition: string(q.Definition)}, q.Replace, q.Options)
	case DeleteAudience:
		result, err = a.DeleteAudience(ctx, q.Name)
	case VerifyAudiences:
		q.Verification.Options = q.Options
		result, err = a.VerifyAudiences(ctx, q.Verification)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(result)
}
