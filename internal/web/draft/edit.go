package draft

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Edit applies a submitted form: first its fields, which are named ID.FIELD, and then its button, "do", which is
// VERB:ID:ARGUMENT. What names a block that is gone does nothing, so a second click is harmless.
func (b *Block) Edit(form url.Values, today time.Time) error {
	for block := range b.All() {
		block.read(inputs{form, block.ID}, today)
		for _, f := range block.Filters {
			f.read(inputs{form, f.ID})
		}
	}
	verb, rest, _ := strings.Cut(form.Get("do"), ":")
	target, argument, _ := strings.Cut(rest, ":")
	id, _ := strconv.Atoi(target)
	for _, block := range slices.Collect(b.All()) {
		block.obey(verb, id, argument)
	}
	if err := b.check(); err != nil {
		return err
	}
	numbered(b)
	return nil
}

// inputs are the fields of one block or filter. Those that the form lacks stay as they are.
type inputs struct {
	form url.Values
	id   int
}

func (in inputs) get(name string) (string, bool) {
	key := fmt.Sprint(in.id, ".", name)
	return in.form.Get(key), in.form.Has(key)
}

func (in inputs) text(name string, target *string) {
	if text, given := in.get(name); given {
		*target = strings.ReplaceAll(text, "\r\n", "\n")
	}
}

func (in inputs) count(name string, target *int) {
	if text, given := in.get(name); given {
		n, _ := strconv.Atoi(text) // what is no whole number is no limit, and the field shows that
		*target = max(n, 0)
	}
}

func (in inputs) addTo(values *[]Value) {
	if text, _ := in.get("add"); text != "" {
		*values = with(*values, &text)
	}
}

func with(values []Value, value Value) []Value {
	if slices.ContainsFunc(values, func(v Value) bool { return v == value || v != nil && value != nil && *v == *value }) {
		return values
	}
	return append(values, value)
}

const defaultDays = 30

// Period is the way in which the block's days are given: one of Periods.
func (b *Block) Period() string {
	switch {
	case b.Last > 0:
		return "last"
	case b.From != "" || b.To != "":
		return "between"
	}
	return "ever"
}

func (b *Block) read(in inputs, today time.Time) {
	if match, given := in.get("match"); given {
		b.Any = match == "any"
	}
	in.addTo(&b.Events)
	in.text("name", &b.Name)
	in.count("within", &b.Within)
	in.text("unit", &b.Unit)
	before := b.Period()
	in.count("last", &b.Last)
	in.text("from", &b.From)
	in.text("to", &b.To)
	if period, given := in.get("period"); given && period != before {
		days := cmp.Or(b.Last, defaultDays)
		b.Last, b.From, b.To = 0, "", ""
		switch period {
		case "last":
			b.Last = days
		case "between":
			b.From, b.To = today.AddDate(0, 0, 1-days).Format(time.DateOnly), today.Format(time.DateOnly)
		}
	}
}

func (f *Filter) read(in inputs) {
	in.addTo(&f.Values)
	if column, given := in.get("column"); given && column != f.Column {
		f.Column, f.Values = column, nil
	}
	in.text("aggregate", &f.Aggregate)
	in.text("compare", &f.Compare)
	in.text("number", &f.Number)
	in.text("sql", &f.SQL)
	in.count("min", &f.Min)
	in.count("max", &f.Max)
}

func blank(kind Kind) *Block {
	switch kind {
	case Group:
		return &Block{Kind: Group, Any: true, Include: []*Block{{Kind: Event}, {Kind: Event}}}
	case Sequence:
		return &Block{Kind: Sequence, Unit: "d", Include: []*Block{{Kind: Event}, {Kind: Event}}}
	}
	return &Block{Kind: kind}
}

func blankFilter(test Test) *Filter {
	switch test {
	case Count:
		return &Filter{Test: Count, Min: 2}
	case Amount:
		return &Filter{Test: Amount, Compare: ">"}
	case Total:
		return &Filter{Test: Total, Aggregate: "sum", Compare: ">"}
	}
	return &Filter{Test: test}
}

// obey does what a button asks, if that is about this block, one of its filters or one of its parts.
func (b *Block) obey(verb string, id int, argument string) {
	if b.ID == id {
		switch test := Test(argument); verb {
		case "include":
			b.Include = append(b.Include, blank(Kind(argument)))
		case "exclude":
			b.Exclude = append(b.Exclude, blank(Kind(argument)))
		case "filter":
			if test != App && test != Count || !b.Has(test) {
				b.Filters = append(b.Filters, blankFilter(test))
			}
		case "any":
			b.AnyEvent = true
		case "days":
			b.Last = defaultDays
		case "drop":
			b.Events = without(b.Events, argument)
		}
	}
	if i := slices.IndexFunc(b.Filters, func(f *Filter) bool { return f.ID == id }); i >= 0 {
		switch f := b.Filters[i]; verb {
		case "remove":
			b.Filters = slices.Delete(b.Filters, i, i+1)
		case "drop":
			f.Values = without(f.Values, argument)
		case "unset":
			f.Values = with(f.Values, nil)
		}
	}
	if !rearrange(&b.Include, &b.Exclude, verb, id) {
		rearrange(&b.Exclude, &b.Include, verb, id)
	}
}

func without(values []Value, index string) []Value {
	if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(values) {
		return slices.Delete(values, i, i+1)
	}
	return values
}

// rearrange reports whether the block is in the list.
func rearrange(list, other *[]*Block, verb string, id int) bool {
	i := slices.IndexFunc(*list, func(part *Block) bool { return part.ID == id })
	if i < 0 {
		return false
	}
	switch part := (*list)[i]; verb {
	case "remove":
		*list = slices.Delete(*list, i, i+1)
	case "flip":
		*list, *other = slices.Delete(*list, i, i+1), append(*other, part)
	case "copy":
		*list = slices.Insert(*list, i+1, part.copy())
	case "wrap":
		(*list)[i] = &Block{Kind: Group, Any: true, Include: []*Block{part, {Kind: Event}}}
	case "up":
		(*list)[i], (*list)[max(i-1, 0)] = (*list)[max(i-1, 0)], part
	}
	return true
}

// copy has no ids yet.
func (b *Block) copy() *Block {
	var twin Block
	text, _ := json.Marshal(b) // these types always encode, and decode again
	_ = json.Unmarshal(text, &twin)
	for block := range twin.All() {
		block.ID = 0
		for _, f := range block.Filters {
			f.ID = 0
		}
	}
	return &twin
}
