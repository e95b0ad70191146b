# These need only Go and a C compiler, except where a comment says more.

.PHONY: build demo test race lint bench

build:
	go build -o tarn ./cmd/tarn

# Starts from an empty scratch lake in ./tarn-demo, and leaves it there to explore.
demo: build
	rm -rf tarn-demo
	mkdir tarn-demo
	go run ./bench generate events --rows 500000 > tarn-demo/events.jsonl
	./tarn load events tarn-demo/events.jsonl --lake tarn-demo/lake
	./tarn audience size events '{intersect: [{event: search}, {event: purchase, attrs: {context_os: ios}}]}' --lake tarn-demo/lake

test:
	go test ./...

race:
	go test -race -timeout 20m ./...

# Needs golangci-lint v2, which also reports what gofmt would change.
lint:
	go vet ./...
	go run ./scripts/layers
	golangci-lint run

# Needs Node.js and npm, for ClickHouse.
bench:
	go run ./bench
