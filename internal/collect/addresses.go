package collect

import (
	"bytes"
	"regexp"

	"tarn/internal/privacy"
	"tarn/internal/rawjson"
)

var looseAddress = regexp.MustCompile(`"(?:request_)?ip"\s*:\s*("[^"]*"?)`)

// truncateAddresses leaves only the network of each context.ip in a body, as server-side SDKs send it, and of
// RudderStack's request_ip. It works in place, and fills up with spaces.
func truncateAddresses(body []byte) {
	if !bytes.Contains(body, []byte(`ip"`)) {
		return
	}
	at := rawjson.Space(body, 0)
	for at != rawjson.Invalid && at < len(body) {
		if at = truncateIn(body, at, 0); at != rawjson.Invalid {
			at = rawjson.Space(body, at)
		}
	}
	if at == rawjson.Invalid { // it will be a reject, which is stored as well
		for _, found := range looseAddress.FindAllSubmatch(body, -1) {
			truncate(found[1])
		}
	}
}

// truncateIn scans a message, a batch or a list of them.
func truncateIn(body []byte, at, depth int) int {
	const batchDepth = 2
	switch {
	case depth <= batchDepth && rawjson.At(body, at, '['):
		return rawjson.Array(body, at, func(at int) int { return truncateIn(body, at, depth+1) })
	case depth > batchDepth || !rawjson.At(body, at, '{'):
		return rawjson.Value(body, at)
	}
	return rawjson.Object(body, at, func(key []byte, at int) int {
		switch {
		case string(key) == `"batch"`:
			return truncateIn(body, at, depth+1)
		case string(key) == `"context"` && rawjson.At(body, at, '{'):
			return rawjson.Object(body, at, func(key []byte, at int) int { return truncateIf(string(key) == `"ip"`, body, at) })
		}
		return truncateIf(string(key) == `"request_ip"`, body, at)
	})
}

func truncateIf(isAddress bool, body []byte, at int) int {
	end := rawjson.Value(body, at)
	if isAddress && end != rawjson.Invalid && body[at] == '"' {
		truncate(body[at:end])
	}
	return end
}

func truncate(quoted []byte) {
	var room [48]byte
	network, ok := privacy.AppendNetworks(append(room[:0], '"'), bytes.Trim(quoted, `"`))
	if ok && len(network) <= len(quoted) {
		for i := copy(quoted, append(network, '"')); i < len(quoted); i++ {
			quoted[i] = ' '
		}
	}
}
