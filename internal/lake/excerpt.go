package lake

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
	"tarn/internal/memo"
	"tarn/internal/storage"
)

// Nothing can make the engine skip a row group, so one that is not fetched must not be in the file that it is given.
// Where few are needed, it gets an excerpt: a file of its own in the cache.

// neededGroups lists the row groups with rows that a request may need.
func (request *fetchRequest) neededGroups(groups []columnar.Group) (needed []int) {
	var rows int64
	for i := range groups {
		if request.FirstRows > 0 && rows >= request.FirstRows {
			break
		}
		if request.Within == nil || request.Within.mayMatch(asFile(&groups[i])) {
			needed, rows = append(needed, i), rows+int64(groups[i].Rows)
		}
	}
	return needed
}

// asFile describes a row group to a filter. A chunk that holds a NaN has no bounds, and so may match anything.
func asFile(group *columnar.Group) *File {
	stats := map[int]ColumnStats{}
	for i := range group.Chunks {
		c := &group.Chunks[i]
		stats[c.FieldID] = ColumnStats{Nulls: c.Nulls, Low: c.Low, High: c.High}
	}
	f := &File{Rows: int64(group.Rows)}
	f.setStats(stats)
	return f
}

// fetchExcerpt opens what a request needs of a file: an excerpt, or else the file itself.
func (r *remote) fetchExcerpt(ctx context.Context, f fetchedFile, request *fetchRequest) (*storage.Copy, error) {
	if !f.Divisible || request.Within == nil && request.FirstRows == 0 {
		return r.fetch(ctx, f, request)
	}
	file, err := r.cache.OpenPart(ctx, f.Name, f.Bytes)
	if err != nil {
		return nil, blame(f.Name, err)
	}
	defer file.Close()
	groups, err := r.groupsOf(ctx, f, file)
	if err != nil {
		return nil, err
	}
	ids, needed := fieldIDs(request.Columns), request.neededGroups(groups)
	var all []storage.Extent
	for i := range groups {
		all = append(all, chunkExtents(&groups[i], ids, 0)...)
	}
	// A copy pays only if it spares a good part of the download.
	if len(all) == 0 || !groups[0].Own || 4*len(needed) > 3*len(groups) || file.Lacking(all...) == nil {
		return r.fetch(ctx, f, request)
	}
	name := fmt.Sprintf("%s.%x.parquet", f.Name, xxh3.HashString128(fmt.Sprint(needed, ids)).Bytes())
	excerpt, err := r.cache.OpenMade(ctx, name, func() (storage.Content, error) {
		if err := f.fetchGroups(file, groups, needed, request.Columns); err != nil {
			return storage.Content{}, err
		}
		excerpt, err := columnar.NewExcerpt(file, f.Bytes, path.Base(name), needed, ids)
		if err != nil {
			return storage.Content{}, err
		}
		return storage.Content{Reader: excerpt.Reader(file), Size: excerpt.Size}, nil
	})
	if err != nil {
		return nil, blame(f.Name, err)
	}
	_, _, err = memo.Get(ctx, r.needs, needKey{name: name}, func() (bool, int, error) {
		copied := &File{Name: name, Bytes: excerpt.Size()}
		return true, 256, Damaged(f.Name, copied.CheckSeal(blamingReader{excerpt, f.Name}, request.Columns))
	})
	if err != nil {
		return nil, errors.Join(err, excerpt.Close())
	}
	return excerpt, nil
}
