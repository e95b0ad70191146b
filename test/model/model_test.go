//go:build linux

package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A record is a row of the model, with every value as text. A null is missing.
type record map[string]string

func (r record) time() int64 {
	micros, _ := strconv.ParseInt(r["timestamp"], 10, 64)
	return micros
}

// A rule is an attribution of the model.
type rule struct {
	name, from, to string
	fromKey, toKey string
	hours          int64
	touch          string
	set            map[string]string // a column of to: one of from
}

// startingRules are in an order in which each comes after those that feed it.
func startingRules() []rule {
	return []rule{
		{"installed", "installs", "clicks", "who", "who", 24, "last", map[string]string{"installed_at": "timestamp"}},
		{"clicked", "clicks", "impressions", "ref", "id", 48, "last", map[string]string{"clicked_at": "timestamp", "click_id": "id", "installed_at": "installed_at"}},
		{"viewed", "installs", "impressions", "who", "who", 72, "first", map[string]string{"install_price": "price"}},
		{"direct", "installs", "impressions", "ref", "click_id", 96, "last", map[string]string{"install_id": "id"}},
		{"visited", "installs", "events", "who", "person_id", 48, "last", map[string]string{"install_id": "id"}},
	}
}

func (r rule) yaml() string {
	var set []string
	for _, column := range slices.Sorted(maps.Keys(r.set)) {
		set = append(set, column+": "+r.set[column])
	}
	return fmt.Sprintf("  %s: {from: %s, to: %s, match: {%s: %s}, window: %dh, touch: %s, set: {%s}}\n",
		r.name, r.from, r.to, r.fromKey, r.toKey, r.hours, r.touch, strings.Join(set, ", "))
}

// model is what a lake should hold, worked out from scratch for every question.
type model struct {
	tables map[string]map[string]record // by name and id, as the rows were sent
	rules  []rule
	// links are users by anonymous id, and forgotten has ids of both kinds.
	links     map[string]string
	forgotten map[string]bool
}

func (m *model) load(table string, rows []record, upsert bool) {
	for _, r := range rows {
		if m.erased(r) || m.tables[table][r["id"]] != nil && !upsert {
			continue
		}
		if m.tables[table][r["id"]] = r; r["type"] == "identify" {
			m.links[r["anonymous_id"]] = r["user_id"]
		}
	}
}

func (m *model) erased(r record) bool {
	return m.forgotten[r["who"]] || m.forgotten[r["user_id"]] || m.forgotten[r["anonymous_id"]]
}

func (m *model) forget(user string) {
	m.forgotten[user] = true
	for anonymous, linked := range m.links {
		m.forgotten[anonymous] = m.forgotten[anonymous] || linked == user
	}
	for _, rows := range m.tables {
		maps.DeleteFunc(rows, func(_ string, r record) bool { return m.erased(r) })
	}
}

// expected gives each table's rows in the order of their ids, and each rule's unmatched ones.
func (m *model) expected() map[string][]record {
	all := map[string][]record{}
	for name, rows := range m.tables {
		for _, id := range slices.Sorted(maps.Keys(rows)) {
			r := maps.Clone(rows[id])
			if name == "events" {
				r["person_id"] = cmp.Or(r["user_id"], m.links[r["anonymous_id"]], r["anonymous_id"])
			}
			all[name] = append(all[name], r)
		}
	}
	for _, r := range m.rules {
		setters := map[string]record{}
		for _, source := range all[r.from] {
			target := r.target(source, all[r.to])
			if target == nil {
				all[r.name+"_unmatched"] = append(all[r.name+"_unmatched"], record{"id": source["id"]})
			} else if setter := setters[target["id"]]; setter == nil || source.time() < setter.time() {
				setters[target["id"]] = source
			}
		}
		for _, target := range all[r.to] {
			for column, value := range r.set {
				if value := setters[target["id"]][value]; value != "" {
					target[column] = value
				}
			}
		}
	}
	return all
}

func (r rule) target(source record, candidates []record) (best record) {
	for _, c := range candidates {
		delay := source.time() - c.time()
		if c[r.toKey] == "" || c[r.toKey] != source[r.fromKey] || delay < 0 || delay > r.hours*time.Hour.Microseconds() {
			continue
		}
		if best == nil || r.touch == "last" && c.time() > best.time() || r.touch == "first" && c.time() < best.time() {
			best = c
		}
	}
	return best
}
