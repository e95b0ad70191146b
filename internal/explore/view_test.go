package explore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
)

func FuzzAnyValueSurvivesAnAddress(f *testing.F) {
	for _, text := range []string{"", "null", "a,b", ` "x" `, `\`, "a=b", "\x00\xff", "!=", "é\u00a0"} {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, exclude bool) {
		view := View{Table: "t", Filters: []Filter{{Column: "c", Exclude: exclude, Values: []Value{{Text: text}, {Null: true}, {Text: text}}}}}
		read, err := DecodeView(view.Query().Encode())
		require.NoError(t, err)
		require.Equal(t, view, read)
		if filter, err := ParseFilter(text); err == nil {
			again, err := ParseFilter(filter.String())
			require.NoError(t, err)
			require.Equal(t, filter.Values, again.Values)
		}
		if m, err := ParseMeasure(text); err == nil {
			again, err := ParseMeasure(m.String())
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
	})
}

// The clocks of Oslo went forward on March 30, 2025.
var now = time.Date(2025, 3, 31, 10, 20, 30, 0, time.UTC)

func plan(query string, last time.Time) (*Plan, error) {
	view, err := DecodeView(query)
	if err != nil {
		return nil, err
	}
	def := &schema.Table{Roles: schema.Roles{Time: "at"}, Columns: []schema.Column{{Name: "at", Type: schema.Timestamp}, {Name: "n", Type: schema.Long}, {Name: "city", Type: schema.Text}}}
	return (&Outline{Table: "t", Def: def, Extent: Extent{First: last.AddDate(0, 0, -40), Last: last}}).Plan(view, now)
}

func TestRangesAndThePeriodBefore(t *testing.T) {
	for query, want := range map[string][4]string{
		"range=24h":                    {"Mar 30 11:00:00", "Mar 31 11:00:00", "Mar 29 11:00:00", "Mar 30 10:20:31"},
		"range=24h&zone=Asia/Kolkata":  {"Mar 30 16:00:00", "Mar 31 16:00:00", "Mar 29 16:00:00", "Mar 30 15:50:31"},
		"range=today":                  {"Mar 31 00:00:00", "Apr  1 00:00:00", "Mar 30 00:00:00", "Mar 30 10:20:31"},
		"range=7d&zone=Europe/Oslo":    {"Mar 25 00:00:00", "Apr  1 00:00:00", "Mar 18 00:00:00", "Mar 24 12:20:31"},
		"range=2025-03-10..2025-03-11": {"Mar 10 00:00:00", "Mar 12 00:00:00", "Mar  8 00:00:00", "Mar 10 00:00:00"},
	} {
		p, err := plan(query, now)
		require.NoError(t, err)
		assert.Equal(t, want, [4]string{p.From.Format(time.Stamp), p.To.Format(time.Stamp), p.Before().From.Format(time.Stamp), p.Before().To.Format(time.Stamp)}, query)
	}
	p, err := plan("range=7d", now.AddDate(0, 0, -20))
	require.NoError(t, err)
	assert.True(t, p.Past)
	assert.Equal(t, "Mar 12 00:00:00", p.To.Format(time.Stamp))
}

func TestBadViewsNameTheCause(t *testing.T) {
	for query, want := range map[string]string{
		"measure=median(n)":            "no measure",
		"measure=sum(city)":            "needs numbers",
		"measure=users":                "no user column",
		"filter=city":                  "no filter",
		"filter=n%3Dseven":             `cannot be "seven"`,
		"by=cty":                       "city",
		"by=at":                        "cannot be a dimension",
		"range=soon":                   "no range",
		"range=2025-02-02..2025-02-01": "must end after",
		"range=6h&grain=day":           "whole days",
		"range=90d&grain=minute":       "coarser grain",
		"zone=Mars":                    "time zone",
		"top=-1":                       "values in a list",
	} {
		_, err := plan(query, now)
		assert.ErrorContains(t, err, want, query)
	}
}
