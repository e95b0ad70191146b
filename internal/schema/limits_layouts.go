package schema

// The limits on exports and on the doctor. docs/sql/export.md and docs/operating/doctor.md state them for users.
const (
	// MaxExportFolders bounds the folders of one exported day. Each is a file, and a request for every reader.
	MaxExportFolders = 10_000
	// MaxExaminedFiles is how many files of a folder the doctor opens, and MaxExaminedBytes how much it reads of them
	// together. Names and sizes are judged for all.
	MaxExaminedFiles = 1000
	MaxExaminedBytes = 128 << 20
	// MaxDDLBytes bounds a file of DDL. Athena takes 256 KiB in a statement.
	MaxDDLBytes = 64 << 20
)
