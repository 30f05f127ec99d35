# One image holds the manager, the runner and the tools that scripts use.
#
# Nothing runs in the target's stages, so any architecture builds with no emulation.

# The builder needs Go and apt.
ARG BUILDER_IMAGE=docker.io/library/golang:1.26-bookworm
# The base is Debian 12 or later, or a system like it: apt, and /bin a link into /usr.
ARG BASE_IMAGE=docker.io/library/debian:12-slim

FROM ${BASE_IMAGE} AS base

FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS packages
# The dev cluster builds its image from this list too, with no base, so it names even the essential ones.
ARG PACKAGES="bash ca-certificates conntrack coreutils dash findutils grep gzip iproute2 mawk procps sed sysstat tar util-linux"
COPY --from=base /etc/apt/ /base/etc/apt/
COPY --from=base /var/lib/dpkg/status /base/var/lib/dpkg/
COPY --from=base /usr/share/keyrings/ /usr/share/keyrings/
COPY config/release/unpack-packages.sh /
RUN sh /unpack-packages.sh /base /out ${PACKAGES}

FROM --platform=$BUILDPLATFORM ${BUILDER_IMAGE} AS programs
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} go build -trimpath \
    -ldflags "-s -w -X github.com/nodeobs/node-observability-operator/internal/version.stamped=${VERSION}" \
    -o /out/ ./cmd/manager ./cmd/runner

FROM base
COPY --from=packages /out/ /
COPY --from=programs /out/ /usr/local/bin/
COPY LICENSE /licenses/
ARG VERSION
ARG REVISION
LABEL org.opencontainers.image.title="Node Observability Operator" \
      org.opencontainers.image.description="Profiles the kubelets and container runtimes of Kubernetes nodes" \
      org.opencontainers.image.source="https://github.com/nodeobs/node-observability-operator" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
ENTRYPOINT ["manager"]
