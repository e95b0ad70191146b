package draft

import (
	"encoding/json"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"tarn/internal/audience"
)

var today = time.Date(2026, time.March, 31, 12, 0, 0, 0, time.UTC)

// edited submits forms in turn, each to the draft of the link that the last gave.
func edited(t *testing.T, b *Block, forms ...string) *Block {
	for _, text := range forms {
		form, err := url.ParseQuery(text)
		require.NoError(t, err)
		require.NoError(t, b.Edit(form, today))
		b, err = Decode(b.Encode())
		require.NoError(t, err)
	}
	return b
}

func oneLine(t *Term) string { return strings.Join(strings.Fields(t.YAML()), " ") }

func TestClicksBuildADefinition(t *testing.T) {
	b := New()
	for _, step := range [][2]string{
		{"", "{}"},
		{"2.add=buy", "{event: buy}"},
		{"2.add=buy&2.period=last", "{event: buy, last: 30d}"},
		{"2.last=7&2.period=between", "{event: buy, from: 2026-03-25, to: 2026-03-31}"},
		{"2.period=ever&do=filter:2:attr", "{event: buy}"},
		{"3.column=country", "{event: buy}"},
		{"3.column=country&3.add=NO&do=unset:3", "{event: buy, attrs: {country: [NO, null]}}"},
		{"3.column=plan&do=filter:2:total", "{event: buy}"},
		{"4.column=price&4.number=1) OR (true", "{event: buy}"},
		{"4.number=9.5", `{event: buy, having: sum("price") > 9.5}`},
		{"do=remove:4", "{event: buy}"},
		{"do=exclude:1:sequence", "{event: buy}"},
		{"5.add=a&6.add=b&4.within=2&4.unit=h", "except: - {event: buy} - sequence: - {event: a} - {event: b} within: 2h"},
		{"do=up:6", "except: - {event: buy} - sequence: - {event: b} - {event: a} within: 2h"},
		{"do=remove:4", "{event: buy}"},
		{"do=remove:4", "{event: buy}"},
		{"do=flip:2", "except: - {} - {event: buy}"},
		{"do=flip:2", "{event: buy}"},
		{"do=copy:2", "intersect: - {event: buy} - {event: buy}"},
		{"1.match=any&do=drop:4:0", "{event: buy}"},
		{"do=any:4", "union: - {event: buy} - {}"},
	} {
		b = edited(t, b, step[0])
		require.Equal(t, step[1], oneLine(b.Definition()), step[0])
	}
}

func TestOpeningKeepsEveryField(t *testing.T) {
	for _, definition := range []string{
		"{}",
		"{saved: buyers}",
		`{event: [a, "null"], last: 28d, app: x, min_count: 2, max_count: 5, attrs: {c: [null, ""], d: 007}, traits: {plan: pro}, where: a < b, having: count(*) > 1}`,
		`{from: 2026-01-01, where: '"a" > 1 AND "b" <> -2.5', having: count(DISTINCT "a") >= 2 AND avg("b") < 3}`,
		`{where: a BETWEEN 1 AND b > 2}`,
		"sequence: - {event: a, traits: {plan: pro}} - {} - {last: 3d, app: y} within: 90m last: 7d app: x",
		"except: - union: - {event: a} - intersect: - {event: b} - except: - {} - {event: c} - {saved: s} - {}",
	} {
		text := strings.NewReplacer(
			"sequence: - {event: a, traits: {plan: pro}} - {} - {last: 3d, app: y} within: 90m last: 7d app: x",
			"{sequence: [{event: a}, {}, {last: 3d, app: y}], within: 90m, last: 1w, app: x, traits: {plan: pro}}",
			"except: - union: - {event: a} - intersect: - {event: b} - except: - {} - {event: c} - {saved: s} - {}",
			"except: [{except: [{union: [{event: a}, {intersect: [{event: b}, {except: [{}, {event: c}]}]}]}, {saved: S}]}, {}]",
		).Replace(definition)
		b, err := Open(text)
		require.NoError(t, err)
		require.Equal(t, definition, oneLine(edited(t, b, "").Definition()))
	}
}

func TestSizesPassOverTheInsideOfSavedAudiences(t *testing.T) {
	b, err := Open("except: [{intersect: [{saved: s}, {event: a}]}, {event: b}]")
	require.NoError(t, err)
	var nodes []audience.NodeSize
	for i, depth := range []int{0, 1, 2, 3, 4, 4, 2, 1} {
		nodes = append(nodes, audience.NodeSize{Depth: depth, Size: audience.Size{Estimate: int64(i)}})
	}
	require.Equal(t, map[int]audience.Size{
		b.ID: {Estimate: 0}, b.Included(): {Estimate: 1}, b.Include[0].ID: {Estimate: 2}, b.Include[1].ID: {Estimate: 6}, b.Exclude[0].ID: {Estimate: 7},
	}, b.Definition().Sizes(nodes))
}

func TestCirclesOverlapAsTheirUsersDo(t *testing.T) {
	b, err := Open("except: [{event: a}, {event: b}]")
	require.NoError(t, err)
	o := b.Overlap()
	require.Equal(t, []bool{true, false, false}, []bool{o.Counts(1), o.Counts(2), o.Counts(3)})
	users := map[int]audience.Size{1: {Estimate: 600}, 2: {Estimate: 100}, 3: {Estimate: 300}}
	circles, points := o.Circles(users, 400, 300), map[int]float64{}
	for x := range 400 {
		for y := range 300 {
			region := 0
			for i, c := range circles {
				if math.Hypot(float64(x)-c.X, float64(y)-c.Y) < c.R {
					region |= 1 << i
				}
			}
			points[region]++
		}
	}
	require.InEpsilon(t, 6, points[1]/points[2], 0.02)
	require.InEpsilon(t, 3, points[3]/points[2], 0.02)
}

func FuzzValuesStayAsTheyAre(f *testing.F) {
	for _, seed := range []string{"null", "~", "a: b", "#x", "[1], {2}", " pad ", "line\nbreak", "<b>\"'", "*alias", "!tag", "\x00\u2028", "<<", "? x", "- x", "😀"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || len(text) > 500 || !utf8.ValidString(text) {
			t.Skip()
		}
		b := edited(t, New(), "do=filter:2:attr", "3.column="+url.QueryEscape(text), url.Values{"2.add": {text}, "3.add": {text}}.Encode())
		parsed, err := audience.Parse([]byte(b.Definition().YAML()))
		require.NoError(t, err)
		c := parsed.Criterion
		require.Equal(t, []string{text, text, text}, []string{c.Events[0].Text, c.Attrs[0].Column.Text, c.Attrs[0].Values[0].Text})
		require.False(t, c.Attrs[0].Values[0].Null)
	})
}

func FuzzAnyDraftCanBeUsed(f *testing.F) {
	f.Add(`{"k":"group","c":[null]}`, "")
	f.Add(`{"k":"group","c":[{"k":"sequence","c":[{"k":"event","e":[null]}],"w":[{"k":"count","l":1}]}]}`, "flip:3")
	f.Add(`{"k":"group","c":[{"k":"sequence"}]}`, "include:2:group")
	f.Fuzz(func(t *testing.T, text, do string) {
		var written Block
		if json.Unmarshal([]byte(text), &written) != nil {
			t.Skip()
		}
		if b, err := Decode(written.Encode()); err == nil && b.Edit(url.Values{"do": {do}}, today) == nil {
			require.NotEmpty(t, b.Definition().YAML())
			require.Equal(t, b.Term() == nil, b.Words() == "")
		}
	})
}
