// Httppeer is what the collector is compared with. It prints its URL as tarn serve does.
//
//	httppeer          Tarn's HTTP server with a handler that does nothing
//	httppeer FILE     a plain net/http handler that appends bodies to FILE with group commit
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/valyala/fasthttp"

	"tarn/internal/collect"
)

const success = `{"success":true}`

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	fmt.Printf("{\"url\":\"http://%s\"}\n", listener.Addr())
	if len(os.Args) == 1 {
		nothing := func(c *fasthttp.RequestCtx) { c.SuccessString("application/json", success) }
		check(collect.Server{Fallback: nothing}.Serve(ctx, listener))
		return
	}
	file, err := os.Create(os.Args[1])
	check(err)
	g := &groupLog{done: make(chan struct{}), wake: make(chan struct{}, 1)}
	go g.commit(file)
	go func() { check(http.Serve(listener, g)) }()
	<-ctx.Done()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type groupLog struct {
	mu      sync.Mutex
	waiting []byte
	done    chan struct{} // closed once what waits is durable
	wake    chan struct{}
}

func (g *groupLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	g.mu.Lock()
	g.waiting = append(g.waiting, body...)
	done := g.done
	g.mu.Unlock()
	select {
	case g.wake <- struct{}{}:
	default:
	}
	<-done
	fmt.Fprint(w, success)
}

func (g *groupLog) commit(file *os.File) {
	var group []byte
	for range g.wake {
		g.mu.Lock()
		done := g.done
		group, g.waiting, g.done = g.waiting, group[:0], make(chan struct{})
		g.mu.Unlock()
		_, err := file.Write(group)
		check(errors.Join(err, file.Sync()))
		close(done)
	}
}
