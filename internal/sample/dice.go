package sample

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

// dice is a stream of random values that is cheap enough to seed for each row.
type dice struct{ pcg rand.PCG }

func newDice(seed, stream uint64) dice {
	// Streams are consecutive numbers. Seeding twice makes them unrelated.
	var d dice
	d.pcg.Seed(seed, stream)
	d.pcg.Seed(d.pcg.Uint64(), d.pcg.Uint64())
	return d
}

// fork returns dice that always roll the same for this state and topic.
func (d *dice) fork(topic uint64) dice {
	state := d.pcg
	return newDice(state.Uint64(), topic)
}

// float is uniform in [0, 1).
func (d *dice) float() float64 { return float64(d.pcg.Uint64()>>11) / (1 << 53) }

func (d *dice) chance(p float64) bool { return d.float() < p }

// uniform is in [0, n).
func (d *dice) uniform(n int) int { return int(d.float() * float64(n)) }

// skewed is in [0, n), with half of the rolls in the first eighth.
func (d *dice) skewed(n int) int {
	f := d.float()
	return int(f * f * f * float64(n))
}

// pick favours the first values.
func (d *dice) pick(values []string) string { return values[d.skewed(len(values))] }

// exponential has a long tail, as durations and prices do.
func (d *dice) exponential(mean float64) float64 { return -mean * math.Log(1-d.float()) }

// appendHex appends n random bytes, at most 8, as 2n digits.
func (d *dice) appendHex(b []byte, n int) []byte {
	var random [8]byte
	binary.LittleEndian.PutUint64(random[:], d.pcg.Uint64())
	return hex.AppendEncode(b, random[:n])
}

// drifting picks a release: the newest at that point of the span, or one of the few before it.
func (r *row) drifting(releases []string) string {
	const inUse = 4
	newest := inUse - 1 + int(r.progress*float64(len(releases)-inUse+1))
	habit := r.user.fork(0)
	return releases[newest-habit.skewed(inUse)]
}

func appendInt(b []byte, n int) []byte { return strconv.AppendInt(b, int64(n), 10) }

func appendFloat(b []byte, f float64, decimals int) []byte {
	return strconv.AppendFloat(b, f, 'f', decimals, 64)
}

// numbered returns n names made from a format with one integer, counting from 1.
func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i+1)
	}
	return names
}

var (
	countries = strings.Fields("US IN BR DE GB ID JP FR MX CA TR ES IT KR AU PL NL SE NO NG")
	systems   = []string{"android", "ios"}
)
