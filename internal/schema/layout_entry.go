package schema

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// readJoined gives a list as one text, since YAML cuts an unquoted bucket(16, id) in two.
func (e *TableEntry) readJoined(key string, n *yaml.Node) (string, error) {
	var items []string
	e.Lines[Part{Key: key}] = n.Line
	err := listInto(&items)(n)
	return strings.Join(items, ","), err
}

func (e *TableEntry) readPartition(n *yaml.Node) error {
	text, err := e.readJoined("partition", n)
	if err == nil {
		e.Partition, err = ParsePartition(text)
	}
	return err
}

func (e *TableEntry) readSort(n *yaml.Node) error {
	text, err := e.readJoined("sort", n)
	e.Sort = SplitList(text)
	return err
}

func (e *TableEntry) readRetain(n *yaml.Node) error {
	e.Lines[Part{Key: "retain"}] = n.Line
	text, err := readText(n)
	if err != nil || text == NoColumn {
		return err
	}
	// 6m would be minutes, and was surely meant as months.
	length, err := ParseLength(text)
	if err != nil || !strings.HasSuffix(text, "d") && !strings.HasSuffix(text, "w") {
		return fmt.Errorf("%q is no time to retain rows for: give days or weeks, such as 730d or 8w, or none", text)
	}
	e.RetainDays = int(length / (24 * time.Hour))
	return nil
}

// DeclareLayout checks the declared layout and takes it up. What the declaration leaves out stays as an earlier one had
// it. open is as for CheckLayout.
func (t *Table) DeclareLayout(earlier *Declaration, open bool) (err error) {
	d := &t.Declared
	if d.RetainDays > 0 && t.Roles.Time == "" && (!open || d.Roles.Time == NoColumn) {
		return &Fault{Part: Part{Key: "retain"}, Err: errors.New("only a table with a time column has old days")}
	}
	if d.Partition, d.Sort, err = t.CheckLayout(d.Partition, d.Sort, open); err != nil {
		return err
	}
	if d.Partition == nil {
		d.Partition = earlier.Partition
	}
	if d.Sort == nil {
		d.Sort = earlier.Sort
	}
	t.Lay(d.Partition, d.Sort)
	return nil
}

// Retain is how long rows are kept, as a definition has it, or empty for ever.
func (d *Declaration) Retain() string {
	if d.RetainDays == 0 {
		return ""
	}
	return fmt.Sprint(d.RetainDays, "d")
}
