package export

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zeebo/xxh3"

	"tarn/internal/lake"
	"tarn/internal/storage"
)

// A lock in S3 outlives a killed process, so its holder rewrites it all the time. It stops work well before another
// export may take a lock that has stood still. Each side goes by its own clock.
const (
	renewEvery = 3 * time.Second
	giveUpAt   = 20 * time.Second
	takeOverAt = 40 * time.Second
)

var errLockLost = errors.New("the export could not keep its lock on the destination, and stopped: run it again")

// prefix is a destination in S3.
type prefix struct {
	workplace
	client      *s3.Client
	bucket, key string
	// holder stands for the workplace. If S3's lock names it, the process that took that lock is dead.
	holder  string
	etag    *string
	release func()
}

func openPrefix(ctx context.Context, l *lake.Lake, url string) (context.Context, destination, error) {
	client, bucket, key, err := storage.ConnectS3(ctx, strings.TrimRight(url, "/"))
	if err != nil {
		return ctx, nil, err
	}
	if key != "" && !fs.ValidPath(key) {
		return ctx, nil, errors.New("the prefix has an empty, . or .. part")
	}
	for _, own := range []string{"tables", lake.ArchiveDir} {
		if strings.HasPrefix(storage.S3Scheme+path.Join(bucket, key)+"/", l.Where(own)+"/") {
			return ctx, nil, errors.New("it is inside the lake: export to a prefix of its own")
		}
	}
	p := &prefix{client: client, bucket: bucket, key: key}
	name := fmt.Sprintf("export-%x", xxh3.HashString(p.url()))
	lockPath := l.Path("locks/" + name)
	host, err := os.Hostname()
	if err = errors.Join(err, os.MkdirAll(path.Dir(lockPath), 0o755), os.MkdirAll(l.ScratchDir(), 0o755)); err != nil {
		return ctx, nil, err
	}
	if p.workplace, err = takeWorkplace(ctx, lockPath, path.Join(l.ScratchDir(), name)); err != nil {
		return ctx, nil, err
	}
	p.holder = fmt.Sprintf("%x ", xxh3.HashString(host+lockPath))
	if err := p.takeLock(ctx); err != nil {
		p.workplace.close()
		return ctx, nil, err
	}
	return p.keepLock(ctx), p, nil
}

func (p *prefix) takeLock(ctx context.Context) error {
	var seen string
	for since := time.Now(); ; {
		held, etag, err := p.get(ctx, lockFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if string(held) != seen {
			seen, since = string(held), time.Now()
		}
		if len(held) == 0 || strings.HasPrefix(seen, p.holder) || time.Since(since) > takeOverAt {
			p.etag = etag
			if err := p.writeLock(ctx, p.holder+rand.Text()); !lostRace(err) {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for another export: %w", ctx.Err())
		case <-time.After(10 * lockPoll):
		}
	}
}

// writeLock succeeds only if the lock is as this export last saw it. An empty one is free.
func (p *prefix) writeLock(ctx context.Context, content string) error {
	request := &s3.PutObjectInput{Bucket: &p.bucket, Key: p.keyOf(lockFile), Body: strings.NewReader(content), IfMatch: p.etag}
	if p.etag == nil {
		request.IfNoneMatch = new("*")
	}
	response, err := p.client.PutObject(ctx, request)
	if err == nil {
		p.etag = response.ETag
	}
	return err
}

func (p *prefix) keepLock(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(giveUpAt, func() { cancel(errLockLost) })
	renew := func(content string) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveUpAt/2)
		defer cancel()
		return p.writeLock(ctx, content)
	}
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-done:
				return
			case <-time.After(renewEvery):
			}
			started := time.Now()
			if err := renew(p.holder + rand.Text()); err == nil {
				expiry.Reset(giveUpAt - time.Since(started))
			} else if lostRace(err) {
				cancel(errLockLost)
			}
		}
	}()
	p.release = func() {
		close(done)
		<-stopped
		expiry.Stop()
		cancel(nil)
		_ = renew("") // else it expires
	}
	return ctx
}

func lostRace(err error) bool {
	return storage.StatusOf(err) == http.StatusPreconditionFailed || storage.StatusOf(err) == http.StatusConflict
}

func (p *prefix) close() {
	p.release()
	p.workplace.close()
}

func (p *prefix) url() string { return "s3://" + path.Join(p.bucket, p.key) }

func (p *prefix) keyOf(name string) *string { return new(strings.TrimPrefix(p.key+"/"+name, "/")) }

func (p *prefix) list(ctx context.Context) (entries []entry, err error) {
	start := p.keyOf("")
	for pages := s3.NewListObjectsV2Paginator(p.client, &s3.ListObjectsV2Input{Bucket: &p.bucket, Prefix: start}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") {
				entries = append(entries, entry{strings.TrimPrefix(key, *start), aws.ToInt64(o.Size)})
			}
		}
	}
	return entries, nil
}

func (p *prefix) get(ctx context.Context, name string) (content []byte, etag *string, err error) {
	response, err := p.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &p.bucket, Key: p.keyOf(name)})
	if storage.StatusOf(err) == http.StatusNotFound {
		return nil, nil, fs.ErrNotExist
	} else if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	return content, response.ETag, err
}

func (p *prefix) read(ctx context.Context, name string) ([]byte, error) {
	content, _, err := p.get(ctx, name)
	return content, err
}

func (p *prefix) put(ctx context.Context, name string, content io.ReadSeeker) error {
	_, err := p.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &p.bucket, Key: p.keyOf(name), Body: content})
	return err
}

func (p *prefix) write(ctx context.Context, name string, content []byte) error {
	return p.put(ctx, name, bytes.NewReader(content))
}

func (p *prefix) move(ctx context.Context, staged, name string) error {
	f, err := os.Open(staged)
	if err != nil {
		return err
	}
	return errors.Join(p.put(ctx, name, f), f.Close(), os.Remove(staged))
}

func (p *prefix) remove(ctx context.Context, name string) error {
	_, err := p.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &p.bucket, Key: p.keyOf(name)})
	return err
}
