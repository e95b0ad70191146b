package output

import (
	"bufio"
	"encoding/json"

	"tarn/internal/engine"
	"tarn/internal/query"
)

// jsonSink writes {"columns":[…],"rows":[[…],…],"stats":{…}}, or with records, [{…},…].
type jsonSink struct {
	out     *bufio.Writer
	records bool
	columns []string
	started bool
}

func (s *jsonSink) Begin(columns []string) error {
	s.columns = columns
	var head []byte
	if !s.records {
		head = append(appendArray([]byte(`{"columns":`), cellsOf(columns)), `,"rows":`...)
	}
	_, err := s.out.Write(append(head, '['))
	return err
}

func (s *jsonSink) Row(cells []engine.Cell) error {
	row := s.out.AvailableBuffer()
	if s.started {
		row = append(row, ',')
	}
	s.started = true
	if s.records {
		row = engine.AppendObject(row, s.columns, cells)
	} else {
		row = appendArray(row, cells)
	}
	_, err := s.out.Write(row)
	return err
}

func (s *jsonSink) End(summary query.Summary) error {
	tail := []byte{']'}
	if !s.records {
		fields, err := json.Marshal(summary)
		if err != nil {
			return err
		}
		tail = append(append(tail, ','), fields[1:]...) // they go on in the object that is open
	}
	if _, err := s.out.Write(append(tail, '\n')); err != nil {
		return err
	}
	return s.out.Flush()
}

func appendArray(dst []byte, cells []engine.Cell) []byte {
	dst = append(dst, '[')
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = cell.AppendJSON(dst)
	}
	return append(dst, ']')
}
