package querylog

import (
	"context"
	"errors"
	"time"

	"tarn/internal/state"
)

// Hits counts the answers that came from a rollup, reused ones included.
type Hits struct {
	Count int64
	Last  time.Time
}

func addHits(ctx context.Context, db *state.DB, runs []Run) error {
	hits := map[string]Hits{}
	for _, run := range runs {
		for _, name := range run.Rollups {
			hits[name] = Hits{hits[name].Count + 1, run.At}
		}
	}
	for name, h := range hits {
		err := db.ExecUnsynced(ctx, `INSERT INTO tarn_rollup_hits VALUES (?, ?, ?)
			ON CONFLICT (name) DO UPDATE SET hits = tarn_rollup_hits.hits + excluded.hits, last_at = excluded.last_at`, name, h.Count, h.Last.UnixMilli())
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadHits gives the hits of each rollup that has any, by its name.
func ReadHits(ctx context.Context, db *state.DB) (hits map[string]Hits, err error) {
	if db == nil {
		return nil, nil
	}
	rows, err := db.QueryContext(ctx, `SELECT name, hits, last_at FROM tarn_rollup_hits`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	hits = map[string]Hits{}
	for rows.Next() {
		var name string
		var count, last int64
		if err := rows.Scan(&name, &count, &last); err != nil {
			return nil, err
		}
		hits[name] = Hits{count, time.UnixMilli(last).UTC()}
	}
	return hits, rows.Err()
}

// ForgetHits forgets those of a rollup that is gone.
func ForgetHits(ctx context.Context, db *state.DB, name string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_rollup_hits WHERE name = ?`, name)
	return err
}
