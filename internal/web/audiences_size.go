package web

import (
	"context"
	"math"
	"time"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/query"
	"tarn/internal/web/draft"
)

const (
	// anyError takes the cheapest way, however wide its bounds.
	anyError = math.MaxFloat64
	// sizePatience is how long an edit waits for its size. After that the page comes without, and loads it.
	sizePatience = 400 * time.Millisecond
)

// sizing is what is known of an audience's size.
type sizing struct {
	// Result is nil while it is being worked out, and if there is a Problem.
	Result  *audience.Result
	Problem string
	// Sizes are those of the blocks, by id.
	Sizes map[int]audience.Size
	// Everyone is the size of the table.
	Everyone audience.Size
	// Unsettled says that a better answer is to be had.
	Unsettled bool
}

// firstSize is the quickest answer.
func (b *builder) firstSize(v *visit) sizing {
	options := b.options()
	options.MaxError = anyError
	type answer struct {
		sizing
		err error
	}
	// The work may outlast the visit, whose request must not be touched then.
	answers, workers, scope := make(chan answer, 1), v.Node.Workers, v.Scope
	go func() {
		s, err := b.size(context.Background(), workers, scope, options)
		answers <- answer{s, err}
	}()
	select {
	case a := <-answers:
		for _, size := range a.Sizes {
			a.Unsettled = a.Unsettled || size.Misses(audience.DefaultMaxError)
		}
		return a.orProblem(v, a.err)
	case <-time.After(sizePatience):
		return sizing{Unsettled: true}
	}
}

func showSettledSize(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	s, err := b.size(v.Context(), v.Node.Workers, v.Scope, b.options())
	b.sizing = s.orProblem(v, err)
	return v.fragment("audiences_builder", "size", b)
}

func (b *builder) size(ctx context.Context, workers *app.Workers, scope query.Scope, options audience.Options) (sizing, error) {
	everyone, err := workers.AudienceSize(ctx, scope, b.Table, draft.Everyone().YAML(), audience.Options{})
	if err != nil {
		return sizing{}, err
	}
	term := b.Root.Definition()
	options.Nodes = true
	result, err := workers.AudienceSize(ctx, scope, b.Table, term.YAML(), options)
	return sizing{Result: &result, Sizes: term.Sizes(result.Nodes), Everyone: everyone.Size}, err
}

func (s sizing) orProblem(v *visit, err error) sizing {
	if err != nil {
		return sizing{Problem: v.explain(inPlainWords(err))}
	}
	return s
}

// SizeOf is nil for a block that has no size.
func (s sizing) SizeOf(id int) *audience.Size {
	if size, ok := s.Sizes[id]; ok {
		return &size
	}
	return nil
}

// Share is the part of all users who are in the audience.
func (s sizing) Share() float64 { return shareOf(s.Result.Size, s.Everyone.Estimate) }

// shareOf stays within 1, which two estimates need not.
func shareOf(part audience.Size, whole int64) float64 {
	return min(1, float64(part.Estimate)/float64(max(whole, 1)))
}
