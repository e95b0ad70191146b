package crash

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"
)

// server is one life of tarn serve.
type server struct {
	cmd      *exec.Cmd
	log      strings.Builder
	address  struct{ URL string }
	answered atomic.Int64
	end      func(os.Signal)
}

// kind is a route, and how to make a request of some marks.
type kind struct {
	path, item, body string
	marks            int
}

var (
	messages = kind{"/v1/batch", `{"type":"track","event":"open","userId":"u1","messageId":%q}`, `{"batch":[%s]}`, 5}
	objects  = kind{"/v1/tables/clicks", `{"mark":%q}`, "[%s]", 3}
	junk     = kind{"/v1/track", "%s", "%s", 1}
)

// client sends requests whose events each have a mark of their own.
type client struct {
	name, key string
	kind      kind
	// retries makes it repeat a request that got no answer, as SDKs do, and now and then one that did.
	retries bool

	next         int
	acknowledged []string
}

func (c *client) send(ctx context.Context, s *server) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		var marks, items []string
		for i := range c.kind.marks {
			marks = append(marks, fmt.Sprintf("%s-%d-%d", c.name, c.next, i))
			items = append(items, fmt.Sprintf(c.kind.item, marks[i]))
		}
		ok := c.post(ctx, s.address.URL+c.kind.path, fmt.Sprintf(c.kind.body, strings.Join(items, ",")))
		if ok {
			c.acknowledged = append(c.acknowledged, marks...)
			s.answered.Add(1)
		}
		if !c.retries || ok && attempt%10 != 0 {
			c.next++
		}
		if !ok {
			return // the server is gone, and its port may be another's by now
		}
		time.Sleep(3 * time.Millisecond)
	}
}

func (c *client) post(ctx context.Context, url, body string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return false
	}
	request.SetBasicAuth(c.key, "")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
