package collect

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/valyala/fasthttp"

	"tarn/internal/schema"
)

const (
	// firstRead is the most that a Content-Length reserves. Beyond it a client must send bytes to hold budget.
	firstRead = 64 << 10
	// unsizedRead is what is reserved at first for a body of unknown length.
	unsizedRead = 4 << 10
)

// A buffer holds a body, and charges the collector's byte budget as it grows.
type buffer struct {
	collector *Collector
	data      []byte
	charged   int
}

var (
	buffers  = sync.Pool{New: func() any { return new(buffer) }}
	inflater = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func (c *Collector) newBuffer() *buffer {
	b := buffers.Get().(*buffer)
	b.collector = c
	return b
}

func (b *buffer) release() {
	b.collector.Counters.OpenBytes.Add(-int64(b.charged))
	*b = buffer{data: b.data[:0]}
	if cap(b.data) <= 2*firstRead { // a large one would serve small bodies, outside the budget
		buffers.Put(b)
	}
}

// reserve makes room for size bytes in all, if the budget allows.
func (b *buffer) reserve(size int) *refusal {
	more := int64(size - b.charged)
	b.charged = size
	if b.collector.Counters.OpenBytes.Add(more) > b.collector.options.MaxOpenBytes {
		return overloaded
	}
	b.data = slices.Grow(b.data, size-len(b.data))
	return nil
}

// fill reads all of r, which is expected to hold size bytes.
func (b *buffer) fill(r io.Reader, size, limit int) *refusal {
	for {
		if len(b.data) == b.charged {
			// One byte beyond the end shows that it is the end.
			if refused := b.reserve(min(max(2*b.charged, min(size+1, firstRead)), limit+1)); refused != nil {
				return refused
			}
		}
		n, err := r.Read(b.data[len(b.data):b.charged])
		b.data = b.data[:len(b.data)+n]
		switch {
		case len(b.data) > limit:
			return tooLarge(limit)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadable(err)
		}
	}
}

func unreadable(err error) *refusal {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return tooSlow
	}
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		return longHeaders
	}
	return malformed
}

// receive reads a request's body as it was sent.
func (b *buffer) receive(ctx *fasthttp.RequestCtx, limit int) *refusal {
	size, body := ctx.Request.Header.ContentLength(), ctx.RequestBodyStream()
	switch {
	case body == nil:
		return nil
	case size > limit:
		return tooLarge(limit)
	case size < 0:
		return b.fill(body, unsizedRead, limit)
	}
	refused := b.fill(body, size, limit)
	if refused == nil && len(b.data) < size {
		return malformed
	}
	return refused
}

// readBody reads a request's body and decompresses it. The Content-Type is ignored: beacons say text/plain, and
// RudderStack says that its JSON is a form.
func (b *buffer) readBody(ctx *fasthttp.RequestCtx, limit int) *refusal {
	switch encoding := ctx.Request.Header.ContentEncoding(); {
	case len(encoding) == 0 || bytes.EqualFold(encoding, []byte("identity")):
		return b.receive(ctx, limit)
	case !bytes.EqualFold(encoding, []byte("gzip")):
		return badEncoding
	}
	// It is received whole first, so that a slow client holds no decompressor.
	packed := b.collector.newBuffer()
	defer packed.release()
	if refused := packed.receive(ctx, limit); refused != nil {
		return refused
	}
	r := inflater.Get().(*gzip.Reader)
	defer inflater.Put(r)
	if r.Reset(bytes.NewReader(packed.data)) != nil {
		return malformed
	}
	return b.fill(r, 4*len(packed.data), limit)
}

// discardBody reads what a refused client is still sending, within reason. Closing on unread bytes would reset the
// connection, and the client would never see the answer.
func discardBody(ctx *fasthttp.RequestCtx) {
	if body := ctx.RequestBodyStream(); body != nil {
		if _, err := io.CopyN(io.Discard, body, 8*schema.MaxBodyBytes); !errors.Is(err, io.EOF) {
			ctx.SetConnectionClose()
		}
	}
}
