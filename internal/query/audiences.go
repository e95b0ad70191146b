package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
)

// audienceFunction is the table function that gives a saved audience's ids.
const audienceFunction = "audience"

// Audiences puts the ids of a saved audience in a temporary table of the given, quoted name. It must keep to the
// request's scope, and leave the session's zone as it was.
type Audiences func(ctx context.Context, s *engine.Session, name, table string) error

// defineAudiences makes a table for each audience that the query names, and a macro that finds them.
func (p *plan) defineAudiences(ctx context.Context, s *engine.Session) error {
	const prefix = "tarn:audience:"
	var defined []string
	for n := range ast.All(p.parsed.Root) {
		f, ok := n.(*ast.TableFunction)
		if !ok || f.Name != audienceFunction {
			continue
		}
		name, err := audienceName(f)
		switch {
		case err != nil:
			return err
		case p.audiences == nil:
			return fmt.Errorf("the table function %s is not available here", audienceFunction)
		case slices.Contains(defined, name):
			continue
		}
		if err := p.audiences(ctx, s, name, engine.Ident(prefix+name)); err != nil {
			return err
		}
		defined, p.audienceTables = append(defined, name), append(p.audienceTables, engine.Ident(prefix+name))
	}
	if defined == nil {
		return nil
	}
	return s.Exec(ctx, fmt.Sprintf(`CREATE TEMP MACRO %s(name) AS TABLE FROM query_table('"%s' || name || '"')`, audienceFunction, prefix))
}

func audienceName(f *ast.TableFunction) (string, error) {
	if call, ok := f.Children[0].(*ast.Call); ok && len(f.Children) == 1 && len(call.Arguments) == 1 {
		if name, ok := call.Arguments[0].(*ast.Constant); ok && name.Kind == "STRING" {
			return ast.Fold(name.Text), nil
		}
	}
	return "", errors.New("audience takes the name of a saved audience in quotes, such as audience('buyers')")
}
