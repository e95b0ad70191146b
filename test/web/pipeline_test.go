package web_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFromAKeyToLiveEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tab := s.open(t, "/pipeline/keys")
	tab.shot("keys-empty")
	tab.click("#open-new-key")
	tab.fill("dialog [name=role]", "admin")
	tab.fill("dialog [name=app]", "shop")
	tab.press(kb.Enter)
	assert.Contains(t, tab.text("dialog [data-error]"), "cannot be limited")
	tab.shot("keys-dialog")
	tab.fill("dialog [name=role]", "write")
	tab.click("dialog .primary")
	tab.click(`a[href*="snippet=curl"]`)
	tab.see("curl -u")
	snippet := tab.text("#snippet pre")
	write := regexp.MustCompile(`tarn_write_\w+`).FindString(snippet)
	tab.shot("keys")

	tab.click("#open-new-key")
	tab.fill("dialog [name=role]", "read")
	tab.fill("dialog [name=app]", "shop")
	tab.click("dialog .primary")
	read := tab.text("#made pre")
	assert.Zero(t, tab.count("dialog[open]"))
	tab.reload()
	assert.NotContains(t, tab.text("main"), read)

	send := func(key string, events ...string) {
		for i, event := range events {
			events[i] = fmt.Sprintf(`{"type":"track","event":%q,"userId":"bob","properties":{%[1]q:%[1]q}}`, event)
		}
		body := `{"batch":[` + strings.Join(events, ",") + "]}"
		require.Equal(t, http.StatusOK, s.visitor(t, "").send(http.MethodPost, "/v1/batch", body, "Authorization", "Bearer "+key).Status)
	}
	limited := s.openAs(t, read, "/pipeline")
	limited.until(element("#tail[data-following]"))
	limited.see("Waiting for events")
	send(s.key("--role", "write", "--app", "other"), "elsewhere")
	out, err := exec.CommandContext(t.Context(), "sh", "-c", snippet).CombinedOutput()
	require.NoError(t, err, string(out))
	send(write, markup)
	limited.see(markup)
	assert.Regexp(t, `purchase\s+shop\s+ann\s+\{"revenue":20\}`, limited.text("#tail"))
	assert.Equal(t, 2, limited.count("#tail details"))
	limited.click("#tail summary")
	limited.see("Resume")
	limited.shot("tail")

	limited.fill("[name=event]", "wanted")
	limited.until(element(`#tail[data-following*="wanted"]`))
	send(write, "wanted", "unwanted", "wanted", "wanted")
	limited.waitFor("#tail details")
	assert.Equal(t, 3, limited.count("#tail details"), "all of a batch")
	assert.NotContains(t, limited.text("#tail"), "unwanted")
	assert.Contains(t, limited.url(), "event=wanted")

	tab.click(`.tabs a[href="/pipeline"]`)
	tab.see("7 events stored") // by polling
	tab.shot("pipeline")

	// Revoking its key ends the other tab's session, which its next poll finds out.
	tab.click(`.tabs a[href="/pipeline/keys"]`)
	tab.click("tr:has(.badge.accent) .danger")
	limited.waitFor("#sign-in")
}

func TestJobsAsAGrid(t *testing.T) {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir()}
	s.admin = s.key("--role", "admin")
	s.URL = s.serve("--config", s.file("tarn.yaml", "jobs: {allow_commands: true}"))
	day := func(ago int) string { return time.Now().UTC().AddDate(0, 0, -ago).Format(time.DateOnly) }
	good, bad := day(3), day(2)
	s.tarn("apply", s.file("jobs.yaml", fmt.Sprintf(`jobs:
  report: {interval: day, from: %s, retries: 0, command: [sh, -c, 'echo "<b id=injected>day $0"; test $0 != %s', "{yyyy}-{mm}-{dd}"]}`, good, bad)))
	tab := s.open(t, "/pipeline/jobs")
	tab.until(`document.querySelectorAll(".job-strip .job-done").length >= 2`)
	tab.waitFor(".job-strip .job-failed")
	tab.shot("jobs")
	tab.click(".job-strip .job-failed")
	assert.Contains(t, tab.text("#log"), "<b id=injected>day "+bad)
	tab.shot("job")

	tab.click("#at-" + good)
	tab.see("day " + good)
	tab.click("#job-run")
	tab.see("The run is asked for.")
	tab.click("#job-switch")
	tab.see("Enable")
	assert.Contains(t, s.tarn("job", "status", "report"), `"enabled":false`)

	page := s.visitor(t, s.key("--role", "read")).get("/pipeline/jobs/report/grid?at=" + bad).Body
	assert.Contains(t, page, "job-failed")
	assert.NotContains(t, page, "injected")
	assert.NotContains(t, page, "exit status")
}
