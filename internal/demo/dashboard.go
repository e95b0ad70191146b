package demo

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/explore"
)

// savedViews have their views as the Explore page's addresses do.
var savedViews = []struct{ dashboard, title, list, view string }{
	{"Ad performance", "Auctions", "", "table=auctions&measure=count&measure=avg(won)"},
	{"Ad performance", "Spend", "", "table=auctions&measure=sum(spend)&measure=avg(bid)"},
	{"Ad performance", "Spend by advertiser", "advertiser", "table=auctions&measure=sum(spend)"},
	{"Ad performance", "Click-through rate by placement", "placement", "table=auctions&measure=sum(clicked)/sum(won)"},
	{"Shop", "Active users", "", "table=events&measure=users&measure=count&range=30d"},
	{"Shop", "Revenue", "", "table=events&measure=sum(properties_revenue)&measure=users&filter=event=purchase&range=30d"},
	{"Shop", "Buyers by channel", "context_channel", "table=events&measure=users&filter=event=purchase&range=30d"},
	{"Shop", "Revenue by country", "context_country", "table=events&measure=sum(properties_revenue)&filter=event=purchase&range=30d"},
}

func saveDashboards(ctx context.Context, a *app.App) error {
	for _, s := range savedViews {
		view, err := explore.DecodeView(s.view + "&compare=1")
		if err != nil {
			return err
		}
		if _, err := a.Explorer(nil).SaveView(ctx, s.dashboard, app.SavedView{Title: s.title, List: s.list, View: view}); err != nil {
			return err
		}
	}
	return nil
}
