package engines

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"tarn/internal/testenv"
)

// athenaServer answers the part of Athena's API that Tarn calls, as its reference describes it, from a Trino.
type athenaServer struct {
	trino string

	mu sync.Mutex
	// refusals is how many starts are still to get TooManyRequestsException.
	refusals   int
	executions []*execution
}

type execution struct {
	sql           string
	reuse, reused bool
	stop          context.CancelFunc
	*outcome
}

type outcome struct {
	state, reason string
	category      int
	columns       []object
	rows          []object
}

type object = map[string]any

// athenaURL is the setting for a test's server.
const athenaURL = "athena://primary?catalog=tarn&output=s3://results/"

func startAthena(t *testing.T, trino string) *athenaServer {
	a := &athenaServer{}
	a.trino, _, _ = strings.Cut(trino, "?")
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	testenv.Athena(t, server.URL)
	return a
}

type athenaCall struct {
	QueryString, WorkGroup, QueryExecutionID, NextToken string
	MaxResults                                          int
	QueryExecutionContext                               struct{ Catalog, Database string }
	ResultReuseConfiguration                            struct{ ResultReuseByAgeConfiguration struct{ Enabled bool } }
}

func (a *athenaServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call athenaCall
	_ = json.NewDecoder(r.Body).Decode(&call)
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := refusal("UnrecognizedClientException", "The security token included in the request is invalid.")
	if strings.Contains(r.Header.Get("Authorization"), "Credential=dummy/") {
		answer = a.answer(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonAthena."), call)
	}
	if w.Header().Set("Content-Type", "application/x-amz-json-1.1"); answer["__type"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func refusal(kind, message string) object { return object{"__type": kind, "Message": message} }

func (a *athenaServer) answer(action string, call athenaCall) object {
	if action == "StartQueryExecution" {
		return a.start(call)
	}
	id, _ := strconv.Atoi(call.QueryExecutionID)
	switch e := a.executions[id]; {
	case action == "StopQueryExecution":
		e.state = "CANCELLED"
		e.stop()
		return object{}
	case action == "GetQueryExecution":
		return object{"QueryExecution": object{
			"Status":     object{"State": e.state, "StateChangeReason": e.reason, "AthenaError": object{"ErrorCategory": e.category, "Retryable": e.category == 1}},
			"Statistics": object{"ResultReuseInformation": object{"ReusedPreviousResult": e.reused}},
		}}
	case e.state != "SUCCEEDED" || call.MaxResults < 1 || call.MaxResults > 1000:
		return refusal("InvalidRequestException", "no such results")
	default:
		from, _ := strconv.Atoi(call.NextToken)
		to := min(from+call.MaxResults, len(e.rows))
		page := object{"ResultSet": object{"Rows": e.rows[from:to], "ResultSetMetadata": object{"ColumnInfo": e.columns}}}
		if to < len(e.rows) {
			page["NextToken"] = strconv.Itoa(to)
		}
		return page
	}
}

func (a *athenaServer) start(call athenaCall) object {
	switch {
	case call.WorkGroup != "primary":
		return refusal("InvalidRequestException", "WorkGroup is not found.")
	case len(call.QueryString) > 262_144:
		return refusal("InvalidRequestException", "Member must have length less than or equal to 262144")
	case a.refusals > 0:
		a.refusals--
		return refusal("TooManyRequestsException", "You have exceeded the limit for the number of queries you can run concurrently.")
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &execution{sql: call.QueryString, reuse: call.ResultReuseConfiguration.ResultReuseByAgeConfiguration.Enabled, stop: stop, outcome: &outcome{state: "RUNNING"}}
	for _, earlier := range a.executions { // whatever has become of the data
		if e.reuse && earlier.sql == e.sql && earlier.state == "SUCCEEDED" {
			e.outcome, e.reused = earlier.outcome, true
		}
	}
	if a.executions = append(a.executions, e); !e.reused {
		go func() {
			result := a.ask(ctx, call)
			a.mu.Lock()
			defer a.mu.Unlock()
			if e.state == "RUNNING" {
				e.outcome = result
			}
		}()
	}
	return object{"QueryExecutionId": strconv.Itoa(len(a.executions) - 1)}
}

// since gives copies of the executions from the nth on.
func (a *athenaServer) since(n int) (all []execution) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range a.executions[n:] {
		copied := *e
		copied.outcome = new(*e.outcome)
		all = append(all, copied)
	}
	return all
}

type trinoAnswer struct {
	NextURI string
	Columns []struct {
		Name, Type    string
		TypeSignature struct{ RawType string }
	}
	Data  [][]any
	Error *struct{ Message, ErrorName, ErrorType string }
}

func (a *athenaServer) ask(ctx context.Context, call athenaCall) *outcome {
	o := &outcome{state: "SUCCEEDED"}
	for method, address, body := http.MethodPost, a.trino+"/v1/statement", call.QueryString; address != ""; method, body = http.MethodGet, "" {
		if ctx.Err() != nil {
			method = http.MethodDelete
		}
		request, _ := http.NewRequest(method, address, strings.NewReader(body))
		request.Header = http.Header{
			"X-Trino-User": {"athena"}, "X-Trino-Time-Zone": {"UTC"}, "X-Trino-Client-Capabilities": {"PARAMETRIC_DATETIME"},
			"X-Trino-Catalog": {call.QueryExecutionContext.Catalog}, "X-Trino-Schema": {call.QueryExecutionContext.Database},
		}
		var page trinoAnswer
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			decoder := json.NewDecoder(response.Body)
			decoder.UseNumber()
			err = decoder.Decode(&page)
			response.Body.Close()
		}
		if err != nil {
			return &outcome{state: "FAILED", reason: err.Error(), category: 3}
		} else if f := page.Error; f != nil {
			return &outcome{state: "FAILED", reason: f.ErrorName + ": " + f.Message, category: map[bool]int{false: 1, true: 2}[f.ErrorType == "USER_ERROR"]}
		}
		o.add(page)
		address = page.NextURI
	}
	return o
}

// add spells a page as Athena does: all as text, after a row of the columns' names.
func (o *outcome) add(page trinoAnswer) {
	if o.columns == nil && page.Columns != nil {
		var names []object
		for _, c := range page.Columns {
			var precision, scale int
			_, _ = fmt.Sscanf(c.Type, "decimal(%d, %d)", &precision, &scale)
			kind := strings.Replace(c.TypeSignature.RawType, "real", "float", 1)
			o.columns, names = append(o.columns, object{"Name": c.Name, "Type": kind, "Precision": precision, "Scale": scale}), append(names, object{"VarCharValue": c.Name})
		}
		o.rows = []object{{"Data": names}}
	}
	for _, row := range page.Data {
		data := make([]object, len(row))
		for i, value := range row {
			if data[i] = (object{}); value == nil {
				continue
			}
			text := fmt.Append(nil, value)
			if o.columns[i]["Type"] == "varbinary" {
				content, _ := base64.StdEncoding.AppendDecode(nil, text)
				text = bytes.TrimSpace(fmt.Appendf(nil, "% x", content))
			}
			data[i]["VarCharValue"] = string(text)
		}
		o.rows = append(o.rows, object{"Data": data})
	}
}
