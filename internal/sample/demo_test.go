package sample

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

func shopLines(t *testing.T, span Span) []string {
	var out strings.Builder
	require.NoError(t, Shop([]io.Writer{&out, &out, &out}, span))
	return slices.Sorted(strings.Lines(out.String()))
}

func exchangeLines(t *testing.T, e Exchange, span Span) []string {
	var out strings.Builder
	require.NoError(t, e.Write(&out, span))
	return slices.Sorted(strings.Lines(out.String()))
}

func TestLiveTrafficContinuesTheHistory(t *testing.T) {
	whole := Span{monday, monday.Add(2 * time.Hour)}
	for _, generate := range []func(Span) []string{
		func(s Span) []string { return shopLines(t, s) },
		func(s Span) []string { return exchangeLines(t, Exchange{Dip: Span{monday, monday.Add(time.Hour)}}, s) },
	} {
		var pieces []string
		for from := whole.From; from.Before(whole.To); from = from.Add(7200 * time.Millisecond) {
			pieces = append(pieces, generate(Span{from, from.Add(7200 * time.Millisecond)})...)
		}
		require.Greater(t, len(pieces), 300)
		require.Equal(t, generate(whole), slices.Sorted(slices.Values(pieces)))
	}
}

func TestOneAdvertiserInOneCountryIsTheDip(t *testing.T) {
	span := Span{monday.Add(9 * time.Hour), monday.Add(15 * time.Hour)}
	usual, dipped := exchangeLines(t, Exchange{}, span), exchangeLines(t, Exchange{Dip: span}, span)
	require.InDelta(t, 0.3, 1-float64(len(dipped))/float64(len(usual)), 0.03)
	cause := func(line string) bool {
		return strings.Contains(line, `"advertiser":"`+DipAdvertiser+`","country":"`+DipCountry+`"`)
	}
	require.Equal(t, slices.DeleteFunc(usual, cause), slices.DeleteFunc(dipped, cause))
}

func TestShoppersFallOffTheFunnelAndDriftAway(t *testing.T) {
	type message struct {
		Event, UserID string
		Timestamp     time.Time
	}
	const week = 7 * day
	events, cohort, active := map[string]int{}, map[string]bool{}, [4]map[string]bool{{}, {}, {}, {}}
	all := shopLines(t, Span{monday, monday.Add(4 * week)})
	for _, line := range all {
		var m message
		require.NoError(t, json.Unmarshal([]byte(line), &m))
		n := m.Timestamp.Sub(monday) / week
		if events[m.Event]++; m.Event == "first_visit" && n == 0 {
			cohort[m.UserID] = true
		}
		active[n][m.UserID] = true
	}
	for i, step := range []string{"add_to_cart", "checkout", "purchase"} {
		require.Less(t, events[step], events[[]string{"view_product", "add_to_cart", "checkout"}[i]]*4/5)
	}
	before := len(cohort)
	for _, users := range active[1:] {
		stayed := 0
		for user := range cohort {
			if users[user] {
				stayed++
			}
		}
		require.Less(t, stayed, before)
		before = stayed
	}
	require.Greater(t, before, len(cohort)/20)
}
