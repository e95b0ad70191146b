package anomaly

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/explore"
)

// A cell is the rows of one advertiser in one country.
type cell struct {
	advertiser, country string
	amount
}

func usualCells() []cell {
	var cells []cell
	for _, advertiser := range []string{"12", "7", "31"} {
		for _, country := range []string{"DE", "US"} {
			cells = append(cells, cell{advertiser, country, amount{100, 100}})
		}
	}
	return cells
}

func changed(change func(*cell)) []cell {
	cells := usualCells()
	for i := range cells {
		change(&cells[i])
	}
	return cells
}

func texts(t *testing.T, f Finding, ratio bool, periods ...[]cell) (texts []string) {
	causes, err := rank(f, ratio, func(within []explore.Filter) (all []mix, _ error) {
		for _, cells := range periods {
			m := mix{members: map[member]amount{}}
			for _, c := range cells {
				own := []member{{"advertiser", explore.Value{Text: c.advertiser}}, {"country", explore.Value{Text: c.country}}}
				if slices.ContainsFunc(within, func(f explore.Filter) bool { return !slices.Contains(own, member{f.Column, f.Values[0]}) }) {
					continue
				}
				m.total = amount{m.total.sum + c.sum, m.total.weight + c.weight}
				for _, key := range own {
					m.members[key] = amount{m.members[key].sum + c.sum, m.members[key].weight + c.weight}
				}
			}
			all = append(all, m)
		}
		return all, nil
	})
	require.NoError(t, err)
	for _, c := range causes {
		texts = append(texts, c.Text)
	}
	return texts
}

func TestTheNarrowestSliceThatHoldsTheChangeRanksFirst(t *testing.T) {
	usual := usualCells()
	pair := changed(func(c *cell) {
		if c.amount = (amount{96, 96}); c.advertiser == "12" && c.country == "DE" {
			c.amount = amount{20, 20}
		}
	})
	require.Equal(t, []string{"advertiser 12 with country DE is 80% of the drop", "advertiser 12 is 84% of the drop", "country DE is 88% of the drop"},
		texts(t, Finding{Kind: Dip, Actual: 500, Expected: 600}, false, pair, usual, usual, usual))

	single := changed(func(c *cell) {
		if c.country == "US" {
			c.amount = amount{50, 50}
		}
	})
	require.Equal(t, []string{"country US is all of the drop"}, texts(t, Finding{Kind: Dip, Actual: 450, Expected: 600}, false, single, usual, usual, usual))
}

func TestAChangeOfAllRowsHasNoCause(t *testing.T) {
	usual := usualCells()
	require.Empty(t, texts(t, Finding{Kind: Dip, Actual: 300, Expected: 600}, false, changed(func(c *cell) { c.amount = amount{50, 50} }), usual, usual, usual))
	require.Empty(t, texts(t, Finding{Kind: Dip, Actual: 0, Expected: 600}, false, nil, usual, usual, usual))
}

func TestValuesThatComeAndGoAreFound(t *testing.T) {
	usual := usualCells()
	with := append(usualCells(), cell{"99", "DE", amount{300, 300}})
	require.Equal(t, "advertiser 99 is all of the rise", texts(t, Finding{Kind: Spike, Actual: 900, Expected: 600}, false, with, usual, usual, usual)[0])
	// It had not started a week before.
	require.Equal(t, "advertiser 99 is all of the drop", texts(t, Finding{Kind: Dip, Actual: 600, Expected: 900}, false, usual, with, with, usual)[0])
}

func TestARatioIsExplainedByItsOwnChangeAndNotByVolume(t *testing.T) {
	usual := usualCells()
	now := changed(func(c *cell) {
		switch c.advertiser {
		case "7":
			c.sum = 40
		case "31":
			c.amount = amount{10, 10}
		}
	})
	require.Equal(t, []string{"advertiser 7 is all of the drop"}, texts(t, Finding{Kind: Dip, Actual: 300.0 / 420, Expected: 1}, true, now, usual, usual, usual))
}
