package privacy

import (
	"context"
	"encoding/binary"
	"encoding/hex"

	"github.com/dchest/siphash"
)

// A pseudonym is, in hexadecimal, the keyed digest of a value and then a keyed tag of that digest. The tag tells a
// pseudonym from any other text, so hashing one again changes nothing, whichever way it comes back: by a rewrite,
// a retry, or an export that is loaded.
const (
	digestBytes    = 10
	pseudonymBytes = 16
)

type digest [digestBytes]byte

// sipKey is a key of SipHash-2-4.
type sipKey [2]uint64

func (k sipKey) sum(text []byte) uint64 { return siphash.Hash(k[0], k[1], text) }

type hashKeys struct{ digest, tag, list, spelling, opening sipKey }

func (p *Policy) hashKeys(ctx context.Context) (*hashKeys, error) {
	keys := &hashKeys{}
	for purpose, key := range map[string]*sipKey{
		"pseudonyms": &keys.digest, "pseudonym tags": &keys.tag, "suppression list": &keys.list, "mentions": &keys.spelling, "starts of mentions": &keys.opening,
	} {
		derived, err := p.Key(ctx, purpose)
		if err != nil {
			return nil, err
		}
		*key = sipKey{binary.LittleEndian.Uint64(derived), binary.LittleEndian.Uint64(derived[8:])}
	}
	return keys, nil
}

// digestOf is the same for a value and for its pseudonym.
func (k *hashKeys) digestOf(value []byte) (d digest) {
	var bytes [pseudonymBytes]byte
	if len(value) == 2*pseudonymBytes {
		if _, err := hex.Decode(bytes[:], value); err == nil && k.tagged(digest(bytes[:])) == bytes {
			return digest(bytes[:])
		}
	}
	low, high := siphash.Hash128(k.digest[0], k.digest[1], value)
	binary.LittleEndian.PutUint64(d[:], low)
	binary.LittleEndian.PutUint16(d[8:], uint16(high))
	return d
}

func (k *hashKeys) tagged(d digest) (bytes [pseudonymBytes]byte) {
	binary.BigEndian.PutUint64(bytes[pseudonymBytes-8:], k.tag.sum(d[:]))
	copy(bytes[:], d[:])
	return bytes
}

func (k *hashKeys) appendPseudonym(dst, value []byte) []byte {
	bytes := k.tagged(k.digestOf(value))
	return hex.AppendEncode(dst, bytes[:])
}

// listed is what the suppression list holds for an id. It cannot be joined to a table's pseudonyms without the secret.
func (k *hashKeys) listed(id []byte) int64 {
	d := k.digestOf(id)
	return int64(k.list.sum(d[:]))
}

func (k *hashKeys) entries(standing Standing, ids []string) map[int64]Standing {
	entries := make(map[int64]Standing, len(ids))
	for _, id := range ids {
		entries[k.listed([]byte(id))] = standing
	}
	return entries
}
