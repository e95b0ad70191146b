package columnar

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

// storedValueBytes is the mean size from which binary values are not compressed. They are sketches: random hashes
// behind a header, which is all that zstd could shorten.
const storedValueBytes = 256

// appendStoredFrame appends body, which is not empty, as a checksummed zstd frame of raw blocks (RFC 8878).
// The library has no way to skip the search for matches.
func appendStoredFrame(dst, body []byte) ([]byte, error) {
	const maxBlockBytes = 128 << 10
	header := zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: uint64(len(body)), HasCheckSum: true}
	dst, err := header.AppendTo(dst)
	if err != nil {
		return nil, err
	}
	for rest := body; len(rest) > 0; {
		size := min(len(rest), maxBlockBytes)
		block := size << 3
		if size == len(rest) {
			block |= 1 // the last one
		}
		dst = append(append(dst, byte(block), byte(block>>8), byte(block>>16)), rest[:size]...)
		rest = rest[size:]
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(xxhash.Sum64(body))), nil
}
