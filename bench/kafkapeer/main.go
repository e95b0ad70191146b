// Kafkapeer is a Kafka cluster in memory, with one topic. It prints the topic's URL, and runs until it is told to stop.
package main

import (
	"context"
	"fmt"
	"log"
	"os/signal"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
)

func main() {
	cluster, err := kfake.NewCluster(kfake.SeedTopics(6, "events"))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Printf("{\"url\":\"kafka://%s/events\"}\n", strings.Join(cluster.ListenAddrs(), ","))
	<-ctx.Done()
}
