package audience

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

var savedName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// Saved lists the saved audiences of the tables that a scope shows.
func (e *Evaluator) Saved(ctx context.Context, scope *query.Scope) ([]state.Audience, error) {
	if e.lake.DB() == nil {
		return nil, nil
	}
	all, err := e.lake.DB().Audiences(ctx)
	return slices.DeleteFunc(all, func(a state.Audience) bool { return !scope.Shows(a.Table) }), err
}

func (e *Evaluator) find(ctx context.Context, scope *query.Scope, name string) (state.Audience, error) {
	all, err := e.Saved(ctx, scope)
	if err != nil {
		return state.Audience{}, err
	}
	var names []string
	for _, a := range all {
		if a.Name == strings.ToLower(name) {
			return a, nil
		}
		if scope == nil || scope.App == "" { // a key for one app may not list them
			names = append(names, a.Name)
		}
	}
	return state.Audience{}, schema.NotFound("audience", name, names)
}

// Named is a request for a saved audience.
func (e *Evaluator) Named(ctx context.Context, scope *query.Scope, name string) (Request, error) {
	saved, err := e.find(ctx, scope, name)
	request := RequestFor(saved)
	request.Scope = scope
	return request, err
}

// RequestFor is a request for an audience that Saved gave.
func RequestFor(saved state.Audience) Request {
	return Request{Table: saved.Table, Definition: &Node{Saved: saved.Name}}
}

// Save checks a definition against its table, stores it, and returns it as it was stored.
func (e *Evaluator) Save(ctx context.Context, a state.Audience, replace bool) (state.Audience, error) {
	if a.Name = strings.ToLower(a.Name); !savedName.MatchString(a.Name) {
		return a, fmt.Errorf("%q cannot name an audience: use up to 64 of a-z, 0-9, _ and -", a.Name)
	}
	definition, err := Parse([]byte(a.Definition))
	if err != nil {
		return a, err
	}
	q, err := e.prepare(ctx, Request{Table: a.Table, Definition: definition}, a.Name)
	if err != nil {
		return a, err
	}
	a.Table = q.table.Name
	stored, err := e.lake.DB().SaveAudience(ctx, a, replace)
	if err == nil && !stored {
		err = fmt.Errorf("the audience %s exists: --replace changes it", a.Name)
	}
	return a, err
}

// Delete forgets a saved audience that no other uses, and returns it.
func (e *Evaluator) Delete(ctx context.Context, name string) (state.Audience, error) {
	doomed, err := e.find(ctx, nil, name)
	if err != nil {
		return doomed, err
	}
	all, err := e.Saved(ctx, nil)
	if err != nil {
		return doomed, err
	}
	for _, other := range all {
		if definition, err := Parse([]byte(other.Definition)); err == nil && definition.uses(doomed.Name) {
			return doomed, fmt.Errorf("the audience %s uses %s: change or delete that one first", other.Name, doomed.Name)
		}
	}
	return doomed, e.lake.DB().DeleteAudience(ctx, doomed.Name)
}

func (n *Node) uses(name string) bool {
	return strings.ToLower(n.Saved) == name || slices.ContainsFunc(n.Operands, func(operand *Node) bool { return operand.uses(name) })
}
