package source

import "context"

// Exists reports whether a path, which is no pattern, names a file. If not, the error may wrap fs.ErrNotExist.
func Exists(ctx context.Context, name string) (found bool, err error) {
	var in tree = disk{}
	if bucketName, _, remote := splitURL(name); remote {
		if in, err = connect(ctx, bucketName); err != nil {
			return false, err
		}
	}
	named, err := in.stat(name)
	return err == nil && !named.folder, err
}
