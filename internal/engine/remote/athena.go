package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	api "github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
	"github.com/aws/smithy-go"

	"tarn/internal/engine"
	"tarn/internal/storage"
)

const (
	athenaMaxSQL   = 262_144
	athenaPageRows = 1000
	// NoDatabase is the database of Athena's sessions, which must have one. Nobody may make it.
	NoDatabase = "tarn_no_such_database"
	// reuseMinutes is the most that Athena takes.
	reuseMinutes = 7 * 24 * 60
	// userError is the category of AthenaError in which the query is at fault.
	userError = 2
)

type athena struct {
	workgroup, catalog, output, region string

	mu     sync.Mutex
	client *api.Client
}

func (e *Engine) useAthena(u *url.URL) error {
	if u.Scheme != Athena || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return errors.New("must be a URL such as athena://WORKGROUP?database=tarn&output=s3://bucket/results")
	}
	a := &athena{workgroup: u.Host, catalog: "AwsDataCatalog"}
	e.schema = "tarn"
	err := options(u, map[string]*string{"catalog": &a.catalog, "database": &e.schema, "output": &a.output, "region": &a.region})
	if e.catalog, e.run = a.catalog, a.run; err == nil && a.output != "" && !storage.IsS3(a.output) {
		err = errors.New("has an output that is no s3:// URL")
	}
	return err
}

func (a *athena) connect(ctx context.Context) (*api.Client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.client != nil {
		return a.client, nil
	}
	settings, err := storage.AWSSettings(ctx)
	if err != nil {
		return nil, err
	}
	a.client = api.NewFromConfig(settings, func(o *api.Options) {
		o.Region = cmp.Or(a.region, o.Region)
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter, o.MaxAttempts, o.MaxBackoff = ratelimit.None, 5, 2*time.Second
		})
	})
	return a.client, nil
}

// failed leaves out the bodies of answers, in which AWS quotes a request's signature and session token.
func failed(err error) error {
	fault := &Error{Engine: Athena, Message: err.Error()}
	if refusal, ok := errors.AsType[*types.InvalidRequestException](err); ok {
		fault.Message, fault.OfQuery = refusal.ErrorMessage(), aws.ToString(refusal.AthenaErrorCode) == "MALFORMED_QUERY"
	} else if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		first, _, _ := strings.Cut(refusal.ErrorMessage(), "\n")
		fault.Message = refusal.ErrorCode() + ": " + first
	}
	return fault
}

func (a *athena) run(ctx context.Context, q Query, sink Sink) (Stats, error) {
	if len(q.SQL) > athenaMaxSQL {
		return Stats{}, &Error{Engine: Athena, OfQuery: true, Message: fmt.Sprintf("with its tables the query has %d bytes, and the limit is %d", len(q.SQL), athenaMaxSQL)}
	}
	client, err := a.connect(ctx)
	if err != nil {
		return Stats{}, failed(err)
	}
	id, err := a.start(ctx, client, q)
	if err != nil {
		return Stats{}, failed(err)
	}
	done, err := await(ctx, client, id)
	if err != nil {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer stop()
		_, _ = client.StopQueryExecution(ctx, &api.StopQueryExecutionInput{QueryExecutionId: id}) // the first error says more
		return Stats{}, failed(err)
	}
	if status := done.Status; status.State != types.QueryExecutionStateSucceeded {
		cause := cmp.Or(status.AthenaError, &types.AthenaError{})
		message := cmp.Or(aws.ToString(status.StateChangeReason), aws.ToString(cause.ErrorMessage), "the query was cancelled")
		return Stats{}, &Error{Engine: Athena, Message: message, OfQuery: aws.ToInt32(cause.ErrorCategory) == userError, passing: cause.Retryable}
	}
	var stats Stats
	if s := done.Statistics; s != nil {
		stats = Stats{aws.ToInt64(s.DataScannedInBytes), s.ResultReuseInformation != nil && s.ResultReuseInformation.ReusedPreviousResult}
	}
	return stats, readResult(ctx, client, id, q.Zone, sink)
}

// start waits for as long as the account has too many active queries.
func (a *athena) start(ctx context.Context, client *api.Client, q Query) (id *string, err error) {
	input := &api.StartQueryExecutionInput{
		QueryString: &q.SQL, WorkGroup: &a.workgroup,
		QueryExecutionContext: &types.QueryExecutionContext{Catalog: &a.catalog, Database: new(NoDatabase)},
	}
	if a.output != "" {
		input.ResultConfiguration = &types.ResultConfiguration{OutputLocation: &a.output}
	}
	if q.Repeatable {
		input.ResultReuseConfiguration = &types.ResultReuseConfiguration{
			ResultReuseByAgeConfiguration: &types.ResultReuseByAgeConfiguration{Enabled: true, MaxAgeInMinutes: aws.Int32(reuseMinutes)},
		}
	}
	// A call that is under way may end, since only its answer names the query to stop.
	call, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewell, hangUp) })()
	for patience := time.Now().Add(30 * time.Minute); ; { // as long as a query may run by default
		started, err := client.StartQueryExecution(call, input)
		if err == nil {
			return started.QueryExecutionId, nil
		} else if _, full := errors.AsType[*types.TooManyRequestsException](err); !full || ctx.Err() != nil || time.Now().After(patience) {
			return nil, err
		}
	}
}

func await(ctx context.Context, client *api.Client, id *string) (*types.QueryExecution, error) {
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		answer, err := client.GetQueryExecution(ctx, &api.GetQueryExecutionInput{QueryExecutionId: id})
		if err != nil {
			return nil, err
		} else if answer.QueryExecution == nil || answer.QueryExecution.Status == nil {
			return nil, errors.New("the answer is not Athena's")
		}
		if state := answer.QueryExecution.Status.State; state != types.QueryExecutionStateQueued && state != types.QueryExecutionStateRunning {
			return answer.QueryExecution, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func readResult(ctx context.Context, client *api.Client, id *string, zone *time.Location, sink Sink) error {
	var columns []Column
	var cells []engine.Cell
	for pages := api.NewGetQueryResultsPaginator(client, &api.GetQueryResultsInput{QueryExecutionId: id, MaxResults: aws.Int32(athenaPageRows)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return failed(err)
		} else if page.ResultSet == nil || page.ResultSet.ResultSetMetadata == nil {
			return failed(errors.New("the answer is not Athena's"))
		}
		rows := page.ResultSet.Rows
		if columns == nil {
			for _, c := range page.ResultSet.ResultSetMetadata.ColumnInfo {
				columns = append(columns, Column{aws.ToString(c.Name), Type{Name: aws.ToString(c.Type), Sizes: []int64{int64(c.Precision), int64(c.Scale)}}})
			}
			if err := sink.Begin(columns); err != nil {
				return err
			}
			rows = rows[min(1, len(rows)):] // the columns' names
		}
		for _, row := range rows {
			cells = append(cells[:0], make([]engine.Cell, len(columns))...)
			for i, datum := range row.Data[:min(len(row.Data), len(columns))] {
				if datum.VarCharValue != nil {
					cells[i] = columns[i].Type.cellOfAthena(*datum.VarCharValue, zone)
				}
			}
			if err := sink.Row(cells); err != nil {
				return err
			}
		}
	}
	return nil
}
