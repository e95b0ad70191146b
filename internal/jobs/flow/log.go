package flow

import (
	"sync"
	"unicode/utf8"

	"tarn/internal/schema"
)

// runLog holds the end of what a run has written and the database lacks.
type runLog struct {
	draining, mu sync.Mutex
	text         []byte
	midLine      bool
}

// Write implements io.Writer.
func (l *runLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, p...); len(l.text) > 4*schema.MaxJobLogBytes {
		l.text = append(l.text[:0], l.text[len(l.text)-2*schema.MaxJobLogBytes:]...)
	}
	if len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
	}
	return len(p), nil
}

// line is for when no program writes.
func (l *runLog) line(text string) {
	if l.midLine {
		text = "\n" + text
	}
	_, _ = l.Write([]byte(text + "\n"))
}

func (l *runLog) pending() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.text) > 0
}

// drain hands over the text up to its last whole character, and keeps it if that fails.
func (l *runLog) drain(store func(text string) error) error {
	l.draining.Lock()
	defer l.draining.Unlock()
	l.mu.Lock()
	end := len(l.text)
	for i := end - 1; i >= max(0, end-utf8.UTFMax); i-- {
		if utf8.RuneStart(l.text[i]) {
			if !utf8.FullRune(l.text[i:]) {
				end = i
			}
			break
		}
	}
	text := string(l.text[:end])
	l.text = l.text[end:]
	l.mu.Unlock()
	err := store(text)
	if err != nil {
		l.mu.Lock()
		l.text = append([]byte(text), l.text...)
		l.mu.Unlock()
	}
	return err
}
