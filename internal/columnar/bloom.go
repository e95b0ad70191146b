package columnar

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// bloomBitsPerID lets about one in a thousand other ids pass a filter.
const bloomBitsPerID = 16

// bloomFilter appends a filter of a text vector's values, and notes its place in the chunk's description.
func (e *encoder) bloomFilter(v *Vector, meta *format.ColumnMetaData) error {
	// Some readers want a power of two.
	filter := make(bloom.SplitBlockFilter, 1<<bits.Len(uint(bloom.NumSplitBlocksOf(int64(v.Texts.Len()), bloomBitsPerID)-1)))
	for code := range int32(v.Texts.Len()) {
		filter.Insert(xxhash.Sum64(v.Texts.At(code)))
	}
	header := format.BloomFilterHeader{NumBytes: int32(len(filter.Bytes()))}
	header.Algorithm.Value, header.Hash.Value, header.Compression.Value = &format.SplitBlockAlgorithm{}, &format.XxHash{}, &format.BloomFilterUncompressed{}
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	meta.BloomFilterOffset, meta.BloomFilterLength = e.offset(), int32(len(head))+header.NumBytes
	e.out = append(append(e.out, head...), filter.Bytes()...)
	e.unpacked.add(meta.BloomFilterOffset, e.out[meta.BloomFilterOffset-e.base:])
	return err
}
