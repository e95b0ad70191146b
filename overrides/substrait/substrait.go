// Package substrait replaces the module that holds Substrait's catalog of functions, and has none.
//
// iceberg-go parses that catalog when a process starts, which takes longer than most commands do. It needs it only to
// filter rows with Arrow, and Tarn reads rows itself.
package substrait

import "embed"

//go:embed extensions
var extensions embed.FS

// GetSubstraitExtensionsFS is all that substrait-go asks of the module.
func GetSubstraitExtensionsFS() embed.FS { return extensions }
