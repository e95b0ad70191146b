package damage

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/app"
	"tarn/internal/lake"
	"tarn/internal/testenv/tarntest"
	"tarn/internal/verify"
)

// A kind is some files of the lake, by their names in it.
type kind struct {
	name  string
	files []string
	// lossless says that a repair brings every answer back.
	lossless bool
}

func (o *original) kinds() []kind {
	l, err := lake.Open(o.Context(), o.Lake)
	require.NoError(o, err)
	defer l.Close()
	names, err := l.Tables(o.Context())
	require.NoError(o, err)
	of := func(prefix string, pick func(*lake.Table) []string) (files []string) {
		for _, name := range names {
			if name == prefix || strings.HasSuffix(prefix, "_") && strings.HasPrefix(name, prefix) {
				t, err := l.Table(o.Context(), name)
				require.NoError(o, err)
				files = append(files, pick(t)...)
			}
		}
		return files
	}
	data := func(t *lake.Table) (files []string) {
		for _, f := range t.Files {
			files = append(files, f.Name)
		}
		return files
	}
	deletes := func(t *lake.Table) (files []string) {
		for _, f := range t.Files {
			files = append(files, data(&lake.Table{Files: f.Deletes})...)
		}
		return files
	}
	attached := func(key string) func(*lake.Table) []string {
		return func(t *lake.Table) (files []string) {
			for _, name := range t.Attachments(key) {
				files = append(files, path.Join("tables", t.Name, "metadata", name))
			}
			return files
		}
	}
	glob := func(pattern string) []string {
		files, _ := filepath.Glob(filepath.Join(o.Lake, pattern))
		for i := range files {
			files[i], _ = filepath.Rel(o.Lake, files[i])
		}
		return files
	}
	return []kind{
		{"data", of("ads", data), false},
		{"deletes", of("ads", deletes), false},
		{"metadata", of("ads", func(t *lake.Table) []string { return t.MetadataFiles()[:1] }), true},
		{"manifest list", of("ads", func(t *lake.Table) []string { return t.MetadataFiles()[1:2] }), true},
		{"manifests", of("ads", func(t *lake.Table) []string { return t.MetadataFiles()[2:] }), true},
		{"ledgers", of("ads", attached("ledger")), true},
		{"progress", of("ads", attached("attribution.clicked")), true},
		{"deleted events", of("events", attached("deleted")), true},
		{"sketches", append(of("ads_sketches", data), of("ads_sketches_monthly", data)...), true},
		{"sample", of("ads_user_sample", data), true},
		{"rollups", of("ads_rollup_", data), true},
		{"derived metadata", of("ads_", (*lake.Table).MetadataFiles), true},
		{"id index", glob("ids/ads/*.ids"), true},
		{"results", glob("results/*"), true},
		{"stream", glob("stream/*.log"), true},
		{"archive", glob("archive/*/*/*.zst"), true},
	}
}

// A harm spoils a file. It may take the content of another.
type harm struct {
	name  string
	spoil func(dice *rand.Rand, content, other []byte) []byte
}

func flip(dice *rand.Rand, content []byte) { content[dice.IntN(len(content))] ^= 1 << dice.IntN(8) }

var harms = []harm{
	{"flip", func(dice *rand.Rand, content, _ []byte) []byte {
		flip(dice, content)
		return content
	}},
	{"flip in the footer", func(dice *rand.Rand, content, _ []byte) []byte {
		end := len(content) / 4
		if strings.HasSuffix(string(content), "PAR1") {
			end = 8 + int(binary.LittleEndian.Uint32(content[len(content)-8:]))
		}
		flip(dice, content[len(content)-max(end, 1):])
		return content
	}},
	{"truncate", func(dice *rand.Rand, content, _ []byte) []byte { return content[:dice.IntN(len(content))] }},
	{"empty", func(*rand.Rand, []byte, []byte) []byte { return []byte{} }},
	{"swap", func(_ *rand.Rand, _, other []byte) []byte { return other }},
	{"delete", func(*rand.Rand, []byte, []byte) []byte { return nil }},
}

// TestDamage gives each kind of file one harm, or with TARN_DAMAGE_ROUNDS all of them so many times.
func TestDamage(t *testing.T) {
	rounds, seed := tarntest.Setting(t, "TARN_DAMAGE_ROUNDS", 0), tarntest.Setting(t, "TARN_DAMAGE_SEED", 1)
	o := build(t)
	sound := o.copy(t)
	sound.open()
	require.Empty(t, sound.verify(app.VerifyRequest{}))
	var want []string
	for _, q := range script {
		answer, err := q.ask(sound)
		require.NoError(t, err, q.name)
		want = append(want, answer)
	}
	require.Equal(t, []string{"0", "9"}, want[len(reads)+len(writes)-2:][:2], "a replay leaves a deleted event out, but not from another table")
	for k, kind := range o.kinds() {
		require.NotEmpty(t, kind.files, kind.name)
		for i := range max(1, rounds*len(harms)) {
			h, dice := harms[(seed+k+i)%len(harms)], rand.New(rand.NewPCG(uint64(seed), uint64(k<<32+i)))
			t.Run(fmt.Sprint(kind.name, "/", h.name), func(t *testing.T) {
				t.Parallel()
				o.try(t, dice, kind, h, want)
			})
		}
	}
}

var script = slices.Concat(reads, writes, reads)

func (o *original) try(t *testing.T, dice *rand.Rand, k kind, h harm, want []string) {
	at := dice.IntN(len(k.files))
	name, other := k.files[at], k.files[(at+1)%len(k.files)]
	if other == name {
		other = "tarn.db"
	}
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(o.Lake, name))
		require.NoError(t, err)
		return content
	}
	content := h.spoil(dice, read(name), read(other))
	spoilt := func() *replica {
		r := o.copy(t)
		if content == nil {
			require.NoError(t, os.Remove(filepath.Join(r.dir, name)))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(r.dir, name), content, 0o600))
		}
		r.open()
		return r
	}
	t.Log(name)

	r := spoilt()
	for i, q := range script {
		answer, err := q.ask(r)
		if err != nil {
			assert.ErrorContains(t, err, path.Base(name), q.name)
			if i >= len(reads) && i < len(reads)+len(writes) { // later answers would differ
				break
			}
		} else if k.name != "archive" || content != nil { // a gap in it shows only to tarn verify
			require.Equal(t, want[i], answer, q.name)
		}
	}

	r = spoilt()
	found := r.verify(app.VerifyRequest{DryRun: true})
	// A flip in the mark of a checksum only makes the file pass for one without.
	unmarked := func(mark string) bool {
		return strings.HasPrefix(h.name, "flip") && strings.Contains(string(read(name)), mark) && !strings.Contains(string(content), mark)
	}
	if mustFind(k, h, at) && !unmarked("TARNSEAL") && !unmarked("tarn-checksum") {
		require.NotEmpty(t, found)
	}
	for _, f := range found {
		require.True(t, strings.HasPrefix(name, f.File), "%v", f)
	}
	r.verify(app.VerifyRequest{GiveUp: func([]verify.Finding) error { return nil }})
	if left := r.verify(app.VerifyRequest{DryRun: true}); k.name != "stream" { // which a server trims
		require.Empty(t, left)
	}
	for i, q := range script {
		answer, err := q.ask(r)
		if require.NoError(t, err, q.name); k.lossless && i < len(reads) {
			require.Equal(t, want[i], answer, q.name)
		}
	}
}

// mustFind leaves out what cannot be told from a sound lake, or does no harm.
func mustFind(k kind, h harm, at int) bool {
	inner := at > 0 && at < len(k.files)-1
	switch k.name {
	case "results": // they are only passed over
		return false
	case "id index":
		return h.name != "delete"
	case "stream": // its end may be torn, and the frames between requests repeat each other
		return inner && !strings.HasPrefix(h.name, "flip") && h.name != "truncate"
	case "archive": // zstd has unused bits
		return h.name == "empty" || h.name == "swap" || h.name == "delete" && inner
	}
	return true
}

func (r *replica) verify(request app.VerifyRequest) []verify.Finding {
	report, err := r.app.Verify(r.Context(), request)
	require.NoError(r, err)
	return report.Findings
}
