package serve

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAVisitorBecomesAUser(t *testing.T) {
	s := newSite(t, "").start()
	other, limited := s.key("write", "--app", "blog"), s.key("read", "--app", "shop")
	users := func(c require.TestingT, key, audience string) int {
		_, text := s.call(key, "/api/audience", `{"table":"events","audience":`+audience+`}`)
		answer := decode[struct {
			Estimate int
			Until    time.Time `json:"links_applied_until"`
		}](c, text)
		require.False(c, answer.Until.IsZero(), text)
		return answer.Estimate
	}
	const funnel, pro = `{"sequence":[{"event":"pricing"},{"event":"bought"}]}`, `{"event":"bought","to":"2024-03-31","traits":{"plan":"pro"}}`
	s.expect(http.StatusOK, s.write, "/v1/track", `{"anonymousId":"a","event":"pricing","timestamp":"2024-03-01T10:00:00Z"}`)
	s.expect(http.StatusOK, s.write, "/v1/track", `{"userId":"ann","event":"bought","timestamp":"2024-03-02T10:00:00Z"}`)
	s.await("", "SELECT count(*) FROM events", "[[2]]")
	require.Zero(t, users(t, s.read, funnel))
	s.expect(http.StatusOK, s.write, "/v1/identify", `{"anonymousId":"a","userId":"ann","traits":{"plan":"pro"},"timestamp":"2024-04-01T10:00:00Z"}`)
	s.eventually(func(c *assert.CollectT) { require.Equal(c, 1, users(c, s.read, funnel)) })
	require.Equal(t, 1, users(t, s.read, pro))

	// A later trait changes a cached answer about earlier days, but not for a key that may not see it.
	s.expect(http.StatusOK, other, "/v1/identify", `{"userId":"ann","traits":{"plan":"free"}}`)
	s.expect(http.StatusOK, s.write, "/v1/group", `{"userId":"ann","groupId":"g","traits":{"plan":"team"}}`)
	s.await("", "SELECT count(*) FROM events", "[[5]]")
	require.Zero(t, users(t, s.read, pro))
	require.Equal(t, 1, users(t, limited, pro))
	s.expect(http.StatusForbidden, limited, "/api/sql", sql("FROM events_identities"))
}

func TestAnOptOutOutlastsTheServer(t *testing.T) {
	s := newSite(t, "").start()
	type browser struct {
		ID, Token string
		OptedOut  bool `json:"opted_out"`
	}
	ask := func(path, body, token string) (b browser) {
		response, err := s.open("", path, body, "Tarn-Token", token)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode)
		require.NoError(t, json.NewDecoder(response.Body).Decode(&b))
		return b
	}
	first := ask("/v1/id", "", "")
	ask("/v1/opt-out", "{}", first.Token)
	s.stop()
	s.start()
	require.Equal(t, browser{first.ID, first.Token, true}, ask("/v1/id", "", first.Token))
	s.expect(http.StatusOK, s.write, "/v1/batch", `{"batch":[{"anonymousId":"`+first.ID+`"},{"anonymousId":"other"}]}`)
	s.await("", "SELECT anonymous_id FROM events", `[["other"]]`)
}
