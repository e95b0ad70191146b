# Not run: no Docker engine was at hand when this was written.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY overrides overrides
RUN go mod download
COPY cmd cmd
COPY internal internal
RUN go build -trimpath -ldflags=-s -o /tarn ./cmd/tarn

# DuckDB needs glibc and libstdc++, which this image has.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/tarn --create-home tarn
COPY --from=build /tarn /usr/local/bin/tarn
USER 10001
WORKDIR /var/lib/tarn
VOLUME /var/lib/tarn
EXPOSE 8420
ENTRYPOINT ["tarn"]
CMD ["serve", "--listen", "0.0.0.0:8420"]
