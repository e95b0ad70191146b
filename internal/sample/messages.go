package sample

import (
	"io"
	"strconv"
	"strings"
)

var (
	words = strings.Fields(`account basket camera checkout classic coffee cotton delivery denim garden jacket kitchen lamp leather
		linen market mobile offer outdoor premium running sale shoes spring steel summer table travel watch winter wireless wool`)
	devices = strings.Fields("iPhone15,2 iPhone14,5 SM-S918B SM-A546E Pixel-8 Pixel-7a M2101K6G CPH2451")
)

// Messages writes track calls as an app's SDK sends them, as JSON Lines of about 2.2 KB: a full context, and an
// order with its products. Ids, tokens and amounts are random, so they compress about as real traffic does.
func Messages(w io.Writer, o Options) error {
	o, err := o.withDefaults(1)
	if err != nil {
		return err
	}
	return o.write(w, appendMessage)
}

func appendMessage(b []byte, r *row) []byte {
	user, d := r.user, &r.dice
	b = d.appendUUID(append(b, `{"type":"track","messageId":"`...))
	b = append(append(b, `","event":"`...), d.pick(eventNames)...)
	b = user.appendHex(append(b, `","userId":"u_`...), 8)
	b = user.appendUUID(append(b, `","anonymousId":"`...))
	b = appendTime(append(b, `","timestamp":"`...), r.time)
	b = append(append(b, `","context":{"app":{"name":"Demo Shop","namespace":"com.demo.shop","version":"`...), r.drifting(versions)...)
	b = user.appendUUID(append(b, `"},"device":{"id":"`...))
	b = user.appendUUID(append(b, `","adTrackingEnabled":true,"advertisingId":"`...))
	b = append(append(b, `","model":"`...), user.pick(devices)...)
	b = append(append(b, `"},"os":{"name":"`...), user.pick(systems)...)
	b = appendInt(append(b, `","version":"`...), 12+user.uniform(7))
	b = append(append(b, `.1"},"library":{"name":"analytics-mobile","version":"1.16.3"},"locale":"en-`...), user.pick(countries)...)
	b = strconv.AppendBool(append(b, `","network":{"bluetooth":false,"cellular":true,"wifi":`...), d.chance(0.6))
	b = appendInt(append(b, `},"screen":{"density":3,"width":390,"height":`...), 700+user.uniform(300))
	b = d.appendWords(append(b, `},"campaign":{"source":"newsletter","medium":"email","name":"`...), 3, '_')
	b = d.appendWords(append(b, `"},"page":{"path":"/`...), 4, '/')
	b = d.appendWords(append(b, `","title":"`...), 7, ' ')
	b = d.appendUUID(append(b, `"}},"properties":{"order_id":"`...))
	b = d.appendUUID(append(b, `","session_id":"`...))
	b = append(append(b, `","plan":"`...), user.pick(plans)...)
	b = appendFloat(append(b, `","currency":"USD","revenue":`...), d.exponential(80), 2)
	b = appendInt(append(b, `,"duration_ms":`...), int(d.exponential(4000)))
	b = append(b, `,"products":[`...)
	for i := range 4 + d.uniform(3) {
		product := newDice(0, uint64(d.skewed(5000)))
		b = product.appendHex(append(b, `{"product_id":"`...), 8)
		b = product.appendWords(append(b, `","name":"`...), 4, ' ')
		b = product.appendWords(append(b, `","category":"`...), 2, '/')
		b = product.appendWords(append(b, `","description":"`...), 12, ' ')
		b = appendFloat(append(b, `","price":`...), product.exponential(30), 2)
		b = appendInt(append(b, `,"quantity":`...), 1+d.skewed(5))
		b = append(appendInt(append(b, `,"position":`...), i+1), "},"...)
	}
	return append(b[:len(b)-1], "]}}"...)
}

func (d *dice) appendUUID(b []byte) []byte {
	for _, size := range []int{4, 2, 2, 2} {
		b = append(d.appendHex(b, size), '-')
	}
	return d.appendHex(b, 6)
}

func (d *dice) appendWords(b []byte, n int, separator byte) []byte {
	for range n {
		b = append(append(b, words[d.uniform(len(words))]...), separator)
	}
	return b[:len(b)-1]
}
