#!/bin/sh
# Builds the image, loads it into a kind cluster and installs the operator there.
# `make kind-deploy` runs it, and sets the variables.
set -eu

fail() {
	echo "$*" >&2
	exit 1
}
command -v "${KIND%% *}" >/dev/null || fail "$KIND is not installed. See https://kind.sigs.k8s.io."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

# With a kubeconfig of its own, nothing here can reach whichever cluster is current.
$KIND get kubeconfig --name "$KIND_CLUSTER" >"$scratch/kubeconfig" ||
	fail "kind has no cluster called $KIND_CLUSTER. Run \`kind create cluster --name $KIND_CLUSTER\`, or set KIND_CLUSTER."
kubectl="$KUBECTL --context=kind-$KIND_CLUSTER"

repository=localhost/node-observability-operator
$MAKE container-build IMG="$repository:kind" IMAGE_PLATFORMS=
# A tag that follows the contents is what restarts the manager, and the agents too.
id=$($CONTAINER_ENGINE image inspect --format '{{.Id}}' "$repository:kind")
image=$repository:kind-$(printf %.12s "${id#sha256:}")
$CONTAINER_ENGINE tag "$repository:kind" "$image"
# `kind load docker-image` would not find an image of podman's.
$CONTAINER_ENGINE save --output "$scratch/image.tar" "$image"
$KIND load image-archive "$scratch/image.tar" --name "$KIND_CLUSTER"

export KUBECONFIG="$scratch/kubeconfig"
$MAKE deploy IMG="$image" KUBECTL="$kubectl"
$kubectl --namespace=node-observability-operator rollout status deployment/node-observability-operator --timeout=3m
