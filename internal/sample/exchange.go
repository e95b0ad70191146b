package sample

import (
	"io"
	"strconv"
	"time"
)

// The cause of an Exchange's dip: this advertiser all but stops bidding in this country.
const (
	DipAdvertiser = "Alpine Outfitters"
	DipCountry    = "DE"
)

// Exchange is the demo's ad auctions: about 700 an hour, with each country's own day.
type Exchange struct {
	// Dip is when about 30% of the auctions are missing, if it lies in Europe's daytime.
	Dip Span
}

const auctionsPerMinute = 700.0 / 60

// The factors are those of the bid.
var (
	advertisers = []option{
		{DipAdvertiser, 17, 1.1}, {"Brightside Bank", 16, 1.6}, {"Pixel Forge Games", 14, 1.2}, {"Noodle Express", 11, 0.7},
		{"Wanderly", 9, 1.3}, {"Volt Mobility", 8, 1}, {"Hearth & Home", 6, 0.9}, {"Lingo Owl", 5, 0.8}, {"Fresh Crate", 4, 0.8},
		{"Tempo Fitness", 3.5, 1.1}, {"Paws Club", 2.5, 0.6}, {"Nimbus Mobile", 2, 1.4}, {"Story Stream", 1.3, 0.9}, {"Green Thumb", 0.7, 0.5},
	}
	publishers = []option{
		{"Word Garden", 27, 1}, {"Daily Weather", 20, 0.7}, {"Tower Dash", 16, 1.3}, {"Recipe Box", 12, 1.1},
		{"Score Center", 10, 1.2}, {"Photo Studio", 7, 0.9}, {"City Transit", 5, 0.6}, {"Sleep Sounds", 3, 0.8},
	}
	placements = []option{{"banner", 48, 0.5}, {"interstitial", 24, 1.3}, {"native", 16, 1}, {"rewarded_video", 12, 2.2}}
	exchanges  = []option{{"northbid", 44, 1}, {"openslot", 31, 0.9}, {"admarket", 18, 1.1}, {"direct", 7, 1.4}}
	platforms  = []option{{"android", 58, 0.9}, {"ios", 42, 1.15}}
	goals      = []option{{"awareness", 45, 0.8}, {"retargeting", 33, 1.3}, {"app_install", 22, 1.1}}
)

// Write writes the auctions of a span as JSON Lines. Bids and spend are in dollars.
func (e Exchange) Write(w io.Writer, span Span) error {
	const homeShare = 0.56 // of the dip's country that its advertiser takes, before the others are drawn
	var b []byte
	for minute := minuteOf(span.From); minute <= minuteOf(span.To); minute++ {
		d := newDice(1, uint64(minute))
		for _, market := range markets {
			for range d.poisson(auctionsPerMinute * market.share / 100 * season(minute, market.factor)) {
				own := newDice(d.pcg.Uint64(), 0)
				at, advertiser := own.moment(minute), own.choose(advertisers)
				if market.name == DipCountry && own.chance(homeShare) {
					advertiser = &advertisers[0]
				}
				missing := market.name == DipCountry && advertiser.name == DipAdvertiser && e.Dip.has(at) && own.chance(0.97)
				if span.has(at) && !missing {
					b = appendAuction(b, &own, at, market.name, advertiser)
				}
			}
		}
		if len(b) > flushBytes {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	_, err := w.Write(b)
	return err
}

const flushBytes = 1 << 20

func appendAuction(b []byte, d *dice, at time.Time, country string, advertiser *option) []byte {
	b = d.appendHex(append(b, `{"id":"`...), 8)
	b = appendTime(append(b, `","timestamp":"`...), at)
	b = append(append(b, `","advertiser":"`...), advertiser.name...)
	b = append(append(b, `","country":"`...), country...)
	bid := advertiser.factor * (0.3 + 0.3*d.float())
	for _, field := range [...]struct {
		key     string
		options []option
	}{{`","app":"`, publishers}, {`","placement":"`, placements}, {`","goal":"`, goals}, {`","exchange":"`, exchanges}, {`","os":"`, platforms}} {
		chosen := d.choose(field.options)
		b, bid = append(append(b, field.key...), chosen.name...), bid*chosen.factor
	}
	won, spend := d.chance(min(0.8, 0.4+0.3*bid)), 0.0
	if won {
		spend = bid * (0.6 + 0.35*d.float())
	}
	b = appendCents(append(b, `","bid":`...), bid)
	b = appendCents(append(b, `,"spend":`...), spend)
	b = strconv.AppendBool(append(b, `,"won":`...), won)
	b = strconv.AppendBool(append(b, `,"clicked":`...), won && d.chance(0.02+0.04*bid))
	b = appendInt(append(b, `,"latency_ms":`...), 12+int(d.exponential(22)))
	return append(b, "}\n"...)
}

// appendCents is several times quicker than formatting a float to two decimals.
func appendCents(b []byte, amount float64) []byte {
	cents := int(100*amount + 0.5)
	return append(appendInt(b, cents/100), '.', byte('0'+cents/10%10), byte('0'+cents%10))
}
