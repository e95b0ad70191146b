package web

import (
	"context"
	"math"
	"time"

	"tarn/internal/audience"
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
	// Work that went on would keep the process that has the other criteria in its cache from the next request.
	ctx, cancel := context.WithTimeout(v.Context(), sizePatience)
	defer cancel()
	s, err := b.size(ctx, v, options)
	if err != nil && ctx.Err() != nil {
		return sizing{Unsettled: true}
	}
	for _, size := range s.Sizes {
		s.Unsettled = s.Unsettled || size.Misses(audience.DefaultMaxError)
	}
	return s.orProblem(v, err)
}

func showSettledSize(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	s, err := b.size(v.Context(), v, b.options())
	b.sizing = s.orProblem(v, err)
	return v.fragment("audiences_builder", "size", b)
}

func (b *builder) size(ctx context.Context, v *visit, options audience.Options) (sizing, error) {
	everyone, err := v.Node.Workers.AudienceSize(ctx, v.Scope, b.Table, draft.Everyone().YAML(), audience.Options{})
	if err != nil {
		return sizing{}, err
	}
	term := b.Root.Definition()
	options.Nodes = true
	result, err := v.Node.Workers.AudienceSize(ctx, v.Scope, b.Table, term.YAML(), options)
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
