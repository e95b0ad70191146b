package source

import (
	"context"
	"slices"
	"strings"
)

// Reattach makes objects readable that another process has listed. Reading one that has changed since fails.
func Reattach(ctx context.Context, listed []File) (files []File, err error) {
	files = slices.Clone(listed)
	buckets := map[string]*bucket{}
	for i, f := range files {
		name, key, _ := splitURL(f.Path)
		if buckets[name] == nil {
			if buckets[name], err = connect(ctx, name); err != nil {
				return nil, err
			}
		}
		etag := `"` + f.Stamp[:max(0, strings.LastIndexByte(f.Stamp, '-'))] + `"`
		files[i].object = buckets[name].node(&key, &etag, &f.Size).object
	}
	return files, nil
}
