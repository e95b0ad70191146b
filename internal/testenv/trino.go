package testenv

import "testing"

// Trino starts a server on loopback, and returns its URL as engines.trino takes it. It reads the lake in a database
// of Postgres, with files on the disk or, if that was started first, in MinIO. It may write too, so that tests see
// what Tarn itself prevents. A start takes many seconds, so share one among subtests.
func Trino(t *testing.T, database string) string {
	t.Helper()
	Long(t)
	Need(t, "TARN_TRINO")
	s := startService(t, "trino", t.TempDir(), "TARN_DATABASE="+database, "TARN_TRINO_SECURITY=ALLOW_ALL")
	s.awaitPage("/v1/info", `"starting":false`)
	return s.url() + "?catalog=tarn"
}

// Athena points the test's environment at a server of its own for Athena's API.
func Athena(t *testing.T, url string) {
	t.Helper()
	UseAWS(t, "AWS_ENDPOINT_URL_ATHENA", url)
}
