# From the repository's root: docker build -f deploy/Dockerfile -t tusk .

ARG GO_IMAGE=golang:1.26
# Streaming jobs run in this image, so the image needs a shell and every program that the jobs call.
ARG BASE_IMAGE=debian:stable-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/ ./cmd/...

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --user-group --home-dir /srv/tusk tusk \
    && install -d -o tusk -g tusk /srv/tusk /srv/keys
COPY --from=build /out/ /usr/local/bin/
USER 10001:10001
WORKDIR /srv/tusk
CMD ["tusk", "demo"]
