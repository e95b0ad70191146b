package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

const (
	manyApps   = 10_000
	askedApps  = 10 // both lakes have these
	sketchDays = 730
)

var firstSketchDay = time.Date(2023, time.January, 1, 0, 0, 0, 0, time.UTC)

// An app's users of a day are a window of its ids, which moves on by step each day. So every true size is known.
type app struct {
	number, daily, step int
}

// apps are spread evenly over all names. Of those that are asked for, all but the last are large.
func apps(n int) (all []app) {
	for i := range askedApps {
		first := i * manyApps / askedApps
		if all = append(all, app{first, 2000, 500}); i == askedApps-1 {
			all[len(all)-1] = app{first, 8, 2}
		}
		for other := 1; other < min(n, manyApps)/askedApps; other++ {
			all = append(all, app{first + other, 8, 2})
		}
	}
	return all
}

func (a app) name() string { return fmt.Sprintf("com.demo.app%05d", a.number) }

func (a app) users(day int) sketch.Sketch {
	hashes := make([]uint64, a.daily)
	var id [20]byte
	for i := range hashes {
		hashes[i] = sketch.Hash(strconv.AppendInt(id[:0], int64(a.number)<<32+int64(day*a.step+i), 10))
	}
	slices.Sort(hashes)
	return sketch.Of(hashes)
}

// twoYears is a criterion that starts and ends inside months, moved by some days, and its true size.
func (a app) twoYears(moved int) (tree, float64) {
	first, last := 9+moved, sketchDays-11+moved
	day := func(n int) string { return firstSketchDay.AddDate(0, 0, n).Format(time.DateOnly) }
	return tree{"app": a.name(), "event": "app_open", "from": day(first), "to": day(last)}, float64((last-first)*a.step + a.daily)
}

// writeSketches writes one day, as another system would.
func writeSketches(dir string, day int, apps []app) error {
	dir = filepath.Join(dir, "date="+firstSketchDay.AddDate(0, 0, day).Format(time.DateOnly))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	out, err := os.Create(filepath.Join(dir, "part.parquet"))
	if err != nil {
		return err
	}
	defer out.Close()
	def := &schema.Table{Columns: []schema.Column{
		{ID: 1, Name: "app_id", Type: schema.Text}, {ID: 2, Name: "event_name", Type: schema.Text}, {ID: 3, Name: "sketch", Type: schema.Binary, Required: true},
	}}
	batch := columnar.NewBatch(def.Columns)
	for _, a := range apps {
		row := batch.Grow(1)
		for i, value := range [][]byte{[]byte(a.name()), []byte("app_open"), a.users(day).Append(nil)} {
			batch.Vectors[i].SetText(row, value)
		}
	}
	w := columnar.NewWriter(out, def)
	if err := w.Write(batch); err != nil {
		return err
	}
	_, err = w.Close()
	return err
}

func (b *bench) importApps(n int) (t *table, err error) {
	t = &table{bench: b, name: "events"}
	dir, err := b.fresh("sketches")
	for day, all := 0, apps(n); day < sketchDays && err == nil; day++ {
		err = writeSketches(dir, day, all)
	}
	if err == nil {
		t.lake, err = b.fresh("lake")
	}
	if err != nil {
		return nil, err
	}
	used, err := t.tarn(nil, "sketch", "import", t.name, dir)
	log.Printf("Tarn imports %s apps: %s, %s", count(n), duration(used.wall), size(used.peakMemory))
	return t, cmp.Or(err, os.RemoveAll(dir))
}

// appTimes are those of two-year criteria on one lake.
type appTimes struct {
	first, large, small time.Duration // with the cache off
	fresh, again, moved time.Duration // with the cache on
	memory              int64
}

func (b *bench) timeApps(n int) (times appTimes, err error) {
	t, err := b.importApps(n)
	if err != nil {
		return times, err
	}
	asked := apps(askedApps)
	large, small := asked[askedApps/2], asked[askedApps-1]
	times.first, err = b.best("the first request of a server", func() (elapsed time.Duration, err error) {
		err = t.ask(func(a *asker) (err error) {
			elapsed, err = a.timed(large.twoYears(0))
			return err
		})
		return elapsed, err
	})
	if err != nil {
		return times, err
	}
	err = t.ask(func(a *asker) (err error) {
		for app, elapsed := range map[app]*time.Duration{large: &times.large, small: &times.small} {
			definition, truth := app.twoYears(0)
			if *elapsed, err = a.warm(fmt.Sprintf("two years of %d users a day", app.daily), definition, truth); err != nil {
				return err
			}
		}
		// A fiftieth of the apps touch every row group, so the server then holds all that it ever would.
		for some := range slices.Chunk(apps(n), 50) {
			if _, err := a.timed(some[0].twoYears(0)); err != nil {
				return err
			}
		}
		a.cache = true
		var fresh, again, moved []time.Duration
		for _, app := range asked[:askedApps-1] {
			for i, list := range []*[]time.Duration{&fresh, &again, &moved} {
				elapsed, err := a.timed(app.twoYears(i / 2))
				if *list = append(*list, elapsed); err != nil {
					return err
				}
			}
		}
		times.fresh, times.again, times.moved = middle(fresh), middle(again), middle(moved)
		times.memory = familyPeak(strconv.Itoa(a.cmd.Process.Pid))
		return nil
	})
	return times, err
}

// familyPeak adds up the peak memory of a running process and of its children. It is 0 where there is no /proc.
func familyPeak(pid string) (bytes int64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		_, _ = fmt.Sscan(rest, &bytes)
		bytes *= 1024
	}
	others, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range others {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), "\nPPid:\t"+pid+"\n") {
			bytes += familyPeak(filepath.Base(filepath.Dir(path)))
		}
	}
	return bytes
}

// appsSuite asks for two years of one app, among the imported sketches of ten apps and of ten thousand.
func appsSuite(b *bench) ([]figure, error) {
	few, err := b.timeApps(askedApps)
	if err != nil {
		return nil, err
	}
	n := len(apps(b.scaled(manyApps)))
	many, err := b.timeApps(n)
	among := " among " + count(n) + " apps x 730 days"
	figures := []figure{
		slower("Two years of a large app"+among, many.large, "among 10 apps", few.large, 2),
		slower("Two years of a small app"+among, many.small, "among 10 apps", few.small, 2),
		slower("The first request after start-up"+among, many.first, "a warm one", many.large, 20),
		slower("Cache on: a repeated request", many.again, "a new one", many.fresh, 0.2),
		slower("Cache on: a request moved by a day", many.moved, "a new one", many.fresh, 0.2),
	}
	if many.memory > 0 {
		figures = append(figures, under("Peak memory of the server and its workers"+among, many.memory))
	}
	return figures, err
}
