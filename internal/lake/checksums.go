package lake

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"tarn/internal/storage"
)

var errChecksum = errors.New("its content does not match its checksum")

// A manifest or an attachment has the hash of its content in its name, after sumMark. So each file vouches for those
// that it names, from the table's metadata down.
const sumMark = "-xxh"

// The random part of a name may start as the mark does.
var sumInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(sumMark + `([0-9a-f]{16})\.[^/]*$`) })

func contentSum(content []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(content)) }

// writeSummed writes a file of a table's metadata folder.
func (l *Lake) writeSummed(table, prefix, extension string, content []byte) (name string, err error) {
	name = fileName(table, metadataDir, prefix+uniqueName()+sumMark+contentSum(content)+extension)
	return name, storage.WriteFile(l.store, name, content)
}

// readSummed reads any file of a metadata folder. One that Tarn did not write may have no checksum.
func (l *Lake) readSummed(name string) ([]byte, error) {
	content, err := readSummed(l.store, name)
	if l.remote != nil && errors.Is(err, errChecksum) { // which may be the copy's fault
		l.Distrust(name)
		return readSummed(l.remote.bucket, name)
	}
	return content, err
}

func readSummed(store storage.Store, name string) ([]byte, error) {
	content, err := storage.ReadFile(store, name)
	if err != nil {
		return nil, blame(name, err)
	}
	if sum := sumInName().FindStringSubmatch(name); sum != nil && sum[1] != contentSum(content) {
		return nil, Damaged(name, errChecksum)
	}
	if rest, summed := bytes.CutPrefix(content, []byte(sumField)); summed {
		if sum, fields, _ := bytes.Cut(rest, []byte(`",`)); string(sum) != metadataSum(name, fields) {
			return nil, Damaged(name, errChecksum)
		}
	}
	return content, nil
}

// The catalog library chooses the name of a table's metadata, so its checksum is a first field, which others ignore.
const sumField = `{"tarn-checksum":"`

func metadataSum(name string, fields []byte) string {
	return fmt.Sprintf("%016x", xxh3.HashSeed(fields, xxh3.HashString(path.Base(name))))
}

func withSumField(name string, metadata []byte) []byte {
	fields, isJSON := bytes.CutPrefix(metadata, []byte("{"))
	if !isJSON {
		return metadata
	}
	return slices.Concat([]byte(sumField+metadataSum(name, fields)+`",`), fields)
}
