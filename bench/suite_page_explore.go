package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"log"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"tarn/bench/peer"
	"tarn/internal/explore"
)

const (
	clickGoal = 300 * time.Millisecond
	// A journey starts without filters, and clicks a value in so many lists.
	journeyClicks = 3
	journeys      = 6
)

// A redraw is the Explore page after a click.
type redraw struct {
	view    explore.View
	page    string
	elapsed time.Duration
}

// pageExploreSuite times filter clicks from the request until the page with its series and all lists has been read.
// No two clicks lead to the same view. The advisor learns from the first clicks, and is then met with others.
func pageExploreSuite(b *bench) (figures []figure, err error) {
	d := b.largeAuctions()
	t, err := b.lakeOf(d)
	if err != nil {
		return nil, err
	}
	rounds, painted, err := t.clickAround()
	if err != nil {
		return nil, err
	}
	ch, err := b.clickHouseOf(d)
	if err != nil {
		return nil, err
	}
	for _, r := range rounds {
		found, err := redrawFigures(fmt.Sprintf("A filter click redraws, %s auctions, %s", count(d.options.Rows), r.name), r.redraws, ch)
		if err != nil {
			return nil, err
		}
		figures = append(figures, found...)
	}
	return append(figures, painted...), nil
}

type clickRound struct {
	name    string
	redraws []redraw
}

func (t *table) clickAround() (rounds []clickRound, painted []figure, err error) {
	l, err := t.serve("--roles", "query") // which builds no rollups by itself
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, l.stop()) }()
	v, err := l.signIn()
	if err != nil {
		return nil, nil, err
	}
	random, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	const week = "/explore?table=auctions&range=7d"
	for _, state := range []string{"no rollups", "the advisor's rollups"} {
		if rounds != nil {
			if _, err := (&asker{liveLake: l}).tune(); err != nil {
				return nil, nil, err
			}
		}
		for _, start := range [][2]string{{"a week", week}, {"a week and the one before", week + "&compare=1"}} {
			r := clickRound{name: start[0] + ", " + state}
			log.Print(r.name)
			if r.redraws, err = v.wander(start[1], random, seen); err != nil {
				return nil, nil, err
			}
			rounds = append(rounds, r)
		}
		inBrowser, err := l.clickInChromium(week, state)
		if painted = append(painted, inBrowser...); err != nil {
			return nil, nil, err
		}
	}
	return rounds, painted, nil
}

var (
	listedValue  = regexp.MustCompile(`class="bar-row[^"]*" id="([^"]+)" href="([^"]+)".*?class="value" title="([\d,]+)"`)
	shownQueries = regexp.MustCompile(`\d+ queries in [^<]*`)
	shownCount   = regexp.MustCompile(`(?s)id="panel-count".*?class="value" title="([\d,]+)"`)
)

// wander follows the links of random values, each in another list.
func (v *visitor) wander(start string, random *rand.Rand, seen map[string]bool) (redraws []redraw, err error) {
	first, err := v.get(start)
	for range journeys {
		page, filters := first, 0
		for tries := 0; filters < journeyClicks && tries < 1000 && err == nil; tries++ {
			values := listedValue.FindAllStringSubmatch(page, -1)
			if values == nil {
				return nil, errors.New("the page lists no values")
			}
			link := html.UnescapeString(values[random.IntN(len(values))][2])
			var r redraw
			if r.view, err = explore.DecodeView(strings.TrimPrefix(link, "/explore?")); err != nil || len(r.view.Filters) <= filters {
				continue
			}
			identity := fmt.Sprint(r.view.Compare, slices.Sorted(slices.Values(r.view.Query()["filter"])))
			if seen[identity] {
				continue
			}
			began := time.Now()
			page, err = v.get(link)
			r.page, r.elapsed = page, time.Since(began)
			log.Printf("  %v: %s (%s)", r.view.Filters, duration(r.elapsed), shownQueries.FindString(page))
			redraws, seen[identity], filters = append(redraws, r), true, filters+1
		}
	}
	return redraws, err
}

func redrawFigures(name string, redraws []redraw, ch engine) ([]figure, error) {
	var queries []string
	for _, r := range redraws {
		queries = append(queries, r.queries()...)
	}
	results, err := ch(append(slices.Clone(redraws[0].queries()), queries...)...) // the first warm it
	if err != nil {
		return nil, err
	}
	results = results[len(results)-len(queries):]
	var ours, theirs []time.Duration
	for _, r := range redraws {
		own := results[:len(r.queries())]
		if results = results[len(own):]; len(own) < 2 {
			return nil, errors.New("the view has no lists")
		} else if err := r.check(own); err != nil {
			return nil, fmt.Errorf("%v: %w", r.view.Filters, err)
		}
		var sum time.Duration
		for _, result := range own {
			sum += result.Elapsed
		}
		ours, theirs = append(ours, r.elapsed), append(theirs, sum)
	}
	const peerName = "ClickHouse, a query for each part,"
	return []figure{
		withinClickGoal(faster(fmt.Sprintf("%s: median of %d", name, len(ours)), middle(ours), peerName, middle(theirs), noGoal), middle(ours)),
		withinClickGoal(faster("The same: worst", slices.Max(ours), peerName, slices.Max(theirs), noGoal), slices.Max(ours)),
	}, nil
}

func withinClickGoal(f figure, elapsed time.Duration) figure {
	return f.aiming(float64(clickGoal.Milliseconds()), "within %g ms", elapsed <= clickGoal)
}

// queries are ClickHouse's for the series and then for each list. The second column counts the rows of the last week.
func (r redraw) queries() []string {
	from := "2025-01-24"
	if r.view.Compare {
		from = "2025-01-17"
	}
	rows := func(view explore.View) string {
		conditions := []string{"timestamp >= " + quote(from)}
		for _, f := range view.Filters {
			conditions = append(conditions, f.Column+" = "+quote(f.Values[0].Text))
		}
		return "FROM auctions WHERE " + strings.Join(conditions, " AND ")
	}
	const counts = "countIf(timestamp >= '2025-01-24') AS n, count()"
	queries := []string{fmt.Sprintf("SELECT toStartOfHour(timestamp), %s, sum(clearing_price) %s GROUP BY 1", counts, rows(r.view))}
	for _, name := range r.view.Dimensions {
		queries = append(queries, fmt.Sprintf("SELECT %s, %s %s GROUP BY 1 ORDER BY n DESC, 1 LIMIT 7", name, counts, rows(r.view.Unfiltered(name))))
	}
	return queries
}

func (r redraw) check(results []peer.Result) error {
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // the patterns have only digits
		return n
	}
	shown := map[string]float64{}
	for _, m := range listedValue.FindAllStringSubmatch(r.page, -1) {
		shown[html.UnescapeString(m[1])] = number(m[3])
	}
	var total float64
	for _, row := range results[0].Rows {
		total += row[1].(float64)
	}
	if m := shownCount.FindStringSubmatch(r.page); m == nil || number(m[1]) != total {
		return fmt.Errorf("the page lacks ClickHouse's total of %g", total)
	}
	for i, name := range r.view.Dimensions {
		for _, row := range results[1+i].Rows {
			if id := fmt.Sprint(name, "=", row[0]); shown[id] != row[1].(float64) {
				return fmt.Errorf("the page has %g for %s, and ClickHouse %v", shown[id], id, row[1])
			}
		}
	}
	return nil
}

// clickToPaint clicks an element, and waits for the frame after the one that shows the new page.
const clickToPaint = `new Promise((resolve) => {
	const start = performance.now();
	document.addEventListener("tarn:swap", () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start))), {once: true});
	document.querySelector(%q).click();
})`

// clickInChromium gives no figure without the browser.
func (l *liveLake) clickInChromium(start, state string) ([]figure, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		log.Print("chromium is not on PATH, so no click is timed in a browser")
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WindowSize(1360, 900),
	}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync no-proxy-server disable-dev-shm-usage") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	defer stop()
	ctx, _ = chromedp.NewContext(ctx)
	evaluate := func(script string) (float64, error) {
		return chromedp.Run(ctx, chromedp.Evaluate[float64](script, chromedp.EvalAwaitPromise))
	}
	if err := chromedp.Do(ctx, chromedp.Navigate(l.URL+"/sign-in")); err != nil {
		return nil, err
	}
	if _, err := evaluate(fmt.Sprintf(`fetch("/sign-in", {method: "POST", redirect: "manual", body: new URLSearchParams(%q)}).then(() => 0)`, "key="+url.QueryEscape(l.read.Key))); err != nil {
		return nil, err
	}
	// Longer lists and another order of measures make other queries, so no earlier result is of use.
	if err := chromedp.Do(ctx, chromedp.Navigate(l.URL+start+"&top=8&sort=count&measure=sum(clearing_price)&measure=count")); err != nil {
		return nil, err
	}
	var times []time.Duration
	for i, list := range []int{1, 2, 3, 4, 5, 6, 3, 5, 1} {
		if i > 0 && i%journeyClicks == 0 {
			if _, err := evaluate(fmt.Sprintf(clickToPaint, "#clear-filters")); err != nil {
				return nil, err
			}
		}
		ms, err := evaluate(fmt.Sprintf(clickToPaint, fmt.Sprintf(".explore-list:nth-child(%d) .bar-row:nth-child(%d)", list, 1+i/6)))
		if err != nil {
			return nil, err
		}
		times = append(times, time.Duration(ms*float64(time.Millisecond)))
	}
	log.Print("from click to paint: ", times)
	name := fmt.Sprintf("From click to paint in Chromium, on the same cores, a week, %s: median of %d", state, len(times))
	return []figure{withinClickGoal(figure{name: name, tarn: duration(middle(times))}, middle(times))}, nil
}
