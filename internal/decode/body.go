package decode

import (
	"bytes"
	"slices"

	"tarn/internal/collect"
	"tarn/internal/rawjson"
	"tarn/internal/schema"
)

// A member is a key, with its quotes, and its value, as they stand in a body.
type member struct{ key, value []byte }

// A body is the outline of a tracking request, found in one pass.
type body struct {
	text    []byte
	batched bool
	outer   item   // the top-level object
	items   []item // the messages: those of the batch, or else outer
	// The members of all items, and those of their contexts. A batch's own are apart, since they surround the rest.
	inner, outermost outline
}

type outline struct{ members, context []member }

// An item is one value that should be a message, and its ranges in an outline.
type item struct {
	raw                    []byte
	outer                  bool
	from, to               int
	contextFrom, contextTo int
}

func (it item) outline(b *body) *outline {
	if it.outer {
		return &b.outermost
	}
	return &b.inner
}

func (it item) members(b *body) []member { return it.outline(b).members[it.from:it.to] }
func (it item) context(b *body) []member { return it.outline(b).context[it.contextFrom:it.contextTo] }

// scan reports whether text is a JSON object.
func (b *body) scan(text []byte, mayBatch bool) bool {
	b.text, b.batched, b.items = text, false, b.items[:0]
	b.inner = outline{b.inner.members[:0], b.inner.context[:0]}
	b.outermost = outline{b.outermost.members[:0], b.outermost.context[:0]}
	b.outer = item{outer: true}
	end := b.scanObject(rawjson.Space(text, 0), &b.outer, mayBatch)
	if !b.batched {
		b.items = append(b.items, b.outer)
	}
	return rawjson.Ends(text, end)
}

func (b *body) scanObject(start int, it *item, mayBatch bool) int {
	o, hasContext := it.outline(b), false
	it.from, it.contextFrom = len(o.members), len(o.context)
	end := rawjson.Object(b.text, start, func(key []byte, at int) int {
		switch {
		case mayBatch && string(key) == `"batch"` && rawjson.At(b.text, at, '['):
			b.batched = true
			return rawjson.Array(b.text, at, b.scanItem)
		case !hasContext && string(key) == `"context"` && rawjson.At(b.text, at, '{'):
			hasContext = true
			return rawjson.Object(b.text, at, func(key []byte, at int) int { return b.scanMember(&o.context, key, at) })
		default:
			return b.scanMember(&o.members, key, at)
		}
	})
	if end != rawjson.Invalid {
		it.raw, it.to, it.contextTo = b.text[start:end], len(o.members), len(o.context)
	}
	return end
}

func (b *body) scanMember(list *[]member, key []byte, at int) int {
	end := rawjson.Value(b.text, at)
	if end != rawjson.Invalid {
		*list = append(*list, member{key, b.text[at:end]})
	}
	return end
}

func (b *body) scanItem(at int) (end int) {
	var it item
	if rawjson.At(b.text, at, '{') {
		end = b.scanObject(at, &it, false)
	} else if end = rawjson.Value(b.text, at); end != rawjson.Invalid {
		it.raw = b.text[at:end]
	}
	if len(b.items) <= schema.MaxBatchEvents { // one more shows that there are too many
		b.items = append(b.items, it)
	}
	return end
}

// common is what all messages of a request share.
type common struct {
	kind    []byte // the type that the route gives, as JSON, or empty
	sentAt  []byte
	context []member // sorted by key, so that no input makes a merge quadratic
	others  []member // the rest of a batch's own members, sorted too
	size    int      // of all that each message gets a copy of
	texts   []byte
}

var ipKey, userAgentKey = []byte(`"ip"`), []byte(`"userAgent"`)

func compareKeys(a, b member) int { return bytes.Compare(a.key, b.key) }

func (c *common) gather(e *collect.Envelope, b *body) {
	*c = common{context: c.context[:0], others: c.others[:0], texts: c.texts[:0]}
	if b.batched {
		c.context = append(c.context, b.outer.context(b)...)
		for _, m := range b.outer.members(b) {
			switch string(m.key) {
			case `"writeKey"`, `"messageId"`: // they belong to the request
			case `"sentAt"`:
				c.sentAt = m.value
			default:
				c.others = append(c.others, m)
			}
		}
	} else if e.Kind != "" {
		c.kind = c.quote([]byte(e.Kind))
	}
	if len(e.Address) > 0 {
		c.context = append(c.context, member{ipKey, c.quote(e.Address)})
	}
	if len(e.UserAgent) > 0 {
		c.context = append(c.context, member{userAgentKey, c.quote(e.UserAgent)})
	}
	slices.SortStableFunc(c.context, compareKeys)
	slices.SortStableFunc(c.others, compareKeys)
	c.context = slices.CompactFunc(c.context, func(a, b member) bool { return compareKeys(a, b) == 0 })
	c.size = len(c.sentAt)
	for _, list := range [][]member{c.context, c.others} {
		for _, m := range list {
			c.size += len(m.key) + len(m.value)
		}
	}
}

func (c *common) quote(text []byte) []byte {
	start := len(c.texts)
	c.texts = rawjson.AppendText(c.texts, text)
	return c.texts[start:]
}
