package wrangle

import (
	"bufio"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"tarn/internal/clock"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// Reading says how files are to be read, where they do not say it themselves.
type Reading struct {
	// TimeFormat describes the time column's values.
	TimeFormat string `json:"time_format,omitempty"`
	// Zone is the zone of times that name none.
	Zone     string `json:"zone,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	// Columns names the columns of a CSV file that has no header, or replaces those in the line Header.
	Columns []string `json:"columns,omitempty"`
	// Header is the line of a CSV file that names the columns, or 0 to find it.
	Header  int     `json:"header,omitempty"`
	Decimal Decimal `json:"decimal,omitempty"`
	// As is empty or AsSegment, and AppID the app of such events.
	As    string `json:"as,omitempty"`
	AppID string `json:"app_id,omitempty"`
}

// Options configure a Wrangler.
type Options struct {
	Reading
	// Def is the table that the rows are for, or nil for a new one.
	Def *schema.Table
	// Time is the time column that the user named, if any. An object that has it is an event, and no envelope.
	Time string
	// Declared is the declaration of a table that the rows are the first of. Def has its own.
	Declared schema.Declaration
	// Screen suppresses people and anonymizes values. It may be nil.
	Screen *privacy.Screen
	// Workers is how many goroutines will parse or convert at once.
	Workers int
	// ScratchDir is where rows are spooled.
	ScratchDir string
}

// Wrangler holds the rows of one load between its passes. Its use is: UseTime, Workers that parse chunks, Finish,
// Fit, and then a Converter for each of the Pieces.
type Wrangler struct {
	options  Options
	zone     *time.Location
	encoding encoding.Encoding // nil for UTF-8
	latest   int64
	registry *registry
	spool    *spool
	dialects sync.Map // a CSV file's first line to its *dialect

	time, timeSpelling string
	clock              clock.Clock
	grain              schema.Grain
	restoring          bool // each row has its own _source

	mu      sync.Mutex
	origins []*Origin
	workers []*Worker
}

// Check reports what is wrong with the settings, whatever the files.
func (r Reading) Check() error {
	_, _, err := r.load()
	return errors.Join(err, r.checkAs())
}

func (r Reading) load() (zone *time.Location, enc encoding.Encoding, err error) {
	if zone, err = schema.Zone(r.Zone); err != nil {
		return nil, nil, err
	}
	if r.Encoding != "" {
		if enc, err = htmlindex.Get(r.Encoding); err != nil {
			return nil, nil, fmt.Errorf("unknown --encoding %q: use a name such as windows-1252, latin1, shift_jis or utf-16le", r.Encoding)
		}
		if name, _ := htmlindex.Name(enc); name == "utf-8" {
			enc = nil // its decoder would replace bad bytes in silence
		}
	}
	_, err = clock.New("", r.TimeFormat, zone)
	return zone, enc, err
}

// New starts a load. Close frees its spool.
func New(options Options) (*Wrangler, error) {
	zone, enc, err := options.load()
	if err != nil {
		return nil, err
	}
	file, err := storage.NewScratch(options.ScratchDir)
	if err != nil {
		return nil, err
	}
	var existing []schema.Column
	if options.Def != nil {
		existing, options.Declared = options.Def.Columns, options.Def.Declared
	}
	return &Wrangler{
		options: options, zone: zone, encoding: enc, registry: newRegistry(existing),
		latest: time.Now().AddDate(schema.MaxYearsAhead, 0, 0).UnixMicro(),
		spool:  &spool{file: file, extents: map[int32][]storage.Extent{}},
	}, nil
}

// Close frees the spool.
func (w *Wrangler) Close() error { return w.spool.file.Close() }

// UseTime names the column that gives each row its time and its day. Without it, rows have neither.
func (w *Wrangler) UseTime(column schema.Column) (err error) {
	w.time, w.timeSpelling, w.grain = column.Name, column.Spelling, schema.Daily
	w.clock, err = clock.New(column.Name, w.options.TimeFormat, w.zone)
	return err
}

// readTime reads a cell of a time column.
func (w *Wrangler) readTime(c *clock.Clock, k kind, value []byte) (clock.Reading, error) {
	switch k {
	case kindTimestamp:
		return clock.Reading{Micros: word(value)}, nil
	case kindDate:
		return clock.Reading{Micros: clock.Stamp{Micros: word(value) * schema.MicrosPerDay}.In(w.zone)}, nil
	case kindLong, kindDouble:
		return c.Read(appendText(nil, k, value))
	default:
		return c.Read(value)
	}
}

// Time is the column that UseTime named.
func (w *Wrangler) Time() string { return w.time }

// Worker makes a parser for one goroutine.
func (w *Wrangler) Worker() *Worker {
	worker := w.newWorker()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.workers = append(w.workers, worker)
	return worker
}

func (w *Wrangler) newWorker() *Worker {
	return &Worker{
		spoolBuffer: spoolBuffer{screen: w.options.Screen.Fork(), spool: w.spool, limit: firstBufferBytes, most: max(firstBufferBytes, allBuffersBytes/w.options.Workers)},
		wrangler:    w, clock: w.clock, time: w.time, judged: w.options.Declared.HasRules(), csv: bufio.NewReaderSize(nil, 64<<10),
		slotted: map[uint32]*field{}, names: map[string]*presence{},
	}
}

// Parse adds a chunk's records to the spool, or to its rejects.
func (w *Worker) Parse(c *Chunk) error {
	w.origin, w.kept = c.origin, 0
	for _, r := range c.refused {
		if err := w.setAside(rejection{origin: w.origin, line: r.line, raw: r.raw, reason: r.reason, final: true}, rejectedRows); err != nil {
			return err
		}
	}
	err := c.parse(w, c)
	c.origin.rows.Add(w.kept)
	return err
}

// Finish ends the first pass, once no worker parses any more.
func (w *Wrangler) Finish() error {
	for _, worker := range w.workers {
		if err := worker.flush(); err != nil {
			return err
		}
		worker.report(w.registry.slots)
	}
	w.workers = nil
	return w.settleOrder()
}

// report adds what the worker has seen to the slots.
func (w *Worker) report(slots []slot) {
	for number, f := range w.slotted {
		s := &slots[number]
		s.seen, s.shared = s.seen|f.seen, s.shared || f.name.shared
		if s.example == "" && f.seen&isText != 0 && f.patience > 0 {
			s.example = f.example
		}
	}
}

// allPiecesBytes bounds the rows that are being sorted at once. It is most of a load's memory.
const allPiecesBytes = 288 << 20

// Pieces are the rows that were kept, by partition.
func (w *Wrangler) Pieces() (pieces []Piece) {
	for _, partition := range w.spool.partitions() {
		pieces = append(pieces, w.spool.pieces(partition, w.pieceBytes())...)
	}
	return pieces
}

// RejectedPieces are the rows that were set aside.
func (w *Wrangler) RejectedPieces() []Piece {
	pieces := append(w.spool.pieces(rejectedRows, w.pieceBytes()), w.spool.pieces(failedRows, w.pieceBytes())...)
	for i := range pieces {
		pieces[i].Partition = 0
	}
	return pieces
}

func (w *Wrangler) pieceBytes() int64 { return allPiecesBytes / int64(max(2, w.options.Workers)) }
