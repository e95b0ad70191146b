package main

import (
	"bufio"
	"cmp"
	"fmt"
	"log"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/valyala/fastjson"

	"tarn/internal/sample"
)

const (
	accuracyRows = 2_000_000
	randomTrees  = 1000
	populations  = 10
)

// An action is what the oracle knows of an event besides its app and name.
type action struct {
	user, duration   int32
	day, country, os uint8
}

// An oracle draws audiences, and knows their users without Tarn: a bit for each.
type oracle struct {
	*rand.Rand
	actions         map[[2]string][]action // by app and event
	apps, events    []string               // the most frequent come first, mostly
	days, countries []string
	systems         []string
}

// code is the place of a value in a list, to which it adds those that are new.
func code(list *[]string, value []byte) uint8 {
	i := slices.IndexFunc(*list, func(known string) bool { return known == string(value) })
	if i < 0 {
		i, *list = len(*list), append(*list, string(value))
	}
	return uint8(i)
}

func newOracle(path string, seed uint64) (*oracle, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	o := &oracle{Rand: rand.New(rand.NewPCG(seed, 1)), actions: map[[2]string][]action{}}
	var parser fastjson.Parser
	users, lines := map[string]int32{}, bufio.NewScanner(in)
	for lines.Scan() {
		event, err := parser.ParseBytes(lines.Bytes())
		if err != nil {
			return nil, err
		}
		text := event.GetStringBytes
		user, known := users[string(text("user_id"))]
		if !known {
			user = int32(len(users))
			users[string(text("user_id"))] = user
		}
		app, name := code(&o.apps, text("app_id")), code(&o.events, text("event"))
		kind := [2]string{o.apps[app], o.events[name]}
		o.actions[kind] = append(o.actions[kind], action{
			user: user, duration: int32(event.GetInt("properties", "duration_ms")), day: code(&o.days, text("timestamp")[:10]),
			country: code(&o.countries, text("context", "country")), os: code(&o.systems, text("context", "os")),
		})
	}
	return o, lines.Err()
}

// skewed favours the first of n.
func (o *oracle) skewed(n int) int { return o.IntN(1 + o.IntN(n)) }

// criterion is mostly one that sketches answer, and otherwise has a condition, a count or a second attribute.
func (o *oracle) criterion() (tree, *big.Int) {
	event, apps := o.events[o.skewed(len(o.events))], o.apps
	c, attrs := tree{"event": event}, tree{}
	if o.IntN(3) == 0 {
		apps = apps[o.skewed(len(apps)):][:1]
		c["app"] = apps[0]
	}
	var tests []func(action) bool
	if o.IntN(2) == 0 {
		a, b := o.days[o.IntN(len(o.days))], o.days[o.IntN(len(o.days))]
		from, to := min(a, b), max(a, b)
		c["from"], c["to"], tests = from, to, append(tests, func(a action) bool { return from <= o.days[a.day] && o.days[a.day] <= to })
	}
	if country := o.skewed(len(o.countries)); o.IntN(5) == 0 {
		attrs["context_country"], tests = o.countries[country], append(tests, func(a action) bool { return int(a.country) == country })
	}
	if system := o.IntN(len(o.systems)); o.IntN(5) == 0 {
		attrs["context_os"], tests = o.systems[system], append(tests, func(a action) bool { return int(a.os) == system })
	}
	if least := o.Int32N(4000); o.IntN(12) == 0 {
		c["where"], tests = fmt.Sprint("properties_duration_ms > ", least), append(tests, func(a action) bool { return a.duration > least })
	}
	twice := o.IntN(12) == 0
	if twice {
		c["min_count"] = 2
	}
	if len(attrs) > 0 {
		c["attrs"] = attrs
	}
	once, again := new(big.Int), new(big.Int)
	for _, app := range apps {
		for _, a := range o.actions[[2]string{app, event}] {
			if slices.ContainsFunc(tests, func(passes func(action) bool) bool { return !passes(a) }) {
				continue
			}
			if once.Bit(int(a.user)) == 0 {
				once.SetBit(once, int(a.user), 1)
			} else if twice {
				again.SetBit(again, int(a.user), 1)
			}
		}
	}
	if twice {
		return c, again
	}
	return c, once
}

func (o *oracle) tree(depth int) (tree, *big.Int) {
	if depth == 0 {
		return o.criterion()
	}
	a, users := o.tree(o.IntN(depth))
	b, others := o.tree(o.IntN(depth))
	op := o.IntN(3)
	return tree{[]string{"union", "intersect", "except"}[op]: []tree{a, b}},
		[]func(x, y *big.Int) *big.Int{users.Or, users.And, users.AndNot}[op](users, others)
}

// A tally is how near some answers came.
type tally struct {
	inside int
	errors []float64
}

func (t *tally) add(size audienceSize, truth float64) {
	if size.Lower <= truth && truth <= size.Upper {
		t.inside++
	}
	t.errors = append(t.errors, math.Abs(size.Estimate-truth)/max(truth, 1))
}

func (t *tally) figures(name string) []figure {
	if len(t.errors) == 0 {
		return nil
	}
	inside, high := 100*float64(t.inside)/float64(len(t.errors)), 100*slices.Sorted(slices.Values(t.errors))[len(t.errors)*95/100]
	name = count(len(t.errors)) + " " + name
	return []figure{
		figure{name: name + ": true size inside the bounds", tarn: fmt.Sprintf("%.1f%%", inside)}.aiming(93, "at least %g%%", inside >= 93),
		figure{name: name + ": 95th percentile of the error", tarn: fmt.Sprintf("%.2f%%", high)}.aiming(5, "at most %g%%", high <= 5),
	}
}

// accuracy is the outcome of the trees so far.
type accuracy struct {
	all, estimates tally
	methods        map[string]int
}

// accuracySuite sizes random trees. Exact answers flatter the whole, so the estimates are also shown by themselves.
// Estimates over the same users sample the same ids and so err together, which is why the users change.
func accuracySuite(b *bench) ([]figure, error) {
	a := &accuracy{methods: map[string]int{}}
	for seed := range uint64(populations) {
		before := a.estimates
		if err := a.try(b, seed); err != nil {
			return nil, err
		}
		log.Printf("users %d: %d of %d estimates inside their bounds", seed, a.estimates.inside-before.inside, len(a.estimates.errors)-len(before.errors))
	}
	name := fmt.Sprintf("random trees (%d by sketch, %d by sample, %d by scan)", a.methods["sketch"], a.methods["sample"], a.methods["scan"])
	return append(a.all.figures(name), a.estimates.figures("of them that are estimates")...), nil
}

// try sizes a share of the trees over the users of one seed.
func (a *accuracy) try(b *bench, seed uint64) error {
	options := sample.Options{Rows: b.scaled(accuracyRows), Seed: seed}
	path, err := b.input("events", options)
	if err != nil {
		return err
	}
	o, err := newOracle(path, seed)
	if err != nil {
		return err
	}
	events, err := b.loadEvents(options)
	if err != nil {
		return err
	}
	if _, err := events.tarn(nil, "sketch", "backfill", events.name); err != nil {
		return err
	}
	return events.ask(func(server *asker) error {
		for range randomTrees / populations {
			definition, users := o.tree(1 + o.IntN(3))
			var truth float64
			for _, word := range users.Bits() {
				truth += float64(bits.OnesCount(uint(word)))
			}
			size, _, err := server.size(definition)
			if err != nil || size.Exact && size.Estimate != truth {
				return cmp.Or(err, fmt.Errorf("%v is exactly %g by Tarn, but has %g users", definition, size.Estimate, truth))
			}
			if a.all.add(size, truth); !size.Exact {
				a.estimates.add(size, truth)
			}
			a.methods[size.Method]++
		}
		return nil
	})
}
