package main

import "testing"

func TestProblems(t *testing.T) {
	for line, want := range map[string]int{
		"tarn/internal/lake fmt tarn/internal/schema | tarn/internal/lake tarn/internal/testenv": 0,
		"tarn/internal/lake/files tarn/internal/storage/memory |":                                0,
		"tarn/internal/lake tarn/internal/derive |":                                              1,
		"tarn/internal/lake | tarn/internal/app":                                                 1,
		"tarn/internal/lake tarn/internal/testenv |":                                             1,
		"tarn/internal/lake tarn/internal/testenv/s3proxy |":                                     1,
		"tarn/internal/app tarn/internal/lake/laketest |":                                        1,
		"tarn/internal/testenv/tarntest tarn/internal/testenv |":                                 0,
		"tarn/internal/cli tarn/bench/peer |":                                                    1,
		"tarn/internal/unlisted |":                                                               1,
	} {
		if got := problems(line); len(got) != want {
			t.Errorf("%s: got %q, want %d problems", line, got, want)
		}
	}
}
