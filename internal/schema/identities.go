package schema

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// AllApps stands for every app in a group that shares identities.
const AllApps = "*"

// SharedIdentities are groups of apps, each sorted. A link made in one app holds in all of its group.
type SharedIdentities [][]string

// Scope names the group of an app by its first member. An app in no group is its own.
func (s SharedIdentities) Scope(app string) string {
	for _, group := range s {
		if group[0] == AllApps || slices.Contains(group, app) {
			return group[0]
		}
	}
	return app
}

// String is the same for equal groups, and empty for none.
func (s SharedIdentities) String() string {
	if len(s) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", [][]string(s))
}

// readSharedIdentities reads one list of apps, or a list of such lists.
func (e *TableEntry) readSharedIdentities(n *yaml.Node) error {
	lists := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode && (len(n.Content) == 0 || resolved(n.Content[0]).Kind == yaml.SequenceNode) {
		lists = n.Content
	}
	seen := map[string]bool{}
	for _, list := range lists {
		var group []string
		err := readList(resolved(list), func(app string, _ int) error {
			if seen[app] {
				return fmt.Errorf("the app %q is there twice", app)
			}
			group, seen[app] = append(group, app), true
			return nil
		})
		switch {
		case err != nil:
			return err
		case seen[AllApps] && len(seen) > 1:
			return errors.New(`"*" is every app, so it stands alone`)
		case len(group) < 2 && !seen[AllApps]:
			return at(list, errors.New(`it takes two apps to share identities: list them, as in [web, ios], or write "*" for all`))
		}
		slices.Sort(group)
		e.SharedIdentities = append(e.SharedIdentities, group)
	}
	slices.SortFunc(e.SharedIdentities, slices.Compare)
	return nil
}
