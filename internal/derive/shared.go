package derive

import (
	"context"

	"tarn/internal/crew"
	"tarn/internal/engine"
	"tarn/internal/lake"
)

// monthTask brings one month of one derived table in step. It commits by itself, as in any refresh.
const monthTask crew.Kind[derivedMonth, bool] = "derive"

type derivedMonth struct {
	Table  string
	Month  int32
	Sample bool
}

// TeachBuilding has a node help with backfills of sketches and samples.
func TeachBuilding(h *crew.Hand, l *lake.Lake, eng *engine.Engine) {
	monthTask.Teach(h, refresher{lake: l, engine: eng}.buildMonth)
}

// RefreshSketchesWith is RefreshSketches with help.
func RefreshSketchesWith(ctx context.Context, c crew.Crew, eng *engine.Engine, table string) error {
	defer c.Lake.Lease()()
	return refresher{lake: c.Lake, engine: eng, crew: c, table: table, days: AllDays}.sketches(ctx)
}

func (r refresher) buildMonth(ctx context.Context, m derivedMonth) (bool, error) {
	defer r.lake.Lease()()
	r = refresher{lake: r.lake, engine: r.engine, table: m.Table, days: Days{firstDay(m.Month), firstDay(m.Month+1) - 1}}
	if m.Sample {
		return true, r.sample(ctx, 0)
	}
	return true, r.sketches(ctx)
}

// share has the crew build the months of some updates, and tells built of each.
func (r refresher) share(ctx context.Context, updates []Update, sample bool, built func(month int32)) error {
	months := make([]derivedMonth, len(updates))
	for i, u := range updates {
		months[i] = derivedMonth{r.table, u.Partition, sample}
	}
	_, err := monthTask.Share(ctx, r.crew, months, r.buildMonth, func(i int, _ bool) { built(months[i].Month) })
	return err
}
