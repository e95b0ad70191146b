package app

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/stream"
	"tarn/internal/verify"
)

// VerifyRequest says what to check, and how much to mend.
type VerifyRequest struct {
	// Tables is empty for the whole lake.
	Tables []string
	// DryRun only looks. Otherwise what is derived is built again.
	DryRun bool
	// GiveUp, if set, is told what a repair would give up for good, and may refuse with an error.
	GiveUp func([]verify.Finding) error
}

// These bound the SQL engine of a check. It spills beyond that.
const verifyMemory, verifyThreads = 1 << 30, 4

// Verify checks the lake's files, and mends what the request allows.
func (a *App) Verify(ctx context.Context, request VerifyRequest) (*verify.Report, error) {
	if err := a.needLake(); err != nil {
		return nil, err
	}
	v := verify.Verifier{Lake: a.lake, Engine: engine.NewBounded(a.lake.ScratchDir(), verifyMemory, min(runtime.GOMAXPROCS(0), verifyThreads)), Stream: stream.NewDisk(a.lake.Local(), lake.StreamDir), Archive: a.archive()}
	defer v.Engine.Close()
	report, err := v.Check(ctx, request.Tables)
	if err != nil || request.DryRun {
		return report, err
	}
	if costly := report.Costly(); request.GiveUp != nil && len(costly) > 0 {
		if err := request.GiveUp(costly); err != nil {
			return nil, err
		}
	}
	tables, err := v.Mend(ctx, report, request.GiveUp != nil)
	if err != nil {
		return nil, err
	}
	waiting := map[string]bool{}
	for _, f := range report.Costly() {
		waiting[f.Table] = true
	}
	for _, table := range tables {
		// Nothing can be built from a table that is still damaged. Readers do without what was discarded.
		if err := a.rebuild(ctx, table); err != nil && !waiting[table] {
			return nil, fmt.Errorf("build the derived data of %s again: %w", table, err)
		}
	}
	return report, nil
}

func (a *App) rebuild(ctx context.Context, table string) error {
	defer a.lake.Lease()()
	a.linkOrWarn(ctx, table)
	a.attributeOrWarn(ctx, table)
	a.forgetResults()
	err := errors.Join(derive.Refresh(ctx, a.lake, a.engine, table), rollup.Refresh(ctx, a.lake, a.engine, table))
	t, findErr := a.lake.Find(ctx, table)
	if t == nil {
		return errors.Join(err, findErr)
	}
	return errors.Join(err, t.IndexIDs(ctx, a.engine))
}
