package archive

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/decode"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

// Damage is the error for a file that cannot be read, or that is missing between two others.
type Damage struct {
	// Name is the file's, or for a missing one the next file's folder.
	Name  string
	Hour  time.Time
	Cause error

	// file takes its place, and follows the position prior.
	file  file
	prior stream.Position
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged: %v; `tarn verify` says what to do", d.Name, d.Cause)
}

// A file starts with a frame that zstd skips: the last record of the file before it, and a CRC. So a gap shows.
const (
	skippable    = "\x50\x2a\x4d\x18"
	mostPriorLen = 256
)

func priorFrame(prior stream.Position) []byte {
	frame := append(binary.LittleEndian.AppendUint32([]byte(skippable), uint32(len(prior)+4)), prior...)
	return binary.LittleEndian.AppendUint32(frame, crc32.ChecksumIEEE([]byte(prior)))
}

// readPrior gives the empty position for a file that does not say.
func readPrior(r storage.Reader) stream.Position {
	start := make([]byte, min(r.Size(), mostPriorLen))
	if _, err := r.ReadAt(start, 0); err != nil || len(start) < 12 {
		return ""
	}
	prior := stream.Position(start[8:min(max(8, 4+int(binary.LittleEndian.Uint32(start[4:]))), len(start))])
	if !bytes.HasPrefix(start, priorFrame(prior)) {
		return ""
	}
	return prior
}

// watched remembers whether the store failed, which says nothing about the file.
type watched struct {
	storage.Reader
	failed error
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.Reader.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO) {
		w.failed = err
	}
	return n, err
}

// read gives emit a file's events, once all of it is known to be intact: a frame's checksum comes only at its end.
func (a *Archive) read(f file, r storage.Reader, emit func(decode.Event) error) error {
	damage, in := &Damage{Name: a.name(f), Hour: f.hour, file: f}, &watched{Reader: r}
	if r.Size() == 0 && (!f.oldest || time.Since(f.hour) < time.Hour) { // else it has expired
		damage.Cause = errors.New("it is empty")
		return damage
	}
	plain, err := zstd.NewReader(io.NewSectionReader(in, 0, r.Size()), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	_, damage.Cause = plain.WriteTo(io.Discard)
	if plain.Close(); in.failed != nil {
		return in.failed
	} else if damage.Cause != nil {
		return damage
	}
	return readFile(damage.Name, io.NewSectionReader(r, 0, r.Size()), func(e decode.Event) error {
		if p := e.Position; p.Partition != f.partition || p.Record < f.first || p.Record > f.last {
			damage.Cause = errors.New("it holds the events of another file")
			return damage
		}
		return emit(e)
	})
}

// Check reads every file.
func (a *Archive) Check(ctx context.Context) (checked Usage, found []*Damage, err error) {
	files, _, err := a.list()
	var last stream.Position
	for i := 0; i < len(files) && err == nil; i++ {
		f := files[i]
		if f.oldest {
			last = ""
		}
		var prior stream.Position
		prior, err = a.checkFile(ctx, f)
		if damage, ok := errors.AsType[*Damage](err); ok {
			damage.prior, found, err = last, append(found, damage), nil
		} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrChanged) { // joined or expired since the listing
			err = nil
		} else if !f.oldest && last < prior && prior < f.first {
			found = append(found, &Damage{
				Name: path.Dir(a.name(f)), Hour: f.hour, Cause: fmt.Errorf("the files of the partition %s after the record %s and up to %s are missing", f.partition, last, prior),
				file: file{hour: files[i-1].hour, partition: f.partition, first: prior, last: prior}, prior: last,
			})
		}
		checked.Files, checked.Bytes, last = checked.Files+1, checked.Bytes+f.size, f.last
	}
	return checked, found, err
}

func (a *Archive) checkFile(ctx context.Context, f file) (prior stream.Position, err error) {
	r, err := a.store.Open(a.name(f))
	if err != nil {
		return "", err
	}
	defer r.Close()
	return readPrior(r), a.read(f, r, func(decode.Event) error { return ctx.Err() })
}

// Discard puts a file without events in the place of a damaged one.
func (a *Archive) Discard(ctx context.Context, d *Damage) error {
	lock, err := a.takeOver(ctx, d.file.partition)
	if err != nil {
		return err
	}
	defer lock.Release()
	return a.hollow(d.file, d.prior)
}
