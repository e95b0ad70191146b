package web

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"tarn/internal/app"
)

func TestRoutesNeedTheirKeys(t *testing.T) {
	// These change nothing in the lake.
	harmless := []string{"/", "POST /sign-in", "POST /sign-out", "POST /audiences/edit"}
	for _, r := range routes {
		if !strings.HasPrefix(r.pattern, "GET ") && !slices.Contains(harmless, r.pattern) {
			assert.Equal(t, app.Admin, r.needs, r.pattern)
		}
		assert.Equal(t, strings.Contains(r.pattern, " /sign-"), r.needs == app.Anyone, r.pattern)
	}
}
