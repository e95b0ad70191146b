package stream

import (
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
)

const (
	// lanes is how many packs a packer sends at once.
	lanes = 8
	// linger is how long records wait for company while another pack is on its way.
	linger = 10 * time.Millisecond
)

// A lane sends one pack at a time, and numbers them.
type lane struct {
	id      packID
	scratch []byte
}

// A bundle is the records of one pack. The caller that begins it also sends it.
type bundle struct {
	block *[]byte
	count int
	full  chan struct{}
	done  chan struct{}
	err   error
}

var blocks = sync.Pool{New: func() any { return new([]byte) }}

// packer gathers the records that wait at the same time into packs.
type packer struct {
	// send reports whether it stored the pack exactly once.
	send func(message []byte) (once bool, err error)
	// A pack leaves at once in the first lane, and in the others when it is full or has lingered.
	first, others chan *lane
	sending       sync.WaitGroup

	mu     sync.Mutex
	open   *bundle
	closed bool
}

func newPacker(send func([]byte) (bool, error)) *packer {
	p := &packer{send: send, first: make(chan *lane, 1), others: make(chan *lane, lanes-1)}
	p.first <- &lane{id: newSession()}
	for range lanes - 1 {
		p.others <- &lane{id: newSession()}
	}
	return p
}

func (p *packer) append(record []byte) error {
	if err := checkSize(record); err != nil {
		return err
	}
	b, began := p.join(record)
	if b == nil {
		return ErrClosed
	} else if began {
		p.dispatch(b)
	}
	<-b.done
	return b.err
}

func (p *packer) join(record []byte) (b *bundle, began bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, false
	}
	if b = p.open; b != nil && (len(*b.block)+len(record) > packBytes || b.count == lastIndex) {
		close(b.full)
		b = nil
	}
	if began = b == nil; began {
		b = &bundle{block: blocks.Get().(*[]byte), full: make(chan struct{}), done: make(chan struct{})}
		p.open = b
		p.sending.Add(1)
	}
	*b.block = appendRecord(*b.block, record)
	b.count++
	return b, began
}

func (p *packer) awaitLane(b *bundle) (l *lane, home chan *lane) {
	select {
	case l = <-p.first:
		return l, p.first
	case <-b.full:
	case <-time.After(linger):
	}
	select {
	case l = <-p.first:
		return l, p.first
	case l = <-p.others:
		return l, p.others
	}
}

func (p *packer) dispatch(b *bundle) {
	defer p.sending.Done()
	l, home := p.awaitLane(b)
	p.mu.Lock()
	if p.open == b {
		p.open = nil
	}
	p.mu.Unlock()

	l.id.number++
	body := s2.Encode(l.scratch[:cap(l.scratch)], *b.block)
	if len(*b.block) <= packBytes { // the memory of a large record is given back
		l.scratch, *b.block = body, (*b.block)[:0]
		blocks.Put(b.block)
	}
	once, err := p.send(pack{wholePack, l.id, body}.message())
	if !once {
		l.id = newSession()
	}
	b.err = err
	close(b.done)
	home <- l
}

func (p *packer) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sending.Wait()
}
