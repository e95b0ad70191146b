package testenv

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

// Traces lists the files below a folder that hold any of the needles, as they are or in anything that is packed in
// them. It goes by the bytes alone and uses none of Tarn's readers, so it also sees what those would pass over.
func Traces(t testing.TB, dir string, needles ...string) (names []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // a server has just removed it
			return nil
		}
		name := filepath.ToSlash(strings.TrimPrefix(path, dir+string(filepath.Separator)))
		all := bytes.Join(append(unpack(t, content), content, []byte(name)), nil)
		if slices.ContainsFunc(needles, func(needle string) bool { return bytes.Contains(all, []byte(needle)) }) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

var base64Member = regexp.MustCompile(`_base64":"([^"]*)"`)

func unpack(t testing.TB, content []byte) (parts [][]byte) {
	each := func(magic string, decode func(rest []byte) []byte) {
		for at := 0; ; at++ {
			skip := bytes.Index(content[at:], []byte(magic))
			if skip < 0 {
				return
			}
			at += skip
			parts = append(parts, decode(content[at:]))
		}
	}
	each("\x28\xb5\x2f\xfd", func(rest []byte) []byte { // the pages of Parquet files, and the archive
		r, err := zstd.NewReader(bytes.NewReader(rest), zstd.WithDecoderConcurrency(1))
		require.NoError(t, err)
		defer r.Close()
		return readable(r)
	})
	each("\x1f\x8b\x08", func(rest []byte) []byte {
		if r, err := gzip.NewReader(bytes.NewReader(rest)); err == nil {
			return readable(r)
		}
		return nil
	})
	each("\xf7TRN", func(rest []byte) (block []byte) { // the frames of the stream
		const header, sizeAt = 36, 24
		if len(rest) >= header {
			if size := int(binary.LittleEndian.Uint32(rest[sizeAt:])); size <= len(rest)-header {
				block, _ = s2.Decode(nil, rest[header:header+size])
			}
		}
		return block
	})
	if bytes.HasPrefix(content, []byte("Obj\x01")) {
		parts = append(parts, avroBlocks(content)...)
	}
	for _, part := range parts {
		for _, member := range base64Member.FindAllSubmatch(part, -1) {
			decoded, _ := base64.StdEncoding.AppendDecode(nil, member[1])
			parts = append(parts, decoded)
		}
	}
	return parts
}

// avroBlocks inflates what lies between a file's markers, after the counts of its records and bytes.
func avroBlocks(content []byte) (blocks [][]byte) {
	const markerBytes = 16
	for _, block := range bytes.Split(content, content[max(0, len(content)-markerBytes):])[1:] {
		for range 2 {
			_, n := binary.Varint(block)
			block = block[max(n, 0):]
		}
		blocks = append(blocks, readable(flate.NewReader(bytes.NewReader(block))))
	}
	return blocks
}

// readable is what comes before an error, which other bytes after the packed ones cause.
func readable(r io.Reader) []byte {
	content, _ := io.ReadAll(r)
	return content
}
