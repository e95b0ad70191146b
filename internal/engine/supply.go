package engine

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A Supply provides files that are not on this machine yet. SQL names them by a placeholder, which a session replaces
// just before the engine sees it. So SQL can be built without waiting, and cannot run without its files.
type Supply struct {
	id      string // random, so that no user's text is a placeholder
	provide Provider
}

// A Provider gives the SQL that takes a placeholder's place. Release is called when the session ends.
type Provider func(ctx context.Context, request []byte) (sql string, release func(), err error)

const placeholderStart = "'tarn-supply:"

var supplies sync.Map

// NewSupply returns a supply that all engines of this process know, until it is closed.
func NewSupply(provide Provider) *Supply {
	s := &Supply{id: rand.Text(), provide: provide}
	supplies.Store(s.id, s)
	return s
}

// Close ends the supply.
func (s *Supply) Close() { supplies.Delete(s.id) }

// Placeholder is a literal that stands for what the provider makes of a request.
func (s *Supply) Placeholder(request []byte) string {
	return placeholderStart + s.id + ":" + base64.StdEncoding.EncodeToString(request) + "'"
}

// supplied is one placeholder's SQL.
type supplied struct {
	sql     string
	release func()
}

// supply replaces a statement's placeholders, side by side.
func (s *Session) supply(ctx context.Context, statement string) (string, error) {
	pieces := strings.Split(statement, placeholderStart)
	if len(pieces) == 1 {
		return statement, nil
	}
	if s.supplied == nil {
		s.supplied = map[string]*supplied{}
	}
	providers, providing := errgroup.WithContext(ctx)
	for _, piece := range pieces[1:] {
		key, _, closed := strings.Cut(piece, "'")
		id, encoded, _ := strings.Cut(key, ":")
		request, err := base64.StdEncoding.DecodeString(encoded)
		if from, known := supplies.Load(id); known && closed && err == nil && s.supplied[key] == nil {
			own := &supplied{}
			s.supplied[key] = own
			providers.Go(func() (err error) {
				own.sql, own.release, err = from.(*Supply).provide(providing, request)
				return err
			})
		}
	}
	if err := providers.Wait(); err != nil {
		for key, own := range s.supplied {
			if own.release == nil {
				delete(s.supplied, key)
			}
		}
		return "", err
	}
	for i, piece := range pieces[1:] {
		if key, rest, _ := strings.Cut(piece, "'"); s.supplied[key] != nil {
			pieces[i+1] = s.supplied[key].sql + rest
		} else {
			pieces[i+1] = placeholderStart + piece
		}
	}
	return strings.Join(pieces, ""), nil
}

func (s *Session) close() {
	_ = s.conn.Close() // it fails only if it is closed already
	for _, own := range s.supplied {
		own.release()
	}
}
