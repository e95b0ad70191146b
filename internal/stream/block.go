package stream

// A block is records, each a uvarint length and its bytes. Frames and packs hold one, compressed with S2.

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"
)

// maxRecordBytes bounds what a reader allocates for one block.
const maxRecordBytes = 32 << 20

func checkSize(record []byte) error {
	if len(record) > maxRecordBytes {
		return fmt.Errorf("a record of %d bytes is over the stream's limit of %d", len(record), maxRecordBytes)
	}
	return nil
}

func appendRecord(block, record []byte) []byte {
	return append(binary.AppendUvarint(block, uint64(len(record))), record...)
}

// inflate decompresses a block, into room if that is large enough.
func inflate(room, packed []byte) (block []byte, ok bool) {
	if size, err := s2.DecodedLen(packed); err != nil || size > maxRecordBytes+binary.MaxVarintLen64 {
		return nil, false
	}
	block, err := s2.Decode(room[:cap(room)], packed)
	return block, err == nil
}

// cutRecord takes the first record off a block.
func cutRecord(block []byte) (record, rest []byte, ok bool) {
	length, n := binary.Uvarint(block)
	if n <= 0 || length > uint64(len(block)-n) {
		return nil, nil, false
	}
	return block[n:][:length:length], block[n:][length:], true
}
