package ingest

import (
	"context"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// MayWiden reports whether a fraction would make a double of this column in a load.
func MayWiden(t *lake.Table, c schema.Column) bool {
	return c.Type == schema.Long && t.Def.Declared.TypeOf(c.Name) == schema.Unknown && !t.Def.PartitionedBy(c.Name) && exactAsDouble(t, c)
}

// Widen adds to a change the rewrite of the files that hold a column which its definition widens. It comes after the
// change's deletes.
func Widen(ctx context.Context, eng *engine.Engine, t *lake.Table, change *lake.Change) error {
	if change.Def == nil {
		return nil
	}
	_, err := changeStored(ctx, eng, t, change.Def, nil, change, 1)
	return err
}
