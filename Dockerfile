# One image holds the manager, the runner and the tools that scripts use.
ARG BUILDER_IMAGE=docker.io/library/golang:1.26
# Any image with apt will do.
ARG BASE_IMAGE=docker.io/library/debian:12-slim

FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} go build -trimpath \
    -ldflags "-s -w -X github.com/nodeobs/node-observability-operator/internal/version.stamped=${VERSION}" \
    -o /out/ ./cmd/manager ./cmd/runner

FROM ${BASE_IMAGE}
# The dev cluster builds its image from this list too, with no base, so it names even the essential ones.
ARG PACKAGES="bash ca-certificates conntrack coreutils dash findutils grep gzip iproute2 mawk procps sed sysstat tar util-linux"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
ENTRYPOINT ["manager"]
