package archive

import "tarn/internal/storage"

// On has the archive keep its files in S3, unless bucket is nil. Drafts are then local files without a name, so a
// dead copier leaves nothing on its machine.
func (a *Archive) On(bucket *storage.S3) *Archive {
	if bucket != nil {
		a.store, a.bucket = bucket, bucket
	}
	return a
}

// harden makes sure of a file whose writer may have died before it synced the name. What S3 lists is durable.
func (a *Archive) harden(f file) error {
	if a.bucket != nil {
		return nil
	}
	return a.folder.Harden(a.name(f), f.size)
}
