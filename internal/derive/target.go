package derive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	definitionProperty = "tarn.derived.definition"
	// coveragePrefix and a derived partition's number name a list of PARTITION:SEQUENCE:MARK, the mark in hexadecimal.
	coveragePrefix = "tarn.derived.coverage."
	variantPrefix  = "tarn.derived.variant."
)

// Target is a derived table as it should be.
type Target struct {
	Name string
	Def  *schema.Table
	// Definition is all that the rows depend on besides the source's rows. A table with another one covers nothing.
	Definition string
	// Variant is a part of the definition that partitions take up one by one. A partition of another variant still
	// covers its rows in that way, but can only be rebuilt.
	Variant string
	// Once says that a source row may not be added twice. That does a sketch no harm, but it does a sample.
	Once bool
	// Existing says that a commit may not make the table, so that one which was dropped meanwhile stays gone.
	Existing bool
}

// Update is new files for one partition of a derived table.
type Update struct {
	Partition int32
	Files     []*lake.File
	// Read are the source files whose live rows went into Files.
	Read []*lake.File
	// Rebuild replaces the partition, where otherwise Files are added to it.
	Rebuild bool
}

func (t Target) defines(table *lake.Table) bool {
	return table != nil && table.Properties[definitionProperty] == t.Definition
}

// Coverage is what one partition of a state of the derived table covers. The table may be nil.
func (t Target) Coverage(table *lake.Table, partition int32) Coverage {
	if !t.defines(table) {
		return nil
	}
	return parseCoverage(table.Properties[coverageProperty(partition)])
}

// variant is that of one partition of the derived table.
func variant(table *lake.Table, partition int32) string {
	return table.Properties[variantProperty(partition)]
}

// lacks is what a partition must read to be in step with the source, whose files for it are given.
func (t Target) lacks(table, source *lake.Table, partition int32, files []*lake.File) (unread []*lake.File, rebuild bool) {
	coverage := t.Coverage(table, partition)
	fresh, valid := coverage.checkAll(source, files)
	if !valid || len(coverage) > 0 && variant(table, partition) != t.Variant {
		return files, true
	}
	return fresh, false
}

// fits reports whether an update may be added to a partition that has this coverage.
func (t Target) fits(table *lake.Table, old Coverage, u Update) bool {
	covered := func(f *lake.File) bool { return lake.OriginOf(f).Last <= old[f.Partition].Sequence }
	return len(old) == 0 || variant(table, u.Partition) == t.Variant && (!t.Once || !slices.ContainsFunc(u.Read, covered))
}

// Commit applies updates that were made from this state of the source. It leaves out, and discards, those that add
// nothing or no longer fit the coverage, so the derived table may still lag.
func (t Target) Commit(ctx context.Context, l *lake.Lake, source *lake.Table, updates []Update) (*lake.Table, error) {
	var unused []*lake.File
	table, err := l.Commit(ctx, t.Name, func(current *lake.Table) (*lake.Change, error) {
		change, used := t.startChange(current), false
		unused = nil
		for _, u := range updates {
			var old Coverage
			if !u.Rebuild {
				old = t.Coverage(current, u.Partition)
			}
			extended, ok := old.Extend(source, u.Read)
			if !ok || t.Existing && current == nil || !t.fits(current, old, u) || !u.Rebuild && maps.Equal(old, extended) {
				unused = append(unused, u.Files...)
				continue
			}
			if u.Rebuild && t.defines(current) {
				change.Remove = append(change.Remove, current.Partitions(u.Partition, u.Partition)...)
			}
			change.Add, used = append(change.Add, u.Files...), true
			change.Properties[coverageProperty(u.Partition)] = extended.String()
			change.Properties[variantProperty(u.Partition)] = t.Variant
		}
		if !used {
			return nil, nil
		}
		return change, nil
	})
	if err == nil {
		l.Discard(unused...)
	}
	return table, err
}

// startChange makes the table, or empties one of another definition.
func (t Target) startChange(current *lake.Table) *lake.Change {
	change := &lake.Change{Action: "derive", Properties: map[string]string{definitionProperty: t.Definition}}
	if current == nil || !slices.Equal(current.Def.Columns, t.Def.Columns) || current.Def.Partition != t.Def.Partition {
		change.Def = t.Def
	}
	if current != nil && !t.defines(current) {
		change.Remove = slices.Clone(current.Files)
		for _, partition := range coveredPartitions(current) {
			change.Properties[coverageProperty(partition)] = ""
		}
	}
	return change
}

func coverageProperty(partition int32) string { return coveragePrefix + strconv.Itoa(int(partition)) }
func variantProperty(partition int32) string  { return variantPrefix + strconv.Itoa(int(partition)) }

// isLive reports whether a table, which may be nil, has a file.
func isLive(table *lake.Table, f *lake.File) bool {
	return table != nil && slices.ContainsFunc(table.Partitions(f.Partition, f.Partition), func(live *lake.File) bool { return live.Name == f.Name })
}

// coveredPartitions lists the partitions of a derived table, which may be nil, that claim to cover something.
func coveredPartitions(table *lake.Table) (partitions []int32) {
	if table == nil {
		return nil
	}
	for key := range table.Properties {
		if number, ok := strings.CutPrefix(key, coveragePrefix); ok {
			if partition, err := strconv.ParseInt(number, 10, 32); err == nil {
				partitions = append(partitions, int32(partition))
			}
		}
	}
	return partitions
}

// String is the coverage as its property holds it.
func (c Coverage) String() string {
	var entries []string
	for _, partition := range slices.Sorted(maps.Keys(c)) {
		entries = append(entries, fmt.Sprintf("%d:%d:%x", partition, c[partition].Sequence, c[partition].Mark))
	}
	return strings.Join(entries, ",")
}

// parseCoverage needs no errors: an entry that does not parse matches no source, so its partition is rebuilt.
func parseCoverage(property string) Coverage {
	c := Coverage{}
	for entry := range strings.FieldsFuncSeq(property, func(r rune) bool { return r == ',' }) {
		first, rest, _ := strings.Cut(entry, ":")
		second, third, _ := strings.Cut(rest, ":")
		partition, _ := strconv.ParseInt(first, 10, 32)
		sequence, _ := strconv.ParseInt(second, 10, 64)
		mark, err := strconv.ParseUint(third, 16, 64)
		if err != nil {
			mark = 1
		}
		c[int32(partition)] = Watermark{Sequence: sequence, Mark: mark}
	}
	return c
}
