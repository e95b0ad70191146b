package schema

// The limits on input. docs/loading.md states them for users.
const (
	// MaxRecordBytes bounds one record after decompression, and with it the memory that a file without line ends can take.
	MaxRecordBytes = 16 << 20
	// MaxDepth bounds the nesting of a record, and with it the parser's stack.
	MaxDepth = 64
	// MaxColumns bounds a table's width, since every file and manifest lists every column. Further fields go to _extra.
	MaxColumns = 1000
	// MaxIndexed is how many attributes get sketches by default. Each costs up to 8 bytes a row.
	MaxIndexed = 8
	// MaxIndexedValues is how many values an attribute may show in a sample and still get sketches by default.
	MaxIndexedValues = 256
)
