package derive

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

var errFound = errors.New("found")

// Has reports whether the sketches have this value of the app or event column. It is quick when they do.
func (s *Sketches) Has(role schema.Column, value string) (bool, error) {
	wanted := labelOf(value)
	err := s.visitNames(role, []label{wanted}, func(names []label) error {
		if slices.Contains(names, wanted) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// Names lists the values of the app or event column that the sketches have, and the source files that may have others.
func (s *Sketches) Names(role schema.Column) (names []string, unread []*lake.File, err error) {
	seen, uncovered := map[string]bool{}, map[*lake.File]bool{}
	err = s.visitNames(role, nil, func(names []label) error {
		for _, name := range names {
			seen[name.text()] = true
		}
		return nil
	})
	for _, m := range s.months {
		for _, f := range m.uncovered {
			uncovered[f] = true
		}
	}
	for _, f := range s.Source.Files {
		// Rows without a user are in no sketch.
		if user := f.Stats(s.recipe.user.ID); uncovered[f] || user.Nulls > 0 || len(user.Low) == 0 {
			unread = append(unread, f)
		}
	}
	return slices.Collect(maps.Keys(seen)), unread, err
}

// visitNames gives the names in each row group of the monthly table that may have one of those wanted.
func (s *Sketches) visitNames(role schema.Column, wanted []label, visit func([]label) error) error {
	column := eventColumn
	if role == s.recipe.app {
		column = appColumn
	}
	var among filter
	among[column] = wanted
	batch := math.MaxInt
	if wanted != nil { // the first group mostly has it
		batch = max(1, s.reader.lake.SideBySide(1)/16)
	}
	for _, m := range slices.Backward(s.months) {
		files := m.kept.merged
		if files == nil {
			files = m.kept.files
		}
		if m.usable {
			files = slices.Concat(m.files[monthly], files)
		}
		for _, f := range files {
			err := s.reader.visitGroups(context.Background(), f, &among, batch, func(_ io.ReaderAt, groups []*groupIndex) (err error) {
				for i := 0; i < len(groups) && err == nil; i++ {
					err = visit(groups[i].labels[column].values[1:])
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
