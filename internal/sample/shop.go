package sample

import (
	"io"
	"math"
	"strconv"
	"time"
)

// The factors are how long people stay, but for categories, where they are the usual price.
var (
	shopApps   = []option{{"shop_ios", 41, 1.3}, {"shop_android", 35, 1}, {"shop_web", 24, 0.6}}
	channels   = []option{{"organic", 36, 1.2}, {"paid_social", 25, 0.5}, {"paid_search", 18, 0.9}, {"referral", 12, 1.8}, {"email", 9, 1.4}}
	categories = []option{{"clothing", 31, 45}, {"shoes", 22, 85}, {"home", 17, 38}, {"outdoor", 13, 110}, {"beauty", 11, 22}, {"electronics", 6, 190}}
)

// ShopApps names the apps that Shop writes for.
func ShopApps() (names []string) {
	for _, app := range shopApps {
		names = append(names, app.name)
	}
	return names
}

const (
	returnsPerMinute = 1.25
	// longestVisit bounds the minutes from the start of a visit to its last event.
	longestVisit = 15
	trialMinutes = 7 * 24 * 60
)

// Shop writes a span of the demo's app events as JSON Lines of Segment messages, each to the writer of its app, in
// the order of ShopApps. People arrive, sign up, search, buy and come back less and less often: about 9,000 events a day.
func Shop(apps []io.Writer, span Span) error {
	s := shop{span: span, lines: map[*option][]byte{}}
	last := minuteOf(span.To)
	for minute := minuteOf(span.From) - longestVisit; minute <= last; minute++ {
		s.play(minute)
		for i := range shopApps {
			if lines := s.lines[&shopApps[i]]; len(lines) > flushBytes || minute == last {
				if _, err := apps[i].Write(lines); err != nil {
					return err
				}
				s.lines[&shopApps[i]] = lines[:0]
			}
		}
	}
	return nil
}

type shop struct {
	span  Span
	lines map[*option][]byte
}

// A shopper is known by the minute of their first visit.
type shopper struct {
	id                           uint64
	app, country, channel, taste *option
	stayDays                     float64
	member                       bool
}

// newcomer is the shopper who first came in a minute, if one did.
func newcomer(minute int64) (p shopper, came bool) {
	d := newDice(2, uint64(minute))
	if !d.chance(0.6 * season(minute, 0)) {
		return p, false
	}
	p = shopper{id: d.pcg.Uint64(), app: d.choose(shopApps), country: d.choose(markets), channel: d.choose(channels), taste: d.choose(categories)}
	p.stayDays = 9 * p.app.factor * p.channel.factor * math.Pow(d.exponential(1), 2.5)
	p.member = d.chance(0.25 + min(0.6, p.stayDays/20))
	return p, true
}

// regular picks a shopper who has come before and has not yet left, more likely a recent one.
func regular(d *dice, minute int64) shopper {
	for {
		days := 6*math.Pow(50, d.float()) - 5.9
		if p, came := newcomer(minute - int64(days*24*60)); came && days < p.stayDays {
			return p
		}
	}
}

func (s *shop) play(minute int64) {
	d := newDice(3, uint64(minute))
	if p, came := newcomer(minute); came {
		v := s.visit(&d, minute, p)
		v.track("first_visit", "")
		if p.member {
			v.track("signup", "")
			v.identify(`"plan":"free","newsletter":` + strconv.FormatBool(v.chance(0.4)))
		}
		v.browse(0.7)
	}
	if p, came := newcomer(minute - trialMinutes); came && p.member && p.stayDays > 7 && d.chance(0.4) {
		v, plan := s.visit(&d, minute, p), d.pick([]string{"plus", "premium"})
		v.track("subscribe", `"plan":"`+plan+`"`)
		v.identify(`"plan":"` + plan + `"`)
	}
	for range d.poisson(returnsPerMinute * season(minute, 0)) {
		v := s.visit(&d, minute, regular(&d, minute))
		if v.chance(0.12) {
			v.app = v.choose(shopApps)
		}
		v.track("app_open", `"from_push":`+strconv.FormatBool(v.chance(0.18)))
		v.browse(1.1)
	}
}

type visit struct {
	*shop
	dice
	shopper
	now time.Time
}

func (s *shop) visit(d *dice, minute int64, p shopper) *visit {
	return &visit{shop: s, dice: newDice(d.pcg.Uint64(), 0), shopper: p, now: d.moment(minute)}
}

// browse goes down the funnel. Eagerness, around 1, is how likely that is to reach the cart.
func (v *visit) browse(eagerness float64) {
	category := v.taste
	if v.chance(0.45) {
		category = v.choose(categories)
	}
	about := `"category":"` + category.name + `"`
	if v.chance(0.45) {
		v.track("search", about)
	}
	if !v.chance(0.72) {
		return
	}
	var price []byte
	for range 1 + v.skewed(4) {
		price = appendCents(nil, math.Floor(category.factor*(0.4+v.exponential(0.6)))+0.99)
		v.track("view_product", about+`,"price":`+string(price))
	}
	if v.chance(0.06) {
		v.track("share", about)
	}
	for _, step := range [...]struct {
		event, amount string
		chance        float64
	}{{"add_to_cart", "price", 0.38 * eagerness}, {"checkout", "price", 0.62}, {"purchase", "revenue", 0.7}, {"cancel_order", "price", 0.05}} {
		if !v.chance(step.chance) {
			return
		}
		v.track(step.event, about+`,"`+step.amount+`":`+string(price))
	}
}

func (v *visit) track(event, properties string) {
	v.send(`"track","event":"` + event + `","properties":{` + properties)
}

func (v *visit) identify(traits string) { v.send(`"identify","traits":{` + traits) }

// send takes what follows the key "type", up to the end of an open object.
func (v *visit) send(fields string) {
	v.now = v.now.Add(time.Duration(2000+v.uniform(45_000)) * time.Millisecond)
	id := v.pcg.Uint64()
	if !v.span.has(v.now) {
		return
	}
	b := append(append(v.lines[v.app], `{"type":`...), fields...)
	b = strconv.AppendUint(append(b, `},"messageId":"m`...), id, 36)
	b = strconv.AppendUint(append(b, `","userId":"u_`...), v.id>>12, 36)
	b = appendTime(append(b, `","timestamp":"`...), v.now)
	b = append(append(b, `","context":{"country":"`...), v.country.name...)
	b = append(append(b, `","channel":"`...), v.channel.name...)
	v.lines[v.app] = append(b, "\"}}\n"...)
}
