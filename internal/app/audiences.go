package app

import (
	"context"
	"errors"
	"strings"

	"tarn/internal/audience"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/state"
)

// AudienceSize counts or estimates the users of an audience.
func (a *App) AudienceSize(ctx context.Context, request audience.Request) (audience.Result, error) {
	return a.audiences.Size(ctx, request)
}

// SavedAudienceSize is AudienceSize for a saved audience.
func (a *App) SavedAudienceSize(ctx context.Context, scope *query.Scope, name string, options audience.Options) (audience.Result, error) {
	request, err := a.audiences.Named(ctx, scope, name)
	if err != nil {
		return audience.Result{}, err
	}
	request.Options = options
	return a.audiences.Size(ctx, request)
}

// AudienceMembers gives the exact ids of an audience, in order.
func (a *App) AudienceMembers(ctx context.Context, request audience.Request, sink query.Sink) (notes []string, err error) {
	err = query.Run(ctx, a.lake, a.engine, a.audiences.Members(request, &notes), sink)
	return notes, err
}

// SaveAudienceMembers writes them to a file.
func (a *App) SaveAudienceMembers(ctx context.Context, request audience.Request, path string) (saved output.Saved, notes []string, err error) {
	saved, err = output.Save(ctx, a.lake, a.engine, a.audiences.Members(request, &notes), path, true)
	return saved, notes, err
}

// SavedAudience is a saved audience with its size now, or else why it has none.
type SavedAudience struct {
	state.Audience
	Size    *audience.Size `json:"size"`
	Notes   []string       `json:"notes"`
	Problem string         `json:"problem,omitempty"`
}

func (a *App) measure(ctx context.Context, scope *query.Scope, saved state.Audience, options audience.Options) (SavedAudience, error) {
	result, err := a.SavedAudienceSize(ctx, scope, saved.Name, options)
	if err != nil {
		return SavedAudience{Audience: saved, Notes: []string{}, Problem: err.Error()}, err
	}
	return SavedAudience{Audience: saved, Size: &result.Size, Notes: result.Notes}, nil
}

// SaveAudience checks a definition and gives it a name.
func (a *App) SaveAudience(ctx context.Context, saved state.Audience, replace bool, options audience.Options) (SavedAudience, error) {
	saved, err := a.audiences.Save(ctx, saved, replace)
	if err != nil {
		return SavedAudience{}, err
	}
	measured, _ := a.measure(ctx, nil, saved, options) // it is saved, and says what is wrong
	return measured, nil
}

// Audiences lists the saved audiences that a scope can size.
func (a *App) Audiences(ctx context.Context, scope *query.Scope, options audience.Options) ([]SavedAudience, error) {
	all, err := a.audiences.Saved(ctx, scope)
	if err != nil {
		return nil, err
	}
	list := []SavedAudience{}
	for _, saved := range all {
		// The definition of one that failed may name another app.
		if measured, err := a.measure(ctx, scope, saved, options); err == nil || scope == nil || scope.App == "" {
			list = append(list, measured)
		}
	}
	return list, ctx.Err()
}

// DeleteAudience forgets a saved audience, and returns what it was.
func (a *App) DeleteAudience(ctx context.Context, name string) (state.Audience, error) {
	return a.audiences.Delete(ctx, name)
}

// Verification chooses audiences to verify: those of Expected, or else random ones, or else the saved ones.
type Verification struct {
	// Table narrows the saved audiences, and is the default for Expected. Without saved audiences, it gets random ones.
	Table     string
	Expected  []byte
	Tolerance float64
	Random    int
	Seed      uint64
	Options   audience.Options
}

// defaultRandomCases is enough to show bounds that do not hold, and takes seconds.
const defaultRandomCases = 50

// VerifyAudiences compares estimates with exact counts, or with another system's answers.
func (a *App) VerifyAudiences(ctx context.Context, v Verification) (audience.Report, error) {
	cases, err := a.casesFor(ctx, v)
	if err != nil {
		return audience.Report{}, err
	}
	return a.audiences.Verify(ctx, cases, v.Options, v.Tolerance)
}

func (a *App) casesFor(ctx context.Context, v Verification) (cases []audience.Case, err error) {
	if v.Expected != nil {
		return a.audiences.ParseCases(ctx, v.Expected, v.Table)
	}
	if v.Random == 0 {
		all, err := a.audiences.Saved(ctx, &query.Scope{Table: strings.ToLower(v.Table), Rejects: true})
		for _, saved := range all {
			cases = append(cases, audience.Case{Name: saved.Name, Request: audience.RequestFor(saved)})
		}
		if cases != nil || err != nil {
			return cases, err
		}
		v.Random = defaultRandomCases
	}
	if v.Table == "" {
		return nil, errors.New("there is nothing to verify: save an audience, or name a table to get random ones")
	}
	return a.audiences.RandomCases(ctx, v.Table, v.Random, v.Seed)
}
