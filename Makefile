# These need only Go and a C compiler, except where a comment says more.

.PHONY: build demo dist reference test race lint bench

build:
	go build -o tarn ./cmd/tarn

# Runs until Ctrl-C.
demo: build
	./tarn demo

# A release archive for this machine's system. Its version is the git tag, or else the commit.
DIST_FLAGS = -trimpath
dist:
	rm -rf dist && mkdir -p dist/tarn/completions
	go build -buildvcs=true $(DIST_FLAGS) -ldflags '-s -w' -o dist/tarn ./cmd/tarn
	cp -r README.md CHANGELOG.md docs deploy dist/tarn
	for shell in bash zsh fish; do dist/tarn/tarn completion $$shell > dist/tarn/completions/tarn.$$shell; done
	cd dist && name=tarn_$$(tarn/tarn --version | cut -d' ' -f2 | tr -d ,)_$$(go env GOOS)_$$(go env GOARCH) && \
		mv tarn $$name && tar -czf $$name.tar.gz $$name && rm -r $$name && sha256sum $$name.tar.gz > SHA256SUMS

reference:
	go test ./internal/cli -run References -update

test:
	go test -timeout 20m ./...

# The packages under test/ run the program itself under the detector. These give it the most to do at once.
RACED = ./test/crash ./test/sdk ./test/serve ./test/soak
race:
	GORACE='halt_on_error=1 atexit_sleep_ms=0' go test -race -vet=off -timeout 20m ./internal/... $(RACED)

# Needs golangci-lint v2, which also reports what gofmt would change.
lint:
	go vet ./...
	go run ./scripts/layers
	golangci-lint run

# Needs Node.js and npm, for ClickHouse.
bench:
	go run ./bench
