// Kafka is the broker of scripts/services: franz-go's kfake on loopback, with the topic events.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
)

const partitions = 4

func main() {
	dir, port := flag.String("dir", "", "the folder for its data"), flag.Int("port", 9092, "the port")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	cluster, err := kfake.NewCluster(kfake.Ports(*port), kfake.DataDir(*dir), kfake.SyncWrites(), kfake.SeedTopics(partitions, "events"))
	if err != nil {
		log.Fatal(err)
	}
	<-ctx.Done()
	stop()
	cluster.Close()
}
