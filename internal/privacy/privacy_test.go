package privacy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/schema"
	"tarn/internal/state"
)

func newPolicy(t testing.TB) *Policy {
	path := filepath.Join(t.TempDir(), "db")
	require.NoError(t, state.Create(t.Context(), path, func(*state.DB) error { return nil }))
	db, err := state.Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return New(db)
}

// screenOf takes rules as PATH=TREATMENT.
func screenOf(t testing.TB, p *Policy, user string, rules ...string) *Screen {
	var declared schema.Declaration
	for _, rule := range rules {
		path, treatment, _ := strings.Cut(rule, "=")
		declared.Anonymize = append(declared.Anonymize, schema.Anonymization{Path: path, Treatment: schema.Treatment(treatment)})
	}
	s, err := p.Screen(t.Context(), nil, declared, user)
	require.NoError(t, err)
	return s
}

func TestAnotherProcessSeesEveryChangeOfTheList(t *testing.T) {
	p := newPolicy(t)
	other := New(p.db)
	require.Nil(t, screenOf(t, p, ""), "an empty list must cost nothing")
	many := make([]string, maxRecent+1)
	for i := range many {
		many[i] = fmt.Sprint("id", i)
	}
	for _, step := range []struct {
		change  func() error
		in, out string
	}{
		{func() error { return p.Suppress(t.Context(), OptedOut, "a", "b") }, "a b", "c"},
		{func() error { return p.Suppress(t.Context(), Forgotten, "b", "c") }, "a b c", "id0"},
		{func() error { return p.Suppress(t.Context(), OptedOut, append(many, "c")...) }, "a b c id0 id4096", "id4097"},
		{func() error { return p.Lift(t.Context(), "a", "b", "c", "id0") }, "b c id1", "a id0"},
	} {
		require.NoError(t, step.change())
		recent, err := p.Recent(t.Context())
		require.NoError(t, err)
		current, err := other.List(t.Context())
		require.NoError(t, err)
		for id := range strings.FieldsSeq(step.in + " " + step.out) {
			want := strings.Contains(" "+step.in+" ", " "+id+" ")
			require.Equal(t, []bool{want, want, want},
				[]bool{recent.Has(id), current.Has(id), current.Has(string(current.keys.appendPseudonym(nil, []byte(id))))}, id)
		}
	}
}

func TestWhoseARowIs(t *testing.T) {
	p := newPolicy(t)
	for standing, id := range map[Standing]string{OptedOut: "out", Forgotten: "gone", Linked: "device"} {
		require.NoError(t, p.Suppress(t.Context(), standing, id))
	}
	s := screenOf(t, p, "Customer.Number")
	for record, want := range map[string]string{
		`{"customer":{"number":"gone"}}`:                      "",
		`{"user_id":"\u0067one"}`:                             "",
		`{"user_id":"x","anonymous_id":"out"}`:                "",
		`{"anonymous_id":"device","person_id":"device"}`:      "",
		`{"user_id":"x","anonymous_id":"device"}`:             `{"user_id":"x"}`,
		`{"user_id":"device","person_id":"device"}`:           "same",
		`{"customer":{"number":"device"}}`:                    "same",
		`{"user_id":"x","item":"gone","a":{"user_id":"out"}}`: "same",
	} {
		out, readable := s.Record(nil, []byte(record))
		require.True(t, readable)
		if require.Equal(t, want == "", s.Suppressed(), record); want != "" {
			require.Equal(t, strings.Replace(want, "same", record, 1), string(out))
		}
	}
	for raw, want := range map[string]bool{`{"userId": "gone", "a`: false, `a=1&user_id=out`: false, `{"item": "gone", "a`: true} {
		_, keep := s.Reject(Reject{Raw: []byte(raw)})
		require.Equal(t, want, keep, raw)
	}
}

func TestRulesReachEverySpellingAndNoNeighbour(t *testing.T) {
	s := screenOf(t, newPolicy(t), "", "a.phone=drop", "hops[].ip=truncate_ip", "all=drop", "all.ip=truncate_ip")
	for record, want := range map[string]string{
		`{"A":{"Phone":1,"phone_model":"x"},"a.phone":[2],"a_phone":{"b":3},"n":NaN}`: `{"A":{"phone_model":"x"},"n":NaN}`,
		`{"hops":[[{"ip":"1.2.3.4:80"}],{"ip":["::ffff:1.2.3.4, 1:2:3:4::5","no"]}]}`: `{"hops":[[{"ip":"1.2.3.0"}],{"ip":["1.2.3.0,1:2:3::",null]}]}`,
		`{"hops":"[{\"ip\":\"1.2.3.4\"}]","all":{"x":1,"ip":"1.2.3.4"}}`:              `{"hops":"[{\"ip\":\"1.2.3.0\"}]","all":{"ip":"1.2.3.0"}}`,
		`{"hops":"[{'ip': '1.2.3.4'}]"}`:                                              `{"hops":"[{'*': '*'}]"}`,
	} {
		out, readable := s.Record(nil, []byte(record))
		require.True(t, readable, record)
		require.Equal(t, want, string(out))
	}
}

func TestBlankingSparesOtherIDs(t *testing.T) {
	people, err := newPolicy(t).People(t.Context(), []string{"user-1234", "bob@example.org", "42", "purchase"}, []string{"received_at"})
	require.NoError(t, err)
	for text, want := range map[string]string{
		`/u/user-1234?to=bob%40example.org&next=%2Fuser-1234.`:                                             `/u/@?to=@&next=%2F@.`,
		`["user-1234","a\nuser-1234"]`:                                                                     `["@","a\n@"]`,
		`user-12345 user-1234-b xuser-1234 jim.bob@example.org bob@example.org.uk 42 purchase received_at`: "",
	} {
		got, mentioned := people.Blanked([]byte(text))
		if require.Equal(t, want != "", mentioned, string(got)); mentioned {
			require.Equal(t, strings.ReplaceAll(want, "@", Blank), string(got))
		}
	}
}

// FuzzRejects puts a secret under a rule, between any two texts.
func FuzzRejects(f *testing.F) {
	for _, seed := range [][2]string{{"{", "}"}, {`{"a":[{`, "}]}"}, {"{", ""}, {"[{", "}]"}, {`{"x":1 `, `,"email":1e400}`}, {"\xff{", "}"}, {`{"a":{"b":[1,NaN],`, "}}"}} {
		f.Add(seed[0], seed[1])
	}
	const secret = "ann@example.org"
	s := screenOf(f, newPolicy(f), "", "email=hash", "a[].email=drop")
	f.Fuzz(func(t *testing.T, before, after string) {
		raw := []byte(before + `"email":"` + secret + `"` + after)
		once, keep := s.Reject(Reject{Raw: raw, Reason: "bad"})
		twice, _ := s.Reject(once)
		require.True(t, keep)
		require.Equal(t, once, twice)
		require.True(t, once.Final || !json.Valid(raw) || json.Valid(once.Raw))
		if once.Final || strings.Count(before, "{") == 1 || before == `{"a":[{` {
			require.NotContains(t, string(once.Raw), secret)
		}
	})
}
