package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/sample"
)

// untidy makes a generator of the sample events with each line changed.
func untidy(change func(line []byte, random *rand.Rand) []byte) func(io.Writer, sample.Options) error {
	return func(w io.Writer, o sample.Options) error {
		tidy, pipe := io.Pipe()
		defer tidy.Close()
		go func() { pipe.CloseWithError(sample.Events(pipe, o)) }()
		lines, out, random := bufio.NewScanner(tidy), bufio.NewWriter(w), rand.New(rand.NewPCG(o.Seed, 0))
		for lines.Scan() {
			fmt.Fprintf(out, "%s\n", change(lines.Bytes(), random))
		}
		if err := lines.Err(); err != nil {
			return err
		}
		return out.Flush()
	}
}

// shuffleKeys gives every object an order of its own, as programs that write from a hash map do.
func shuffleKeys(value []byte, random *rand.Rand) []byte {
	var object map[string]json.RawMessage
	if value[0] != '{' || json.Unmarshal(value, &object) != nil {
		return value
	}
	keys := slices.Sorted(maps.Keys(object))
	random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	for i, key := range keys {
		keys[i] = fmt.Sprintf("%q:%s", key, shuffleKeys(object[key], random))
	}
	return []byte("{" + strings.Join(keys, ",") + "}")
}

var escapes = strings.NewReplacer(`"com.demo.`, `"com\/d\u00e9mo\/`, `"u_`, `"\"u\"\t`, `"free"`, `"\u514d\u8d39"`, `"ios"`, `"\ud83c\udf4e"`)

func addEscapes(line []byte, _ *rand.Rand) []byte { return []byte(escapes.Replace(string(line))) }

// addLongText adds 1 to 3 KB of words, as a stack trace or a comment has.
func addLongText(line []byte, random *rand.Rand) []byte {
	line = append(bytes.Clone(line[:len(line)-1]), `,"message":"`...)
	for end := len(line) + 1000 + random.IntN(2000); len(line) < end; {
		line = append(strconv.AppendUint(line, 1e6+7919*random.Uint64N(5000), 36), ' ')
	}
	return append(line, `."}`...)
}

// addSparseFields adds ten of 700 fields, half of them numbers.
func addSparseFields(line []byte, random *rand.Rand) []byte {
	line = bytes.Clone(line[:len(line)-1])
	for tenth := range 10 {
		if field := tenth*70 + random.IntN(70); field%2 == 0 {
			line = fmt.Appendf(line, `,"field_%d":%d`, field, random.IntN(1000))
		} else {
			line = fmt.Appendf(line, `,"field_%d":"value-%d"`, field, random.IntN(50))
		}
	}
	return append(line, '}')
}
