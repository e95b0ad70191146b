package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	mostParts = 10_000
	// partsAtOnce leaves slots for others while a large file goes up.
	partsAtOnce = 8
	// uploadKey is an object's metadata that tells which upload made it.
	uploadKey = "tarn-upload"
)

// Upload is a Writer of a file that gets its name last. Close only frees its local space.
type Upload struct {
	*Scratch
	store *S3
}

// NewUpload starts one.
func (s *S3) NewUpload() (*Upload, error) {
	scratch, err := s.newScratch()
	return &Upload{scratch, s}, err
}

func (s *S3) newScratch() (*Scratch, error) {
	if s.ScratchDir != "" {
		_ = os.MkdirAll(s.ScratchDir, 0o755) // making the file tells
	}
	return NewScratch(s.ScratchDir)
}

// Sync implements Writer. Nothing is durable before it is sent.
func (*Upload) Sync() error { return nil }

// Replace stores what was written under a name, whole or not at all, in place of any file of that name.
func (u *Upload) Replace(name string) error { return u.send(name, true) }

func (u *Upload) send(name string, replace bool) error {
	return u.store.upload(context.Background(), name, u.Scratch, u.Size(), replace)
}

func (s *S3) upload(ctx context.Context, name string, content io.ReaderAt, size int64, replace bool) (err error) {
	mark := map[string]string{uploadKey: rand.Text()}
	var unless *string
	if !replace {
		unless = new("*")
	}
	if size > 2*pieceBytes {
		err = s.uploadParts(ctx, name, content, size, mark, unless)
	} else {
		err = s.request(ctx, "write", name, func(ctx context.Context, client *s3.Client) error {
			_, err := client.PutObject(ctx, &s3.PutObjectInput{
				Bucket: &s.bucket, Key: s.key(name), Body: io.NewSectionReader(content, 0, size), Metadata: mark, IfNoneMatch: unless,
			})
			return err
		})
	}
	if err == nil {
		return nil
	}
	// An attempt whose answer was lost may have worked. The next then finds the name taken, or the upload gone.
	if head, unknown := s.head(ctx, name); unknown == nil && head.Metadata[uploadKey] == mark[uploadKey] {
		return nil
	}
	return err
}

func (s *S3) uploadParts(ctx context.Context, name string, content io.ReaderAt, size int64, mark map[string]string, unless *string) error {
	var id *string
	var checksum types.ChecksumAlgorithm
	if s.client.Load().Options().RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		checksum = types.ChecksumAlgorithmCrc32 // which the SDK then sends with each part
	}
	write := func(ctx context.Context, call func(context.Context, *s3.Client) error) error {
		return s.request(ctx, "write", name, call)
	}
	err := write(ctx, func(ctx context.Context, client *s3.Client) error {
		begun, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &s.bucket, Key: s.key(name), Metadata: mark, ChecksumAlgorithm: checksum})
		if err == nil {
			id = begun.UploadId
		}
		return err
	})
	if err != nil {
		return err
	}
	partBytes := max(pieceBytes, size/mostParts+1)
	parts := make([]types.CompletedPart, (size+partBytes-1)/partBytes)
	senders, sending := errgroup.WithContext(ctx)
	senders.SetLimit(partsAtOnce)
	for i := range parts {
		senders.Go(func() error {
			return write(sending, func(ctx context.Context, client *s3.Client) error {
				offset, number := int64(i)*partBytes, new(int32(i+1))
				sent, err := client.UploadPart(ctx, &s3.UploadPartInput{
					Bucket: &s.bucket, Key: s.key(name), UploadId: id, PartNumber: number, ChecksumAlgorithm: checksum,
					Body: io.NewSectionReader(content, offset, min(partBytes, size-offset)),
				})
				if err == nil {
					parts[i] = types.CompletedPart{PartNumber: number, ETag: sent.ETag, ChecksumCRC32: sent.ChecksumCRC32}
				}
				return err
			})
		})
	}
	if err = senders.Wait(); err == nil {
		err = write(ctx, func(ctx context.Context, client *s3.Client) error {
			_, err := client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: &s.bucket, Key: s.key(name), UploadId: id, IfNoneMatch: unless, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
			})
			return err
		})
	}
	if err == nil {
		return nil
	}
	return errors.Join(err, write(context.WithoutCancel(ctx), func(ctx context.Context, client *s3.Client) error {
		_, err := client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: s.key(name), UploadId: id})
		if codeOf(err) == "NoSuchUpload" {
			return nil
		}
		return err
	}))
}
