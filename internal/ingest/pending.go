package ingest

import (
	"context"
	"errors"
	"time"

	"tarn/internal/collect"
	"tarn/internal/stream"
)

// pendingRecords is how far Pending reads. It takes the last of them for the table's.
const pendingRecords = 20_000

// Pending is when the oldest event arrived that the stream holds for a table and the table lacks, or zero. It also
// reports whether the table has ever taken live events. Any process can ask, without Run.
func (l *Live) Pending(ctx context.Context, table string) (oldest time.Time, collected bool, err error) {
	t, err := l.lake.Find(ctx, table)
	if err != nil {
		return oldest, false, err
	}
	partitions, err := l.source.Partitions(ctx)
	for _, partition := range partitions {
		done, err := l.Position(ctx, partition)
		if err != nil {
			return oldest, false, err
		}
		own := offsetOf(t, partition)
		received, err := l.firstFor(ctx, table, partition, max(done, own), own != "")
		if err != nil {
			return oldest, false, err
		}
		if collected = collected || own != ""; !received.IsZero() && (oldest.IsZero() || received.Before(oldest)) {
			oldest = received
		}
	}
	return oldest, collected, err
}

func (l *Live) firstFor(ctx context.Context, table, partition string, after stream.Position, collected bool) (received time.Time, err error) {
	last, err := l.source.Last(ctx, partition)
	if err != nil || last <= after {
		return received, err
	}
	reader, err := l.source.Read(ctx, partition, after)
	if err != nil {
		return received, err
	}
	defer reader.Close()
	for seen := 0; after < last; {
		records, err := reader.Poll(ctx)
		if loss, ok := errors.AsType[*stream.Loss](err); ok {
			after = max(after, loss.Last)
			continue
		} else if err != nil || len(records) == 0 {
			return received, err
		}
		for _, record := range records {
			if record.Position <= after {
				continue
			}
			after, seen = record.Position, seen+1
			if e, err := collect.Unwrap(record.Data); err == nil && (tableFor(e.Table) == table || collected && seen >= pendingRecords) {
				return e.Received, nil
			} else if seen > pendingRecords {
				return received, nil
			}
		}
	}
	return received, nil
}
