package stream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tarn/internal/state"
)

// pages reads the messages of a partition, no faster than its broker likes.
type pages struct {
	remote    *Remote
	partition string
	cursor    cursor
	reached   Position
	pending   []message
	// rested is zero until the end was reached.
	rested time.Time
}

func (r *Remote) pages(ctx context.Context, partition string, from Position) (*pages, error) {
	at, index, err := from.offset()
	if err != nil {
		return nil, err
	}
	shard, err := r.shard(ctx, partition)
	if err != nil {
		return nil, err
	}
	return &pages{remote: r, partition: partition, cursor: r.broker.read(shard, at, index == lastIndex), reached: from}, nil
}

// fill leaves nothing pending only at the end of the partition.
func (p *pages) fill(ctx context.Context) error {
	for len(p.pending) == 0 {
		if err := sleep(ctx, time.Until(p.rested)); err != nil {
			return err
		}
		page, err := p.cursor.next(ctx)
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		} else if err != nil {
			return p.remote.failure(err)
		}
		loss := &Loss{Partition: p.partition, First: p.reached, Last: page.resumed.position(0), Trimmed: true}
		if p.pending = page.messages; len(p.pending) > 0 {
			p.reached = p.pending[len(p.pending)-1].offset.position(lastIndex)
		}
		if page.resumed != "" {
			return loss
		}
		if page.rest > 0 {
			p.rested = time.Now().Add(page.rest)
			break
		}
	}
	return nil
}

func (p *pages) Close() error { return nil }

// packReader gives the records of packs.
type packReader struct {
	*pages
	from Position
	// standing has the claims for the sessions of the pending packs, once they are made.
	standing map[string]state.PackClaim
	records  []Record
}

func (r *packReader) Poll(ctx context.Context) ([]Record, error) {
	for r.records = r.records[:0]; len(r.records) == 0; {
		if len(r.pending) == 0 {
			r.standing = nil
			if err := r.fill(ctx); err != nil || len(r.pending) == 0 {
				return nil, err
			}
		}
		if err := r.claim(ctx); err != nil {
			return nil, err
		}
		// A pack may unpack to far more than its size, so few are in memory at once.
		for size := 0; len(r.pending) > 0 && size < packBytes; r.pending = r.pending[1:] {
			m := r.pending[0]
			records, err := r.unpack(ctx, m)
			if err != nil && len(r.records) > 0 {
				break // the next poll meets it again
			}
			if errors.Is(err, errPieceGone) {
				r.pending = r.pending[1:]
				return nil, &Loss{Partition: r.partition, First: m.offset.position(0), Last: m.offset.position(lastIndex), Trimmed: true}
			} else if err != nil {
				return nil, err
			}
			for i, data := range records {
				if at := m.offset.position(lastIndex + 1 - len(records) + i); at >= r.from {
					r.records, size = append(r.records, Record{Position: at, Data: data}), size+len(data)
				}
			}
		}
	}
	return r.records, nil
}

func (r *packReader) claimOf(m message, id packID) state.PackClaim {
	return state.PackClaim{Session: id.sessionName(), Number: id.number, Place: r.partition + ":" + string(m.offset)}
}

// claim claims each session's last pending pack: only that one can have a copy.
func (r *packReader) claim(ctx context.Context) (err error) {
	if r.standing != nil {
		return nil
	}
	claims := map[string]state.PackClaim{}
	for _, m := range r.pending {
		if p := parsePack(m.data); p.kind == wholePack || p.kind == packIndex {
			if c := r.claimOf(m, p.id); c.Number > claims[c.Session].Number {
				claims[c.Session] = c
			}
		}
	}
	r.standing, err = r.remote.db.ClaimPacks(ctx, slices.Collect(maps.Values(claims)), time.Now())
	return err
}

// unpack gives at least one record, so that a reader's position reaches the partition's last.
func (r *packReader) unpack(ctx context.Context, m message) (records [][]byte, err error) {
	p := parsePack(m.data)
	own := r.claimOf(m, p.id)
	switch first, claimed := r.standing[own.Session]; {
	case p.kind == packPiece, p.kind == heartbeatPack, claimed && first.Number == own.Number && first != own:
		return [][]byte{nil}, nil
	case p.kind == wholePack:
		records = unpackBody(p.body)
	case p.kind == packIndex:
		var body []byte
		for _, at := range parseIndex(p.body) {
			piece, err := r.remote.piece(ctx, at, m.time)
			if err != nil {
				return nil, err
			}
			body = append(body, piece...)
		}
		records = unpackBody(body)
	}
	if records == nil {
		return [][]byte{m.data}, nil
	}
	return records, nil
}

var errPieceGone = errors.New("a piece of a pack has expired")

// piece reads a part of a pack that was written at some time.
func (r *Remote) piece(ctx context.Context, at place, written time.Time) ([]byte, error) {
	p := &pages{remote: r, cursor: r.broker.read(at.shard, at.offset, true)}
	switch err := p.fill(ctx); {
	case errors.As(err, new(*Loss)):
		return nil, errPieceGone
	case err != nil:
		return nil, err
	case len(p.pending) == 0 && time.Since(written) < time.Hour: // a new leader shows its last messages only after a while
		return nil, r.failure(errors.New("a piece of a pack cannot be read yet"))
	case len(p.pending) == 0 || p.pending[0].offset != at.offset:
		return nil, errPieceGone
	}
	return parsePack(p.pending[0].data).body, nil
}

// Wrap makes a record of another program's message.
type Wrap func(data []byte, written time.Time) []byte

// ReadPlain reads a partition whose messages are no packs, each as one record, until it first reaches the end.
func (r *Remote) ReadPlain(ctx context.Context, partition string, from Position, wrap Wrap) (Reader, error) {
	pages, err := r.pages(ctx, partition, from)
	if err != nil {
		return nil, err
	}
	return &plainReader{pages, wrap}, nil
}

type plainReader struct {
	*pages
	wrap Wrap
}

func (r *plainReader) Poll(ctx context.Context) (records []Record, err error) {
	if r.rested.IsZero() {
		if err := r.fill(ctx); err != nil {
			return nil, err
		}
	}
	for _, m := range r.pending {
		record := Record{Position: m.offset.position(lastIndex)}
		if len(m.data) > 0 {
			record.Data = r.wrap(m.data, m.time)
		}
		records = append(records, record)
	}
	r.pending = nil
	return records, nil
}
