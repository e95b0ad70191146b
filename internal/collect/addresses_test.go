package collect

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

var bodiesWithAddresses = map[string]string{
	`{"context":{"ip":"1.2.3.44"},"properties":{"ip":"1.2.3.44"}}`:                 `{"context":{"ip":"1.2.3.0" },"properties":{"ip":"1.2.3.44"}}`,
	`{"batch":[{"context":{"ip":"1:2:3:4::5"}},7],"request_ip":"1.2.3.4,5.6.7.8"}`: `{"batch":[{"context":{"ip":"1:2:3::"   }},7],"request_ip":"1.2.3.0,5.6.7.0"}`,
	"{}\n" + `[{"context":{"ip":"1.2.3.4"}},{"context":{"ip":"unknown"}}]`:         "{}\n" + `[{"context":{"ip":"1.2.3.0"}},{"context":{"ip":"unknown"}}]`,
	`{"event" "context":{"ip" : "1.2.3.44"}`:                                       `{"event" "context":{"ip" : "1.2.3.0" }`,
	`{"context":{"ip":"1.2.3.4`:                                                    `{"context":{"ip":"1.2.3.0`,
}

func TestAddressesInABodyAreTruncated(t *testing.T) {
	for text, want := range bodiesWithAddresses {
		body := []byte(text)
		truncateAddresses(body)
		require.Equal(t, want, string(body))
	}
}

func FuzzTruncatingKeepsJSONValid(f *testing.F) {
	for text := range bodiesWithAddresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		body := []byte(text)
		truncateAddresses(body)
		require.True(t, !json.Valid([]byte(text)) || json.Valid(body))
	})
}
