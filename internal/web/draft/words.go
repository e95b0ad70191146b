package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Choice is a value that a field may have, and what a page calls it.
type Choice struct{ Value, Label string }

// Choices are all that a field may have.
type Choices []Choice

// Label is empty for a value that is no choice.
func (c Choices) Label(value string) string {
	if i := slices.IndexFunc(c, func(choice Choice) bool { return choice.Value == value }); i >= 0 {
		return c[i].Label
	}
	return ""
}

const distinct = "distinct"

// The choices of Period, Unit, Compare and Aggregate.
var (
	Periods     = Choices{{"ever", "at any time"}, {"last", "in the last"}, {"between", "between"}}
	Units       = Choices{{"d", "days"}, {"h", "hours"}, {"m", "minutes"}, {"s", "seconds"}}
	Comparisons = Choices{{">", "is above"}, {">=", "is at least"}, {"<", "is below"}, {"<=", "is at most"}, {"=", "is"}, {"<>", "is not"}}
	Aggregates  = Choices{{"sum", "total"}, {"avg", "average"}, {"max", "highest"}, {"min", "lowest"}, {distinct, "number of different"}}
)

// Plain is a column's name without the part that says where in a message it was.
func Plain(column string) string {
	for _, prefix := range []string{"properties_", "context_"} {
		column = strings.TrimPrefix(column, prefix)
	}
	return strings.ReplaceAll(column, "_", " ")
}

// Words says who is in the block, as it would follow "users who". It is empty if nothing is finished.
func (b *Block) Words() string {
	switch {
	case b.Term() == nil:
		return ""
	case b.Kind == Saved:
		return "are in " + b.Name
	case b.Kind == Event && len(b.Events) == 0 && b.Period() == "ever" && len(b.Filters) == 1 && b.Has(Trait) && b.Filters[0].Finished():
		return "have " + Plain(b.Filters[0].Column) + " set to " + either(b.Filters[0].Values)
	case b.Kind != Group:
		return "did " + b.deed()
	}
	joint := " and "
	if b.Any {
		joint = " or "
	}
	words := cmp.Or(list(b.Include, joint), "did anything")
	if excluded := list(b.Exclude, " or "); excluded != "" {
		words += ", except those who " + excluded
	}
	return words
}

func list(blocks []*Block, joint string) string {
	var all []string
	for _, b := range blocks {
		if words := b.Words(); words != "" && b.Kind == Group {
			all = append(all, "("+words+")")
		} else if words != "" {
			all = append(all, words)
		}
	}
	return strings.Join(all, joint)
}

func (b *Block) deed() string {
	words := []string{cmp.Or(either(b.Events), "anything")}
	if b.Kind == Sequence {
		var steps []string
		for _, step := range b.Include {
			if step.leaf() != nil {
				steps = append(steps, step.deed())
			}
		}
		if words[0] = strings.Join(steps, ", then "); b.Within > 0 {
			words = append(words, "within "+counted(b.Within, Units.Label(b.Unit)))
		}
	}
	if b.Last > 0 {
		words = append(words, "in the last "+counted(b.Last, "days"))
	}
	if b.From != "" {
		words = append(words, "from "+b.From)
	}
	if b.To != "" {
		words = append(words, "up to "+b.To)
	}
	for _, f := range b.Filters {
		if f.Finished() {
			words = append(words, f.words())
		}
	}
	return strings.Join(words, " ")
}

func (f *Filter) words() string {
	switch compared := fmt.Sprint(Plain(f.Column), " ", Comparisons.Label(f.Compare), " ", f.Number); {
	case f.Test == App:
		return "in " + either(f.Values)
	case f.Test == Attr:
		return "where " + Plain(f.Column) + " is " + either(f.Values)
	case f.Test == Trait:
		return "and whose " + Plain(f.Column) + " is " + either(f.Values)
	case f.Test == Amount:
		return "where " + compared
	case f.Test == Total:
		return "and whose " + Aggregates.Label(f.Aggregate) + " " + compared
	case f.Test == Where:
		return "where " + f.SQL
	case f.Test == Having:
		return "and have " + f.SQL
	case f.Max == 0:
		return "at least " + counted(f.Min, "times")
	case f.Min == 0:
		return "at most " + counted(f.Max, "times")
	}
	return fmt.Sprintf("%d to %d times", f.Min, f.Max)
}

func counted(n int, plural string) string {
	if n == 1 {
		plural = strings.TrimSuffix(plural, "s")
	}
	return fmt.Sprint(n, " ", plural)
}

func either(values []Value) string {
	words := make([]string, len(values))
	for i, value := range values {
		if words[i] = "not set"; value != nil {
			words[i] = cmp.Or(*value, "empty")
		}
	}
	return strings.Join(words, " or ")
}
