package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheFirstClaimOfTheHighestNumberStands(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		for _, step := range [][2]PackClaim{
			{{"s", 1, "a"}, {"s", 1, "a"}}, {{"s", 2, "b"}, {"s", 2, "b"}}, {{"s", 2, "c"}, {"s", 2, "b"}}, {{"s", 1, "a"}, {"s", 2, "b"}},
		} {
			standing, err := db.ClaimPacks(t.Context(), []PackClaim{step[0], {"other", 9, "z"}}, time.Now())
			require.NoError(t, err)
			require.Equal(t, map[string]PackClaim{"s": step[1], "other": {"other", 9, "z"}}, standing)
		}
	})
}

func TestAShareIsFreeOnceItsHolderIsSilent(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		ctx, now := t.Context(), time.Now()
		take := func(id string, at time.Duration) bool {
			_, err := db.RenewIngester(ctx, id, now.Add(at), now.Add(at-time.Minute))
			require.NoError(t, err)
			taken, err := db.TakeShare(ctx, "p", id)
			require.NoError(t, err)
			return taken
		}
		require.Equal(t, []bool{true, false, true, true, false}, []bool{take("a", 0), take("b", 0), take("a", 0), take("b", time.Hour), take("a", time.Hour)})
		require.NoError(t, db.GiveUpShare(ctx, "p", "a"))
		held, err := db.Shares(ctx, "b")
		require.NoError(t, err)
		require.Equal(t, []string{"p"}, held)
	})
}

func TestAWebhooksFirstPositionStands(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		require.NoError(t, db.AddWebhookPosition(t.Context(), "crm", "first"))
		require.NoError(t, db.AddWebhookPosition(t.Context(), "crm", "later"))
		position, _, err := db.WebhookPosition(t.Context(), "crm")
		require.NoError(t, err)
		require.Equal(t, "first", position)
	})
}
