package advisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tarn/internal/querylog"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// carryOut makes the decisions true, and corrects those that rested on a wrong estimate.
func (t *tuning) carryOut(ctx context.Context, chosen []*candidate) error {
	for _, d := range t.Decisions {
		if d.Action == Retired {
			if err := t.drop(ctx, d.Name); err != nil {
				return err
			}
		}
	}
	for _, c := range chosen {
		if _, err := rollup.Create(ctx, t.lake, c.Definition, true); err != nil {
			return err
		}
	}
	failure := rollup.Refresh(ctx, t.lake, t.engine, t.table.Name)
	built, err := rollup.List(ctx, t.lake, t.table.Name)
	if err != nil {
		return err
	}
	room := t.Report.Budget
	for _, c := range chosen {
		d := &t.Decisions[slices.IndexFunc(t.Decisions, func(d Decision) bool { return d.Name == c.Name() })]
		i := slices.IndexFunc(built, func(r rollup.Rollup) bool { return r.Name == d.Name })
		if i < 0 {
			d.Action, d.Reason = Retired, "it was dropped meanwhile"
			continue
		}
		switch d.Rows, d.Bytes = built[i].Rows, built[i].Bytes; {
		case failure != nil && d.Action == Built && built[i].UncoveredRows > t.table.Rows()/2:
			d.Reason = fmt.Sprint("it could not be built: ", failure)
			d.Bytes = t.table.Bytes() // so that it is not tried again at once
		case d.Bytes > room:
			d.Reason = fmt.Sprintf("it turned out too large: only %s of the budget was left", humanize.Bytes(uint64(room)))
		default:
			room -= d.Bytes
			continue
		}
		d.Action = Retired
		if err := errors.Join(t.rememberSize(ctx, d), t.drop(ctx, d.Name)); err != nil {
			return err
		}
	}
	return failure
}

// drop spares a rollup that somebody has just asked for.
func (t *tuning) drop(ctx context.Context, name string) error {
	existing, err := rollup.List(ctx, t.lake, t.table.Name)
	if err != nil || !slices.ContainsFunc(existing, func(r rollup.Rollup) bool { return r.Name == name && r.Automatic }) {
		return err
	}
	err = rollup.Drop(ctx, t.lake, name)
	if _, gone := errors.AsType[*schema.NotFoundError](err); err != nil && !gone {
		return err
	}
	return querylog.ForgetHits(ctx, t.lake.DB(), name)
}

// rememberSize keeps the same wrong estimate from building a rollup again and again.
func (t *tuning) rememberSize(ctx context.Context, d *Decision) error {
	_, err := t.lake.DB().ExecContext(ctx, `INSERT INTO tarn_rollup_sizes VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET bytes = excluded.bytes, measured_at = excluded.measured_at`, d.Name, d.Bytes, t.now.Unix())
	if err == nil {
		_, err = t.lake.DB().ExecContext(ctx, `DELETE FROM tarn_rollup_sizes WHERE measured_at < ?`, t.now.Add(-querylog.Retention).Unix())
	}
	return err
}

// rememberedSize is 0 for a rollup that was not dropped for its size lately.
func (t *tuning) rememberedSize(ctx context.Context, name string) (bytes int64, err error) {
	err = t.lake.DB().QueryRowContext(ctx, `SELECT coalesce(max(bytes), 0) FROM tarn_rollup_sizes WHERE name = ? AND measured_at >= ?`,
		name, t.now.Add(-querylog.Retention).Unix()).Scan(&bytes)
	return bytes, err
}
