package query

import "tarn/internal/engine/ast"

// DuckDB parses a file's footer each time that it binds or scans the file, which is most of a look-up's time. A kept
// footer takes about 50 kB for each row group, so only those of a few large files are kept.
const (
	keepFooters = "SET SESSION parquet_metadata_cache = true"
	keptGroups  = 256
	groupRows   = 122_880
	// leastKeptBytes leaves out the files that compaction is about to replace.
	leastKeptBytes = 1 << 20
)

func (p *plan) keepsFooters() bool {
	var groups int64
	for _, r := range p.reads {
		for _, f := range r.files {
			if groups += 1 + f.Rows/groupRows; groups > keptGroups || f.Bytes < leastKeptBytes {
				return false
			}
		}
	}
	for n := range ast.All(p.parsed.Root) {
		if readsFile(n) { // which may change under its name
			return false
		}
	}
	return groups > 0
}
