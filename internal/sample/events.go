package sample

import (
	"io"
	"strconv"
	"strings"
)

// EventAttributes are the low-cardinality columns of Events, under the names
// that a load gives them.
var EventAttributes = []string{"context_country", "context_os", "context_app_version", "properties_plan", "properties_from_push"}

var (
	eventNames = strings.Fields("screen_view app_open button_click search item_view add_to_cart " +
		"share purchase login invite signup refund")
	plans    = []string{"free", "plus", "pro", "team"}
	versions = numbered("4.%d.0", 8)
)

// Events writes app events as JSON Lines of about 270 bytes:
//
//	{"id":"…","timestamp":"…","user_id":"…","app_id":"com.demo.app1","event":"purchase",
//	 "context":{"country":"US","os":"ios","app_version":"4.2.0"},
//	 "properties":{"plan":"free","from_push":false,"duration_ms":812,"revenue":9.99}}
//
// Users, apps and events are skewed, and 1% of the rows arrive up to three
// days late. Only purchases and refunds have a revenue.
func Events(w io.Writer, o Options) error {
	o, err := o.withDefaults(10)
	if err != nil {
		return err
	}
	apps := numbered("com.demo.app%d", o.Apps)
	return o.write(w, func(b []byte, r *row) []byte { return appendEvent(b, r, apps) })
}

func appendEvent(b []byte, r *row, apps []string) []byte {
	user := r.user
	app := user.pick(apps)
	if r.dice.chance(0.2) { // people stray from their favourite app
		app = r.dice.pick(apps)
	}
	event := r.dice.pick(eventNames)

	b = r.dice.appendHex(append(b, `{"id":"`...), 8)
	b = appendTime(append(b, `","timestamp":"`...), r.time)
	b = user.appendHex(append(b, `","user_id":"u_`...), 8)
	b = append(append(b, `","app_id":"`...), app...)
	b = append(append(b, `","event":"`...), event...)
	b = append(append(b, `","context":{"country":"`...), user.pick(countries)...)
	b = append(append(b, `","os":"`...), systems[user.uniform(len(systems))]...)
	b = append(append(b, `","app_version":"`...), r.drifting(versions)...)
	b = append(append(b, `"},"properties":{"plan":"`...), user.pick(plans)...)
	b = strconv.AppendBool(append(b, `","from_push":`...), r.dice.chance(0.1))
	b = appendInt(append(b, `,"duration_ms":`...), int(r.dice.exponential(4000)))
	if event == "purchase" || event == "refund" {
		b = appendFloat(append(b, `,"revenue":`...), float64(r.dice.skewed(200))+0.99, 2)
	}
	return append(b, "}}"...)
}
