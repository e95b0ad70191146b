package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// A REST server chooses a table's UUID, and may refuse a snapshot that is older than the table. These keep both.
const (
	uuidProperty = "tarn.uuid"
	timeKey      = "tarn.time"
)

// replay gives the catalog a table's whole history under this lake's root. The data files must be here already.
// It replaces only a table that is still at the location previous.
func (l *Lake) replay(ctx context.Context, r *relocation, snapshots []table.Snapshot, previous string) error {
	t := r.from
	base, err := emptyMetadata(l.tableLocation(t.Name))
	if err != nil {
		return err
	}
	updates, err := t.layoutUpdates()
	if err != nil {
		return err
	}
	if r.layout, err = table.UpdateTableMetadata(base, updates, ""); err != nil {
		return err
	}
	if !slices.EqualFunc(r.layout.Schemas(), t.metadata.Schemas(), func(a, b *iceberg.Schema) bool { return a.ID == b.ID }) ||
		!slices.EqualFunc(r.layout.SortOrders(), t.metadata.SortOrders(), func(a, b table.SortOrder) bool { return a.OrderID() == b.OrderID() }) {
		return fmt.Errorf("another engine has changed the schemas or sort orders of %s", t.Name)
	}
	if snapshots, err = r.snapshots(ctx, snapshots); err != nil {
		return err
	}
	for _, s := range snapshots {
		if l.catalog.WritesMetadata() && s.Summary != nil {
			s.Summary.Properties[timeKey], s.TimestampMs = fmt.Sprint(timeOf(&s).UnixMilli()), time.Now().UnixMilli()
		}
		updates = append(updates, table.NewAddSnapshotUpdate(&s), table.NewSetSnapshotRefUpdate(table.MainBranch, s.SnapshotID, table.BranchRef, 0, 0, 0))
	}
	if l.catalog.WritesMetadata() {
		updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{uuidProperty: t.UUID}))
		return l.catalog.Commit(ctx, t.Name, []table.Requirement{table.AssertCreate()}, updates)
	}
	metadata, err := table.UpdateTableMetadata(base, updates, "")
	if err != nil {
		return err
	}
	content, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	location := l.location(fileName(t.Name, metadataDir, fmt.Sprintf("%05d-%s.metadata.json", metadata.LastSequenceNumber(), uuid.New())))
	if err := (catalogIO{l}).WriteFile(location, content); err != nil {
		return err
	}
	return l.catalog.Register(ctx, t.Name, location, previous)
}

// emptyMetadata is what a table is before its first commit. It is from 1970, since the library refuses a snapshot that
// is older than its table.
func emptyMetadata(home string) (table.Metadata, error) {
	metadata, err := table.NewMetadata(iceberg.NewSchema(0), nil, table.UnsortedSortOrder, home, nil)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	const field = `"last-updated-ms":%d`
	return table.ParseMetadataString(strings.Replace(string(content), fmt.Sprintf(field, metadata.LastUpdatedMillis()), fmt.Sprintf(field, 1), 1))
}

// layoutUpdates take an empty table to this one, but for its snapshots. A spec or an order can only be added while
// the current schema has its columns.
func (t *Table) layoutUpdates() ([]table.Update, error) {
	old := t.metadata
	updates := []table.Update{table.NewAssignUUIDUpdate(old.TableUUID()), table.NewSetPropertiesUpdate(maps.Clone(t.Properties))}
	for _, s := range old.Schemas() {
		if s.NumFields() > 0 {
			updates = append(updates, table.NewAddSchemaUpdate(iceberg.NewSchema(s.ID, s.Fields()...)))
		}
	}
	ids, next := map[int]int{}, 1 // the spec without fields is 0
	for _, spec := range old.PartitionSpecs() {
		if spec.NumFields() > 0 {
			updates = append(updates, table.NewSetCurrentSchemaUpdate(schemaOf(old, &spec).ID), table.NewAddPartitionSpecUpdate(&spec, false))
			ids[spec.ID()], next = next, next+1
		}
	}
	for _, order := range old.SortOrders() {
		if order.IsUnsorted() {
			continue
		}
		i := slices.IndexFunc(old.Schemas(), func(s *iceberg.Schema) bool { return order.CheckCompatibility(s) == nil })
		if i < 0 {
			return nil, fmt.Errorf("no schema of %s has the columns of its sort order %d", t.Name, order.OrderID())
		}
		updates = append(updates, table.NewSetCurrentSchemaUpdate(old.Schemas()[i].ID), table.NewAddSortOrderUpdate(&order))
	}
	return append(updates, table.NewSetCurrentSchemaUpdate(old.CurrentSchema().ID),
		table.NewSetDefaultSpecUpdate(ids[old.DefaultPartitionSpec()]), table.NewSetDefaultSortOrderUpdate(old.DefaultSortOrder())), nil
}

func inOrder(snapshots []table.Snapshot) []table.Snapshot {
	return slices.SortedFunc(slices.Values(snapshots), func(a, b table.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
}

func timeOf(s *table.Snapshot) time.Time {
	if s.Summary != nil {
		if millis, err := strconv.ParseInt(s.Summary.Properties[timeKey], 10, 64); err == nil {
			return time.UnixMilli(millis).UTC()
		}
	}
	return time.UnixMilli(s.TimestampMs).UTC()
}
