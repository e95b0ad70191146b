package ingest

import (
	"context"
	"crypto/rand"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// A move takes rows between a table and its rejects, which no one commit can do. The rejects commit first: they mark
// the rows concerned, and name the move in moveProperty. The table's commit names it too, and so decides it. Then
// finishMove drops the marked rejects that the table holds. Only whoever has the table's turn moves rows.
const moveProperty = "tarn.move"

// move is an action and a random word.
type move string

func newMove(action string) move { return move(action + " " + strings.ToLower(rand.Text())) }

// reason marks the rejects that a retry takes.
func (m move) reason() string { return "is being moved to the table by " + string(m) }

func (m move) properties() map[string]string { return map[string]string{moveProperty: string(m)} }

// finishMove ends the last move of a table, whether or not its command came as far as the table's commit.
func finishMove(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, table string) error {
	_, err := l.Commit(ctx, table+schema.RejectsSuffix, func(rejects *lake.Table) (*lake.Change, error) {
		if rejects == nil || rejects.Properties[moveProperty] == "" {
			return nil, nil
		}
		m := move(rejects.Properties[moveProperty])
		action, _, _ := strings.Cut(string(m), " ")
		change := &lake.Change{Action: action, Properties: move("").properties()}
		var held string
		switch done := t != nil && t.Properties[moveProperty] == string(m); {
		case action == retryAction && done:
			held = "reason = " + engine.Literal(m.reason())
		case action == applyAction && !done:
			held = "(context->>'move') = " + engine.Literal(string(m))
		default:
			return change, nil
		}
		for _, f := range rejects.Files {
			if _, err := rejects.Delete(ctx, eng, change, f, held); err != nil {
				return nil, err
			}
		}
		return change, nil
	})
	return err
}

// commitMove is Commit for a plan that may move rows. Live events wait meanwhile.
func commitMove(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, plan func(*lake.Table) (*lake.Change, error)) (*lake.Table, error) {
	turn := l.Turn(table)
	defer turn.Release()
	// Taken before the table is read, since a plan on a state that is already old would be long and in vain.
	if err := turn.Take(ctx); err != nil {
		return nil, err
	}
	// The command that left a move unfinished may be frozen, and not dead.
	rejects, err := l.Find(ctx, table+schema.RejectsSuffix)
	if rejects != nil && rejects.Properties[moveProperty] != "" && l.Shared() {
		err = l.TakeOver(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	t, err := l.Commit(ctx, table, func(t *lake.Table) (*lake.Change, error) {
		if err := finishMove(ctx, l, eng, t, table); err != nil {
			return nil, err
		}
		return plan(t)
	})
	if err != nil {
		return nil, err
	}
	return t, finishMove(context.WithoutCancel(ctx), l, eng, t, table)
}
