package sample

import "io"

// Auctions writes ad auctions as JSON Lines of 62 flat columns and about 1.1 KB.
func Auctions(w io.Writer, o Options) error {
	o, err := o.withDefaults(auctionApps)
	if err != nil {
		return err
	}
	columns := auctionColumns(o.Apps)
	return o.write(w, func(b []byte, r *row) []byte {
		before := byte('{')
		for i := range columns {
			c := &columns[i]
			b = append(append(append(b, before, '"'), c.Name...), `":`...)
			before = ','
			switch {
			case c.isNull(r):
				b = append(b, "null"...)
			case c.Kind == Int || c.Kind == Float || c.Kind == Bool:
				b = c.appendValue(b, r)
			default:
				b = append(c.appendValue(append(b, '"'), r), '"')
			}
		}
		return append(b, '}')
	})
}

// AuctionsCSV writes the rows of Auctions as CSV with a header. A null is an empty field.
func AuctionsCSV(w io.Writer, o Options) error {
	o, err := o.withDefaults(auctionApps)
	if err != nil {
		return err
	}
	columns := auctionColumns(o.Apps)
	var header []byte
	for _, c := range columns {
		header = append(append(header, c.Name...), ',')
	}
	header[len(header)-1] = '\n'
	if _, err := w.Write(header); err != nil {
		return err
	}
	return o.write(w, func(b []byte, r *row) []byte {
		for i := range columns {
			if c := &columns[i]; !c.isNull(r) {
				b = c.appendValue(b, r)
			}
			b = append(b, ',')
		}
		return b[:len(b)-1]
	})
}

// AuctionColumns describes the columns of Auctions, for readers that want a declared schema.
func AuctionColumns() []Column { return auctionColumns(auctionApps) }

const auctionApps = 25

func auctionColumns(apps int) []Column {
	osVersions := numbered("14.%d", 40)
	return []Column{
		token("id", 8),
		{Name: "timestamp", Kind: Time, appendValue: func(b []byte, r *row) []byte { return appendTime(b, r.time) }},
		category("app", numbered("com.studio.game%d", apps)...),
		category("placement", "banner", "video"),
		category("exchange", numbered("exchange-%d", 8)...),
		category("publisher", numbered("publisher-%d", 400)...),
		category("place", numbered("level_end_%d", 3000)...),
		category("genre", "puzzle", "arcade", "casino", "sports", "news", "social", "music"),
		category("sdk_version", numbered("6.%d.1", 12)...),
		category("ad_size", "320x50", "320x480", "300x250", "728x90", "480x320"),
		integer("position", 8),
		boolean("rewarded", 0.2),
		boolean("skippable", 0.6),
		boolean("secure", 0.98),
		integer("tmax", 300),

		token("device_id", 8).perUser().nullIn(0.15),
		token("session_id", 8),
		address("ip").perUser(),
		category("os", systems...).perUser(),
		{Name: "osv", Kind: Category, appendValue: func(b []byte, r *row) []byte { return append(b, r.drifting(osVersions)...) }},
		category("make", "samsung", "apple", "xiaomi", "oppo", "vivo", "google", "moto").perUser(),
		category("model", numbered("SM-A%d", 1500)...).perUser(),
		category("device_type", "phone", "tablet", "tv").perUser(),
		category("screen", "1080x2400", "1170x2532", "720x1600", "1440x3200").perUser(),
		category("language", "en", "es", "pt", "hi", "de", "fr", "ja", "id", "tr", "ko").perUser(),
		category("carrier", numbered("net%d", 120)...).perUser().nullIn(0.3),
		category("connection", "wifi", "4g", "5g", "3g"),
		integer("battery", 101),
		boolean("limit_tracking", 0.25).perUser(),
		boolean("gdpr", 0.2).perUser(),
		boolean("coppa", 0.02),

		category("country", countries...).perUser(),
		category("region", numbered("r%d", 300)...).perUser(),
		category("city", numbered("city%d", 5000)...).perUser().nullIn(0.1),
		category("zip", numbered("z%04d", 9000)...).perUser().nullIn(0.4),
		decimal("distance", 20, 3).perUser().nullIn(0.5),
		decimal("ltv", 4, 2).perUser().nullIn(0.5),
		integer("age", 70).perUser().nullIn(0.7),
		category("gender", "f", "m", "o").perUser().nullIn(0.7),
		category("segment", numbered("s%d", 200)...).perUser(),
		integer("session_depth", 50),
		integer("ads_seen", 1000),

		category("advertiser", numbered("advertiser-%d", 150)...),
		integer("campaign_id", 2000),
		integer("creative_id", 20000),
		category("deal_id", numbered("d%d", 60)...).nullIn(0.9),
		category("goal", "install", "purchase", "reach"),
		category("bidder", numbered("bidder-%d", 32)...),
		category("variant", "a", "b", "c"),
		category("currency", "USD"),
		decimal("bid_floor", 0.5, 2),
		decimal("bid", 2, 4).zeroIn(0.85),
		decimal("clearing_price", 1.5, 4).nullIn(0.95),
		decimal("pctr", 0.02, 4),
		decimal("pcvr", 0.004, 4),
		decimal("pacing", 1, 2),
		integer("rivals", 12),
		integer("latency_ms", 120),
		category("result", "nobid", "lost", "won", "timeout"),
		boolean("won", 0.05),
		boolean("clicked", 0.002),
		boolean("test", 0.001),
	}
}
