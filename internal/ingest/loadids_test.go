package ingest_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/collect"
	"tarn/internal/ingest"
	"tarn/internal/lake"
)

const orderHeader = "ts,OrderID,n\n"

func TestLoadWithIDs(t *testing.T) {
	p := newPipeline(t)
	require.Equal(t, [3]int64{4, 1, 1}, p.load("a.csv", orderHeader+
		"2024-04-01,1,10\n2024-04-01,1,10\n2024-04-02,2,20\n2024-04-02,2,19\n2024-04-02,,5\n2024-04-02,,5\n", "OrderID"))
	require.Equal(t, "orderid", p.table("orders").Def.Roles.ID)
	// The role is remembered, and a widened column or a new one changes no content.
	require.Equal(t, [3]int64{2, 1, 1}, p.load("b.csv", "ts,OrderID,n,note\n2024-04-01,1,10,\n2024-05-09,2,20,\n2024-04-01,01,0.5,x\n2024-04-02,,5,\n", ""))
	require.Equal(t, []string{"01|0.5", "1|10.0", "2|20.0", "5.0", "5.0", "5.0"}, p.values("orders", "concat_ws('|', orderid, n)"))
	require.Equal(t, []string{"the id 2 is known, with other content|19", "the id 2 is known, with other content|20.0"},
		p.values("orders_rejects", "reason || '|' || (raw ->> 'n')"))

	_, err := ingest.Load(t.Context(), p.lake, p.engine, p.request("c.csv", orderHeader, "n"))
	require.ErrorContains(t, err, "--id n contradicts")
}

func TestLoadWithAnIDOfTwoColumns(t *testing.T) {
	p := newPipeline(t)
	require.Equal(t, [3]int64{2, 0, 0}, p.load("a.csv", orderHeader+"2024-04-01,1,23\n2024-04-01,12,3\n", "OrderID,n"))
	require.Equal(t, [3]int64{1, 1, 0}, p.load("b.csv", orderHeader+"2024-04-01,1,23\n2024-04-01,1,3\n", "n,orderid"))
}

func TestLoadedIDsFollowReplaceAndUndo(t *testing.T) {
	p := newPipeline(t)
	undo := func() {
		last, _ := p.table("orders").LastUndoable()
		_, err := ingest.Undo(t.Context(), p.lake, "orders", last)
		require.NoError(t, err)
	}
	p.load("a.csv", orderHeader+"2024-04-01,1,10\n2024-04-01,2,20\n", "orderid")
	require.Equal(t, [3]int64{1, 1, 0}, p.load("a.csv", orderHeader+"2024-04-01,1,11\n2024-04-01,1,11\n", ""))
	// An index that is built now never sees the replaced rows, which the undo brings back.
	require.NoError(t, os.RemoveAll(p.lake.Path("ids")))
	require.Equal(t, [3]int64{1, 0, 0}, p.load("b.csv", orderHeader+"2024-04-01,3,30\n", ""))
	undo()
	undo()
	require.Equal(t, [3]int64{1, 1, 0}, p.load("c.csv", orderHeader+"2024-04-01,2,20\n2024-04-01,3,31\n", ""))
	require.Equal(t, []string{"10", "20", "31"}, p.values("orders", "n"))
}

func TestIDsHoldAcrossRivalWriters(t *testing.T) {
	p := newPipeline(t)
	p.load("first.csv", orderHeader+"2024-04-01,0,1\n", "orderid")
	var rivals errgroup.Group
	for i := range 4 {
		content := []byte(orderHeader)
		for id := 100 * i; id < 100*i+300; id++ {
			content = fmt.Appendf(content, "2024-04-01,%d,1\n", id)
			p.send(collect.Rows, "orders", "", fmt.Sprintf(`{"ts":"2024-04-01","OrderID":%d,"n":1}`, id+1))
		}
		request := p.request(fmt.Sprint(i, ".csv"), string(content), "")
		own, err := lake.Open(t.Context(), p.lake.Path("")) // as another process has it
		require.NoError(t, err)
		defer own.Close()
		rivals.Go(func() error {
			_, err := ingest.Load(t.Context(), own, p.engine, request)
			return err
		})
	}
	require.NoError(t, ingest.NewLive(p.lake, p.engine, p.stream).CatchUp(t.Context()))
	require.NoError(t, rivals.Wait())
	require.NoError(t, ingest.NewLive(p.lake, p.engine, p.stream).CatchUp(t.Context()))
	require.EqualValues(t, 601, p.table("orders").Rows())
}
