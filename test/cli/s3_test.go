package cli

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

func awsVariables() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "AWS_") })
}

func TestAStorageHasOneDatabase(t *testing.T) {
	database := testenv.Postgres(t)
	url, _ := testenv.Bucket(t)
	runScripts(t, "testdata/s3", append(awsVariables(), "STORAGE="+url, "DATABASE="+database)...)
}

// TestScriptsOnS3 runs the scripts with their tables in MinIO, where one request in five fails. Unless a script looks
// for traces, each of its commands starts with an empty cache.
func TestScriptsOnS3(t *testing.T) {
	testenv.Long(t)
	url, proxy := testenv.Bucket(t)
	proxy.FailEvery(5)
	storageOf := func(workDir string) string { return url + "/" + path.Base(workDir) }
	params := scripts(t, "testdata", func(ts *testscript.TestScript) {
		if !strings.Contains(ts.Name(), "forget") {
			ts.Check(os.RemoveAll(ts.MkAbs("tarn-data/cache")))
		}
	}, awsVariables()...)
	setup, traces := params.Setup, params.Cmds["traces"]
	params.Setup = func(e *testscript.Env) error {
		e.Setenv("TARN_CONFIG", filepath.Join(e.WorkDir, "tarn.yaml"))
		require.NoError(t, os.WriteFile(e.Getenv("TARN_CONFIG"), []byte("storage: "+storageOf(e.WorkDir)), 0o600))
		return setup(e)
	}
	params.Cmds["traces"] = func(ts *testscript.TestScript, negated bool, args []string) {
		download := ts.MkAbs("tarn-data/download")
		testenv.Download(t, storageOf(ts.Getenv("WORK")), download)
		traces(ts, negated, args)
		ts.Check(os.RemoveAll(download))
	}
	testscript.Run(t, params)
}
