package lake

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/schema"
)

const firstPartitionFieldID = 1000

func findSpec(known []iceberg.PartitionSpec, fields []specField) *iceberg.PartitionSpec {
	for i := range known {
		if slices.Equal(fieldsOfSpec(&known[i]), fields) {
			return &known[i]
		}
	}
	return nil
}

// newSpec gives a field the id that it has in another spec, as Iceberg demands, or else the next one.
func newSpec(known []iceberg.PartitionSpec, fields []specField) *iceberg.PartitionSpec {
	ids, next := map[specField]int{}, firstPartitionFieldID
	for _, spec := range known {
		for i, f := range fieldsOfSpec(&spec) {
			ids[f] = spec.Field(i).FieldID
			next = max(next, ids[f]+1)
		}
	}
	var list []iceberg.PartitionField
	for _, f := range fields {
		if ids[f] == 0 {
			ids[f], next = next, next+1
		}
		list = append(list, f.iceberg(ids[f]))
	}
	return new(iceberg.NewPartitionSpec(list...))
}

// stage applies a commit's updates, and those that add the specs of its files that the table lacks.
func stage(base table.Metadata, updates []table.Update, added []*File) (table.Metadata, []table.Update, error) {
	staged, err := table.UpdateTableMetadata(base, updates, "")
	for i, f := range added {
		if err != nil || i > 0 && slices.Equal(f.tuple.fields, added[i-1].tuple.fields) {
			continue
		}
		if known := staged.PartitionSpecs(); findSpec(known, f.tuple.fields) == nil {
			updates = append(updates, table.NewAddPartitionSpecUpdate(newSpec(known, f.tuple.fields), false))
			staged, err = table.UpdateTableMetadata(base, updates, "")
		}
	}
	return staged, updates, err
}

// schemaOf is the newest schema that has all columns of a spec.
func schemaOf(metadata table.Metadata, spec *iceberg.PartitionSpec) *iceberg.Schema {
	fields := fieldsOfSpec(spec)
	complete := func(s *iceberg.Schema) bool {
		return !slices.ContainsFunc(fields, func(f specField) bool { _, ok := s.FindFieldByID(f.source); return !ok })
	}
	current := metadata.CurrentSchema()
	if !complete(current) {
		for _, s := range slices.Backward(metadata.Schemas()) {
			if complete(s) {
				return s
			}
		}
	}
	return current
}

func orderIDs(def *schema.Table) (ids []int) {
	for _, name := range def.Sort {
		ids = append(ids, def.Columns[def.Index(name)].ID)
	}
	return ids
}

func idsOfOrder(order table.SortOrder) (ids []int) {
	for _, field := range order.Fields() {
		ids = append(ids, field.SourceIDs[0])
	}
	return ids
}

// findOrder is the id of the sort order by these field ids. One that the table never had counts as none.
func findOrder(metadata table.Metadata, ids []int) int {
	for _, order := range metadata.SortOrders() {
		if slices.Equal(idsOfOrder(order), ids) {
			return order.OrderID()
		}
	}
	return table.UnsortedSortOrderID
}

// settleGrain makes the table's partitions as long as its layout or any of its files needs them.
func (t *Table) settleGrain() {
	fields := t.Def.PartitionFields()
	if t.Def.Split != nil {
		t.Def.SetPartition(fields)
	}
	monthly := func(m *manifest) bool { return len(m.files) > 0 && m.files[0].tuple.grain() == schema.Monthly }
	if t.Def.Partition == schema.Daily && slices.ContainsFunc(t.manifests, monthly) {
		t.Def.Partition, t.Def.Split = schema.Monthly, fields
	}
}

// commonTuple is the tuple of a file with rows of these files, which are of one partition, and the columns of def.
func commonTuple(def *schema.Table, files []*File) tuple {
	t := files[0].tuple
	lost := func(f specField) bool {
		return !slices.ContainsFunc(def.Columns, func(c schema.Column) bool { return c.ID == f.source })
	}
	if slices.ContainsFunc(t.fields, lost) || slices.ContainsFunc(files, func(f *File) bool { return !f.tuple.equal(t) }) {
		return wholePartition(def, files[0].Partition)
	}
	return t
}

// misplaced gives a test of whether a committed file is split or sorted otherwise than new rows are.
func (t *Table) misplaced() func(*File) bool {
	fields, wanted := specFields(t.Def, t.Def.PartitionFields()), orderIDs(t.Def)
	serves := func(ids []int) bool { return slices.Equal(ids[:min(len(ids), len(wanted))], wanted) }
	sorted := map[int]bool{table.UnsortedSortOrderID: len(wanted) == 0}
	for _, order := range t.metadata.SortOrders() {
		sorted[order.OrderID()] = serves(idsOfOrder(order))
	}
	return func(f *File) bool {
		return !slices.Equal(f.tuple.fields, fields) || !sorted[*cmp.Or(f.entry.order, new(table.UnsortedSortOrderID))]
	}
}

// Misplaced lists the files that an earlier layout has left, which compaction rewrites. Companions have no layout to change.
func (t *Table) Misplaced() []*File {
	if _, companion := schema.Owner(t.Name); companion {
		return nil
	}
	misplaced := t.misplaced()
	return slices.DeleteFunc(slices.Clone(t.Files), func(f *File) bool { return !misplaced(f) })
}

// Tuple is equal for files whose rows have the same day, hour or month, values and buckets.
func (f *File) Tuple() string { return f.tuple.key() }

// keepEmptyBounds mends a manifest's bounds of partition values. The library writes an empty text as no bound, which
// tells other engines that all values are null, so they would skip its files.
func keepEmptyBounds(m iceberg.ManifestFile) iceberg.ManifestFile {
	fields, mended := m.Partitions(), false
	for _, f := range fields {
		for _, bound := range []*[]byte{f.LowerBound, f.UpperBound} {
			if bound != nil && *bound == nil {
				*bound, mended = []byte{}, true
			}
		}
	}
	if !mended {
		return m
	}
	return rebuilt(m).Partitions(fields).Build()
}

func rebuilt(m iceberg.ManifestFile) *iceberg.ManifestBuilder {
	return iceberg.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).Partitions(m.Partitions()).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows())
}
