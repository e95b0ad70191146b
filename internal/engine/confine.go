package engine

import "fmt"

// Confinement limits an engine that runs strangers' SQL. It is no sandbox: any statement can read and write all of Dir,
// so it only backs up a check of the statement's tree.
type Confinement struct {
	// Dir holds the only files that can be opened, besides the engine's own spills.
	Dir string
	// MemoryBytes bounds DuckDB's buffers, and SpillBytes what it moves from them to disk.
	MemoryBytes, SpillBytes int64
}

// NewConfined is like New, but the engine has limits, and settings that cannot be changed.
func NewConfined(scratchDir string, c Confinement) *Engine {
	return &Engine{scratchDir: scratchDir, confined: &c}
}

func (c *Confinement) statements() string {
	return fmt.Sprintf(`SET memory_limit = '%d bytes'; SET max_temp_directory_size = '%d bytes';
		SET allowed_directories = [%s]; SET enable_external_access = false;
		SET allowed_configs = ['TimeZone', 'Calendar', 'parquet_metadata_cache']; SET lock_configuration = true`, c.MemoryBytes, c.SpillBytes, Literal(c.Dir))
}
