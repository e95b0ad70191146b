package web

import (
	"cmp"
	"slices"
	"strings"

	"tarn/internal/app"
	"tarn/internal/web/draft"
	"tarn/internal/web/format"
)

const (
	audiencesPath = "/audiences"
	builderPath   = "/audiences/edit"
)

func init() {
	addSection(section{Name: "Audiences", Path: audiencesPath, Icon: "audience", Order: 30})
	handle("GET /audiences", app.AnyReader, showAudiences)
	handle("GET /audiences/list", app.AnyReader, listAudiences)
	handle("GET /audiences/edit", app.AnyReader, showBuilder)
	handle("POST /audiences/edit", app.AnyReader, editAudience) // it only gives another link
	handle("GET /audiences/size", app.AnyReader, showSettledSize)
	handle("GET /audiences/insight", app.AnyReader, showInsight)
	handle("GET /audiences/values", app.AnyReader, suggestAudienceValues)
	handle("GET /audiences/members", app.AnyReader, exportMembers)
	handle("POST /audiences/save", app.Admin, saveAudience)
	handle("POST /audiences/delete", app.Admin, deleteAudience)
}

func showAudiences(v *visit) error {
	tables, err := v.Node.AudienceTables(v.Context(), v.Scope)
	if err != nil {
		return err
	}
	return v.page("audiences", "Audiences", tables)
}

type listedAudience struct {
	app.SavedAudience
	Words string
	Share float64 // of the largest
}

func listAudiences(v *visit) error {
	saved, err := v.Node.Workers.Audiences(v.Context(), v.Scope)
	if err != nil {
		return err
	}
	largest := int64(1)
	for _, a := range saved {
		if a.Size != nil {
			largest = max(largest, a.Size.Estimate)
		}
	}
	list := make([]listedAudience, len(saved))
	for i, a := range saved {
		list[i].SavedAudience = a
		if root, err := draft.Open(a.Definition); err == nil {
			list[i].Words = root.Words()
		}
		if a.Size != nil {
			list[i].Share = float64(a.Size.Estimate) / float64(largest)
		}
	}
	return v.fragment("audiences", "list", list)
}

func suggestAudienceValues(v *visit) error {
	const most = 30
	values, err := v.Node.FrequentValues(v.Context(), v.Scope, v.FormValue("table"), v.FormValue("column"), v.FormValue("q"), most)
	if err != nil {
		return err
	}
	suggestions := make([]suggestion, len(values))
	for i, value := range values {
		suggestions[i] = suggestion{Value: value.Value, Note: format.Compact(float64(value.Events))}
	}
	return v.suggest(suggestions)
}

func exportMembers(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	q := b.question(app.ListMembers)
	q.Guard = v.FormValue("raw") == ""
	reply, err := v.Node.Workers.Audience(v.Context(), v.Scope, q)
	if err != nil {
		return err
	}
	v.download(cmp.Or(b.Name, "audience")+"-members.csv", reply)
	return nil
}

func saveAudience(v *visit) error {
	b, err := openBuilder(v)
	if err != nil {
		return err
	}
	q := b.question(app.SaveAudience)
	q.Name, q.Options.MaxError = strings.ToLower(strings.Join(strings.Fields(v.PostFormValue("as")), "-")), anyError
	q.Replace = q.Name == b.Name || v.PostFormValue("replace") != ""
	saved, err := v.Node.SavedAudiencesIn(v.Context(), v.Scope)
	if err != nil {
		return err
	}
	if !q.Replace && slices.ContainsFunc(saved, named(q.Name)) {
		return invalid("There is an audience called %s. Choose another name, or tick the box to replace it.", q.Name)
	}
	if err := v.changeAudiences(q); err != nil {
		return err
	}
	return v.redirect(b.Link(builderPath, "name", q.Name, "d", ""), "Saved as "+q.Name+".")
}

func deleteAudience(v *visit) error {
	name := v.FormValue("name")
	if err := v.changeAudiences(app.AudienceQuestion{Action: app.DeleteAudience, Name: name}); err != nil {
		return err
	}
	return v.redirect(audiencesPath, "Deleted "+name+".")
}

func (v *visit) changeAudiences(q app.AudienceQuestion) error {
	reply, err := v.Node.Workers.Audience(v.Context(), v.Scope, q)
	if err != nil {
		return inPlainWords(err)
	}
	return reply.Close()
}
