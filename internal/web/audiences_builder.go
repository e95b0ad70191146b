package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/schema"
	"tarn/internal/state"
	"tarn/internal/web/draft"
)

// builder is the page on which an audience is built. All that it shows follows from its URL.
type builder struct {
	Table string
	Def   *schema.Table
	// Name is that of the saved audience that was opened, and Changed says that Root is no longer the same.
	Name    string
	Changed bool
	Root    *draft.Block
	// Saved are the table's saved audiences.
	Saved []state.Audience
	sizing

	params  url.Values
	circled []*draft.Block
}

// builderParams are the table, the saved audience, the draft, and then how it is looked at.
var builderParams = []string{"table", "name", "d", "tab", "by", "every", "as_of", "exact"}

func named(name string) func(state.Audience) bool {
	return func(a state.Audience) bool { return a.Name == name }
}

func openBuilder(v *visit) (b *builder, err error) {
	b = &builder{params: url.Values{}}
	for _, name := range builderParams {
		b.params.Set(name, v.FormValue(name))
	}
	b.Name = b.params.Get("name")
	definition := v.FormValue("definition")
	if text := b.params.Get("d"); text != "" && definition == "" {
		b.Root, err = draft.Decode(text)
	} else if definition != "" {
		if b.Root, err = draft.Open(definition); err == nil {
			b.keep()
		}
	} else if b.Name == "" {
		b.Root = draft.New()
	}
	if err != nil {
		return nil, invalid("%v", err)
	}
	if err := b.findSaved(v); err != nil {
		return nil, err
	}
	if b.Table = b.params.Get("table"); b.Table == "" {
		return nil, invalid("This link names no table. Start from the list of audiences.")
	}
	b.Def, err = v.Node.DefinitionIn(v.Context(), v.Scope, b.Table)
	return b, err
}

// findSaved lists the saved audiences, if the page needs them, and takes from the opened one what the URL leaves out.
func (b *builder) findSaved(v *visit) (err error) {
	if b.Name == "" && !slices.ContainsFunc(slices.Collect(b.Root.All()), func(block *draft.Block) bool { return block.Kind == draft.Saved }) {
		return nil
	}
	if b.Saved, err = v.Node.SavedAudiencesIn(v.Context(), v.Scope); err != nil {
		return err
	}
	if i := slices.IndexFunc(b.Saved, named(b.Name)); i >= 0 {
		stored, err := draft.Open(b.Saved[i].Definition)
		if err != nil {
			return invalid("%v", err)
		}
		b.Root = cmp.Or(b.Root, stored)
		b.Changed = b.YAML() != stored.Definition().YAML()
		b.params.Set("table", cmp.Or(b.params.Get("table"), b.Saved[i].Table))
	} else if b.Root == nil {
		return &app.Refusal{Cause: app.Unknown, Message: fmt.Sprintf("There is no saved audience called %s. It may have been deleted.", b.Name)}
	} else {
		b.Name = ""
		b.params.Del("name")
	}
	b.Saved = slices.DeleteFunc(b.Saved, func(a state.Audience) bool { return a.Table != b.params.Get("table") || a.Name == b.Name })
	return nil
}

// keep puts the draft into the links.
func (b *builder) keep() { b.params.Set("d", b.Root.Encode()) }

// Param is one of builderParams.
func (b *builder) Param(name string) string { return b.params.Get(name) }

// Link leads to a route with this view's parameters, and those that the pairs of names and values change.
func (b *builder) Link(path string, changes ...any) string {
	return withQuery(path, b.Params(), changes)
}

// Params are those that are set.
func (b *builder) Params() url.Values {
	params := maps.Clone(b.params)
	maps.DeleteFunc(params, func(_ string, values []string) bool { return values[0] == "" })
	return params
}

// YAML is the definition.
func (b *builder) YAML() string { return b.Root.Definition().YAML() }

func (b *builder) question(action app.AudienceAction) app.AudienceQuestion {
	return app.AudienceQuestion{Action: action, Table: b.Table, Definition: []byte(b.YAML()), Options: b.options()}
}

func (b *builder) options() audience.Options {
	return audience.Options{AsOf: b.Param("as_of"), Exact: b.Param("exact") != ""}
}

func showBuilder(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	b.sizing = b.firstSize(v)
	return v.page("audiences_builder", cmp.Or(b.Name, "New audience"), b)
}

func editAudience(v *visit) error {
	b, err := openBuilder(v) // which parses the form
	if err != nil {
		return err
	}
	zone, err := schema.Zone(b.Def.Timezone)
	if err != nil {
		return err
	}
	if err := b.Root.Edit(v.PostForm, time.Now().In(zone)); err != nil {
		return invalid("%v", err)
	}
	b.keep()
	return v.redirect(b.Link(builderPath), "")
}

// place is where in the YAML an error is, which means nothing to someone who has clicked.
var place = regexp.MustCompile(`^in the audience, line \d+, column \d+: `)

func inPlainWords(err error) error {
	if r, ok := errors.AsType[*app.Refusal](err); ok {
		return &app.Refusal{Cause: r.Cause, Message: place.ReplaceAllString(r.Message, "")}
	}
	return err
}

// Columns are what a filter can choose from. They include the current one, even if the table lacks it.
func (b *builder) Columns(test draft.Test, current string) (choices draft.Choices) {
	roles, plain := b.Def.Roles, map[string]int{}
	for _, c := range b.Def.Columns {
		plain[draft.Plain(c.Name)]++
	}
	for _, c := range b.Def.Columns {
		trait, isTrait := strings.CutPrefix(c.Name, "traits_")
		switch numeric := c.Type == schema.Long || c.Type == schema.Double; {
		case test == draft.Trait && isTrait:
			choices = append(choices, draft.Choice{Value: trait, Label: draft.Plain(trait)})
		case test == draft.Trait, test == draft.Amount && !numeric, c.Type == schema.Binary:
		case strings.HasPrefix(c.Name, "_"), c.Name == roles.Time, c.Name == roles.User:
		case plain[draft.Plain(c.Name)] > 1:
			choices = append(choices, draft.Choice{Value: c.Name, Label: c.Name})
		default:
			choices = append(choices, draft.Choice{Value: c.Name, Label: draft.Plain(c.Name)})
		}
	}
	if current != "" && choices.Label(current) == "" {
		choices = append(choices, draft.Choice{Value: current, Label: current})
	}
	slices.SortFunc(choices, func(x, y draft.Choice) int { return cmp.Compare(x.Label, y.Label) })
	return choices
}

// Choices are those of a field of a draft, by its name.
func (*builder) Choices(field string) draft.Choices {
	return map[string]draft.Choices{"period": draft.Periods, "unit": draft.Units, "compare": draft.Comparisons, "aggregate": draft.Aggregates}[field]
}

// Letter is the block's name in the overlap picture, if it is in it.
func (b *builder) Letter(block *draft.Block) string {
	if b.circled == nil {
		b.circled = b.Root.Overlap().Parts
	}
	if i := slices.Index(b.circled, block); i >= 0 {
		return letter(i)
	}
	return ""
}

func letter(i int) string { return string(rune('A' + i)) }
