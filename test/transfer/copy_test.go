package transfer

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

func TestACopyNeverTouchesItsOriginal(t *testing.T) {
	original := unpack(t, firstLake)
	original.Run("table", "list") // from here on its metadata names its folder
	before := fingerprint(t, original.Lake)
	s := original.beside()
	require.NoError(t, os.CopyFS(s.Lake, os.DirFS(original.Lake)))
	s.requireWhole()
	wide := s.Write(".csv", "id,timestamp,user_id,app,event,bid\nb1,2024-04-02T01:00:00Z,u1,shop,view,0.5\n")
	definitions := s.Write(".yaml", "tables: {wins: {partition: [day], retain: 1d}}")
	// forget sweeps at once, and takes all that the others have left unused.
	for _, command := range []string{
		"load bids --upsert " + wide, "apply " + definitions, "table delete bids --where bid=2 --yes", "table compact bids", "table compact wins",
		"sketch backfill bids", "rollup tune", "job run spend --from 2024-04-01 --to 2024-04-01", "attribution remove clicked",
		"table drop clicks --yes", "key create --role admin", "forget u1 ann --yes",
	} {
		s.Run(strings.Fields(command)...)
	}
	require.Equal(t, before, fingerprint(t, original.Lake))
	original.requireBids(300)
}

func TestOtherEnginesReadAMovedFolder(t *testing.T) {
	s := unpack(t, firstLake) // the folder that it was made in is gone
	s.requireReadElsewhere(300)
	require.NoError(t, os.Rename(s.Lake, s.Lake+" moved"))
	s.Lake += " moved"
	s.Run("table", "undo", "bids", "--yes")
	s.requireReadElsewhere(200)
}

func TestAnOutsideCatalogHasOneFolder(t *testing.T) {
	testenv.Long(t)
	testenv.Glue(t)
	const glue = "catalog: glue://tarn"
	s := &site{Site: tarntest.New(t)}
	s.configure(glue)
	s.Run("load", "t", s.Write(".csv", "time,n\n2024-04-01,1\n"))
	copied := s.beside()
	copied.configure(glue)
	require.NoError(t, os.CopyFS(copied.Lake, os.DirFS(s.Lake)))
	s.Run("load", "t", s.Write(".csv", "time,n\n2024-04-01,2\n"))
	copied.refuse("knows it by the folder", "table", "drop", "t", "--yes")

	old := s.Write(".yaml", glue)
	s.configure()
	s.refuse("name that with --from", "move", "--from-config", old)
	home := s.beside()
	home.move("--from", s.Lake, "--from-config", old)
	require.Equal(t, "[[2]]", home.sql("SELECT count(*) FROM t"))
}
