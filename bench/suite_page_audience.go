package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/sample"
)

// An audienceEdit is a form as the Audiences page posts it. Its users are those of a condition on each user's events,
// for ClickHouse, in which $NAME stands for one of editParts. An edit that leaves the audience as it was has none.
type audienceEdit struct{ form, users string }

// audienceEdits build one audience. Blocks and filters are numbered as they are added, and a freed last number is used again.
var audienceEdits = []audienceEdit{
	{"2.add=search", "max($search)"},
	{"2.add=item_view", "max($browse)"},
	{"2.period=last", ""},
	{"2.last=14", "max($browse AND $lately)"},
	{"do=filter:2:attr", ""},
	{"3.column=context_country", ""},
	{"3.add=US", "max($browse AND $lately AND context_country = 'US')"},
	{"3.add=DE", "max($browse AND $lately AND $home)"},
	{"do=filter:2:attr", ""},
	{"4.column=context_os", ""},
	{"4.add=ios", "max($a)"}, // two attributes on one event need the sample
	{"do=include:1:event", ""},
	{"5.add=add_to_cart", "max($a) AND max($cart)"},
	{"do=filter:5:count", "max($a) AND countIf($cart) >= 2"},
	{"6.min=3", "max($a) AND countIf($cart) >= 3"},
	{"1.match=any", "max($a) OR countIf($cart) >= 3"},
	{"do=exclude:1:event", ""},
	{"7.add=purchase", "$included AND NOT max($buy)"},
	{"do=filter:7:amount", ""},
	{"8.column=properties_revenue&8.number=20", "$included AND NOT max($buy AND $dear)"},
	{"do=filter:7:total", ""},
	{"9.column=properties_revenue&9.number=150", "$included AND NOT $spender"},
	{"do=exclude:1:sequence", ""},
	{"11.add=signup", "$included AND NOT $spender AND NOT max(event = 'signup')"},
	{"12.add=refund", "$included AND NOT $spender AND NOT ifNull(minIfOrNull(timestamp, event = 'signup') < maxIfOrNull(timestamp, event = 'refund'), 0)"},
	{"10.within=7", "$included AND NOT $spender AND NOT $regret"},
	{"2.last=21", "(max($browse AND timestamp >= '2025-01-10' AND $home AND context_os = 'ios') OR countIf($cart) >= 3) AND NOT $spender AND NOT $regret"},
	{"do=remove:2", "countIf($cart) >= 3 AND NOT $spender AND NOT $regret"},
	{"do=flip:7", "(countIf($cart) >= 3 OR $spender) AND NOT $regret"},
	{"1.match=all", "countIf($cart) >= 3 AND $spender AND NOT $regret"},
}

// editParts come before those that they use.
var editParts = [][2]string{
	{"$included", "(max($a) OR countIf($cart) >= 3)"},
	{"$a", "($browse AND $lately AND $home AND context_os = 'ios')"},
	{"$spender", "(sumIf(assumeNotNull(properties_revenue), $buy AND $dear) > 150)"},
	{"$regret", "(windowFunnel(604800000, 'strict_increase')(toUInt64(toUnixTimestamp64Milli(timestamp)), event = 'signup', event = 'refund') = 2)"},
	{"$browse", "($search OR event = 'item_view')"},
	{"$search", "event = 'search'"},
	{"$cart", "event = 'add_to_cart'"},
	{"$buy", "event = 'purchase'"},
	{"$dear", "ifNull(properties_revenue, 0) > 20"},
	{"$lately", "timestamp >= '2025-01-17'"},
	{"$home", "context_country IN ('US', 'DE')"},
}

var namedEvent = regexp.MustCompile(`event = '\w+'`)

// query reads only the events that the condition names, which ClickHouse's order makes cheap.
func (e audienceEdit) query() string {
	users := e.users
	for _, part := range editParts {
		users = strings.ReplaceAll(users, part[0], part[1])
	}
	return fmt.Sprintf("SELECT count() FROM (SELECT 1 FROM events WHERE %s GROUP BY cityHash64(user_id) HAVING %s)",
		strings.Join(namedEvent.FindAllString(users, -1), " OR "), users)
}

// pageAudienceSuite times each edit from its request until the page with its new size has been read. Each run has a new
// server, so no cache has seen an edit, though as for a user the criteria that it leaves alone are remembered.
func pageAudienceSuite(b *bench) ([]figure, error) {
	d := b.largeEvents()
	lake, err := b.copyOfDataset(d, "lake-with-users", func(dir string) error {
		t := &table{bench: b, name: d.kind, lake: dir}
		if err := t.stream(d.kind, d.options, "--index", strings.Join(sample.EventAttributes, ",")); err != nil {
			return err
		}
		_, err := t.tarn(new(json.RawMessage), "sketch", "backfill", t.name) // the sample, which a server builds by itself
		return err
	})
	if err != nil {
		return nil, err
	}
	truths, peerTimes, err := b.clickHouseEdits(d)
	if err != nil {
		return nil, err
	}
	first, settled := slices.Repeat([]time.Duration{time.Hour}, len(truths)), slices.Repeat([]time.Duration{time.Hour}, len(truths))
	sampled := 0
	for range b.runs {
		edits, err := (&table{bench: b, name: d.kind, lake: lake}).editAudience()
		if err != nil {
			return nil, err
		}
		sampled = 0
		for i, e := range edits {
			if err := e.size.check(truths[i]); err != nil {
				return nil, fmt.Errorf("after %s: %w", e.form, err)
			}
			log.Printf("%s: %s, and within 5%% %s; ClickHouse %s", e.form, duration(e.first), duration(e.settled), duration(peerTimes[i]))
			if first[i], settled[i] = min(first[i], e.first), min(settled[i], e.settled); e.sampled {
				sampled++
			}
		}
	}
	name := fmt.Sprintf("An edit shows its size and every node's, %s events, %d edits of which %d use the sample", count(d.options.Rows), len(truths), sampled)
	within := func(f figure, elapsed time.Duration) figure {
		return f.aiming(100, "within %g ms", elapsed <= 100*time.Millisecond)
	}
	const peer = "ClickHouse, the total alone, warm"
	return []figure{
		within(faster(name+": median", middle(first), peer, middle(peerTimes), noGoal), middle(first)),
		within(faster("The same: worst", slices.Max(first), peer, slices.Max(peerTimes), noGoal), slices.Max(first)),
		{name: "Until every range is within 5%: worst", tarn: duration(slices.Max(settled))},
	}, nil
}

func (b *bench) clickHouseEdits(d dataset) (truths []float64, times []time.Duration, err error) {
	ch, err := b.clickHouseOf(d)
	if err != nil {
		return nil, nil, err
	}
	var queries []string
	for _, e := range audienceEdits {
		if e.users != "" {
			queries = append(queries, e.query(), e.query())
		}
	}
	results, err := ch(queries...)
	for pair := range slices.Chunk(results, 2) {
		truth, failure := pair[0].Rows.Number()
		truths, times, err = append(truths, truth), append(times, min(pair[0].Elapsed, pair[1].Elapsed)), errors.Join(err, failure)
	}
	return truths, times, err
}

type timedEdit struct {
	form           string
	first, settled time.Duration
	size           audienceSize
	sampled        bool
}

var (
	shownSize = regexp.MustCompile(`aud-number">([\d,]+)<(?s:.{0,200}?likely ([\d,]+) to ([\d,]+))?`)
	partLinks = regexp.MustCompile(`data-load="([^"]+)"`)
)

// editAudience sends the requests that a browser does, and gives those edits that change the audience.
func (t *table) editAudience() (edits []timedEdit, err error) {
	l, err := t.serve("--roles", "query")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.stop()) }()
	v, err := l.signIn()
	if err != nil {
		return nil, err
	}
	at := "/audiences/edit?table=events&as_of=2025-01-30"
	// Opening the page and its first field lists the events.
	for _, path := range []string{at, "/audiences/values?table=events&column=event"} {
		if _, err := v.get(path); err != nil {
			return nil, err
		}
	}
	for _, edit := range audienceEdits {
		e, start := timedEdit{form: edit.form}, time.Now()
		path, state, _ := strings.Cut(at, "?")
		if at, err = v.post(path, state+"&"+edit.form); err != nil {
			return nil, err
		}
		page, err := v.get(at)
		if err != nil {
			return nil, err
		}
		e.first = time.Since(start)
		e.settled = e.first
		late := !shownSize.MatchString(page)
		for _, link := range partLinks.FindAllStringSubmatch(page, -1) {
			part, err := v.get(html.UnescapeString(link[1]))
			if err != nil {
				return nil, err
			} else if shownSize.MatchString(part) {
				page, e.settled = part, time.Since(start)
			}
		}
		if e.sampled = strings.Contains(page, "a sample of the users"); late {
			e.first = e.settled
		}
		if e.size, err = readSize(page); err != nil {
			return nil, fmt.Errorf("after %s: %w", edit.form, err)
		} else if edit.users != "" {
			edits = append(edits, e)
		}
	}
	return edits, nil
}

func readSize(page string) (audienceSize, error) {
	m := shownSize.FindStringSubmatch(page)
	if m == nil {
		return audienceSize{}, errors.New("the page has no size")
	}
	var n [3]float64
	for i := range n {
		n[i], _ = strconv.ParseFloat(strings.ReplaceAll(cmp.Or(m[i+1], m[1]), ",", ""), 64) // the pattern has only digits
	}
	return audienceSize{Estimate: n[0], Lower: n[1], Upper: n[2]}, nil
}

// A visitor asks for pages as their script does.
type visitor struct {
	site   string
	client http.Client
}

func (l *liveLake) signIn() (*visitor, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	v := &visitor{site: l.URL, client: http.Client{Jar: jar}}
	_, err = v.post("/sign-in", "key="+url.QueryEscape(l.read.Key))
	return v, err
}

func (v *visitor) get(path string) (string, error) { return v.send(http.MethodGet, path, "") }

// post gives the address that the answer leads to.
func (v *visitor) post(path, form string) (string, error) {
	var next struct{ Location string }
	answer, err := v.send(http.MethodPost, path, form)
	if err == nil {
		err = json.Unmarshal([]byte(answer), &next)
	}
	return next.Location, err
}

func (v *visitor) send(method, path, form string) (string, error) {
	request, err := http.NewRequest(method, v.site+path, strings.NewReader(form))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Tarn-Wants": {"page"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := v.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: status %d: %.300s", path, response.StatusCode, answer)
	}
	return string(answer), err
}
