# These need only Go and a C compiler, except where a comment says more.

.PHONY: build demo test race lint bench

build:
	go build -o tarn ./cmd/tarn

# Runs until Ctrl-C.
demo: build
	./tarn demo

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
