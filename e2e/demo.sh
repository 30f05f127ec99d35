#!/usr/bin/env bash
# Makes a node of the dev cluster sick, and has diagnose name the pod that does it. It is what `make demo` runs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "$(id -u)" != 0 ]; then
	echo 'The demo did not run: its cluster needs root. Run: sudo env "PATH=$PATH" make demo' >&2
	exit 1
fi

step() { printf '\n== %s\n' "$*"; }
run=demo-$$ node=node-2
export KUBECONFIG=$PWD/.cluster/kubeconfig KUBECACHEDIR=$PWD/.cluster/kubectl

step 'Building'
make --no-print-directory build bin/devcluster
PATH=$PWD/bin:$(bin/devcluster tools):$PATH

# The clean-up is only what the demo made. The last lines come after it, so that they stay in sight.
made_cluster=false made_namespace=false summary=
finish() {
	trap '' INT TERM # A second Ctrl-C must not cut the clean-up short.
	if $made_cluster; then
		step 'Removing the cluster'
		bin/devcluster down
	else
		step 'Removing the fault. The cluster was already up, and stays up'
		! $made_namespace || kubectl delete namespace shop
		kubectl -n node-observability-operator delete nobr "$run" --ignore-not-found
	fi
	[ -z "$summary" ] || printf '\n%s\n' "$summary"
}
bin/devcluster on node-1 -- true 2>/dev/null || made_cluster=true
trap finish EXIT
trap 'exit 130' INT TERM

step 'Starting a cluster, and the operator in it'
bin/devcluster up
bin/devcluster install

step "Starting a shop on $node. Of its three apps, one has debug logging left on"
kubectl create namespace shop
made_namespace=true
app() {
	kubectl -n shop create -f - <<-END
		{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "$1"}, "spec": {
		  "selector": {"matchLabels": {"app": "$1"}},
		  "template": {"metadata": {"labels": {"app": "$1"}}, "spec": {
		    "nodeName": "$node", "terminationGracePeriodSeconds": 1,
		    "containers": [{"name": "app", "image": "localhost/busybox:dev", "command": ["sh", "-c", "$2"]}]}}}}
	END
}
app web 'while sleep 1; do echo GET / 200; done'
app search 'sleep inf'
# This writes at most 10 MB a second, and stops at 3 GB.
app cart 'yes level=debug msg=cache-miss key=session:8f14e45fceea167a upstream=inventory.shop.svc attempt=1 ms=3 | head -n 10000 >/tmp/lines; for i in $(seq 3000); do cat /tmp/lines; sleep 0.1; done; sleep inf'
kubectl -n shop wait deployments --all --for=condition=Available --timeout=3m
planted=$(kubectl -n shop get pods -l app=cart -o 'jsonpath={.items[0].metadata.name}')

step "kubectl nodeobs diagnose $node"
mkdir -p out
status=0
answer=$(kubectl nodeobs diagnose "$node" --name "$run" -d out) || status=$?
folder=$(echo out/*/*_"$run"_*)
((status != 0)) || kubectl nodeobs report "$folder" --output=html >out/report.html || status=$?
chown -R "${SUDO_UID:-0}:${SUDO_GID:-0}" out

if ((status != 0)) || [[ $(head -n 1 <<<"$answer") != *"shop/$planted on $node"* ]]; then
	summary="$answer"$'\n\n'"The demo failed: diagnose did not name shop/$planted."
	exit 1
fi
summary="The page, with flame graphs, is out/report.html. The files are in $folder"$'\n\n'"\$ kubectl nodeobs diagnose $node"$'\n'"$answer"
