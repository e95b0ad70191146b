package advisor

import (
	"context"
	"math"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/rollup"
)

// propose gives a rollup for each demand, and merged ones that serve several. None of them exists.
func (t *tuning) propose(ctx context.Context, demands []*demand, existing []*candidate) (proposed []*candidate, err error) {
	if len(demands) == 0 || t.table.Rows() == 0 {
		return nil, nil
	}
	err = t.engine.WithSession(ctx, "", func(session *engine.Session) error {
		s, err := drawSample(ctx, session, t.table, demands)
		if err != nil {
			return err
		}
		seen := map[string]bool{}
		for _, c := range existing {
			seen[c.Name()] = true
		}
		// add reports whether the rollup is small enough to be part of a larger one.
		add := func(d rollup.Definition) (bool, error) {
			c, err := s.estimate(ctx, d)
			if err != nil {
				return false, err
			}
			measured, err := t.rememberedSize(ctx, d.Name())
			if c.bytes = max(c.bytes, measured); !seen[d.Name()] {
				proposed, seen[d.Name()] = append(proposed, c), true
			}
			return c.bytes <= t.Report.Budget, err
		}
		var groups []rollup.Definition
		for _, d := range demands {
			if small, err := add(d.Definition); err != nil {
				return err
			} else if small {
				groups = append(groups, d.Definition)
			}
		}
		for len(groups) > 1 {
			i, j, err := s.closest(ctx, groups)
			if err != nil {
				return err
			}
			groups[i] = groups[i].Merge(groups[j])
			groups = slices.Delete(groups, j, j+1)
			if small, err := add(groups[i]); err != nil {
				return err
			} else if !small {
				groups = slices.Delete(groups, i, i+1)
			}
		}
		return nil
	})
	return proposed, err
}

// closest finds the two rollups, i before j, whose merger adds the fewest rows to the smaller one.
func (s *sample) closest(ctx context.Context, groups []rollup.Definition) (i, j int, err error) {
	least, sizes := math.Inf(1), make([]float64, len(groups))
	for b := range groups {
		if sizes[b], err = s.combinations(ctx, groups[b]); err != nil {
			return 0, 0, err
		}
		for a := range b {
			merged, err := s.combinations(ctx, groups[a].Merge(groups[b]))
			if err != nil {
				return 0, 0, err
			}
			if added := merged - min(sizes[a], sizes[b]); added < least || j == 0 {
				i, j, least = a, b, added
			}
		}
	}
	return i, j, nil
}

// combinations is how many rows a rollup would have if its dimensions had nothing to do with each other. That asks
// the sample once for each dimension, and not once for each pair of rollups.
func (s *sample) combinations(ctx context.Context, d rollup.Definition) (float64, error) {
	rows, err := s.groups(ctx, rollup.Definition{Table: d.Table, Grain: d.Grain, Zones: d.Zones})
	if err != nil {
		return 0, err
	}
	least, err := s.groups(ctx, rollup.Definition{Table: d.Table, Grain: rollup.Month})
	for i := 0; err == nil && i < len(d.Dimensions); i++ {
		var with float64
		with, err = s.groups(ctx, rollup.Definition{Table: d.Table, Grain: rollup.Month, Dimensions: d.Dimensions[i : i+1]})
		rows *= with / least
	}
	return rows, err
}
