#!/usr/bin/env bash
# Profiles the dev cluster's kubelets and runtimes into out/. It is what `make demo` runs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "$(id -u)" != 0 ]; then
	echo 'The demo did not run: its cluster needs root. Run: sudo env "PATH=$PATH" make demo' >&2
	exit 1
fi

step() { printf '\n== %s\n' "$*"; }
kubectl() { "$tools/kubectl" --kubeconfig=.cluster/kubeconfig --cache-dir=.cluster/kubectl --namespace=node-observability-operator "$@"; }
run=demo-$$
field() { kubectl get nobr "$run" --output="jsonpath={$1}"; }

step 'Building'
make --no-print-directory build bin/devcluster
tools=$(bin/devcluster tools)

# A second Ctrl-C must not cut the clean-up short.
if bin/devcluster on node-1 -- true 2>/dev/null; then
	trap 'trap "" INT TERM; kubectl delete nobr "$run" --ignore-not-found; echo "The cluster was already up, and stays up."' EXIT
else
	trap 'trap "" INT TERM; step "Removing the cluster"; bin/devcluster down' EXIT
fi
trap 'exit 130' INT TERM

step 'Starting a cluster, and the operator in it'
bin/devcluster up
bin/devcluster install

step 'Profiling every node for 30 seconds'
sed "s/name: sample$/name: $run/" config/samples/nodeobservability_v1alpha2_nodeobservabilityrun.yaml | kubectl apply --filename=-
shown='' deadline=$((SECONDS + 300))
until kubectl wait --for=condition=Finished --timeout=2s "nobr/$run" >/dev/null 2>&1 || ((SECONDS > deadline)); do
	progress=$(field '.status.conditions[?(@.type=="Succeeded")].message')
	[ "$progress" = "$shown" ] || echo "$progress"
	shown=$progress
done
kubectl get nobr "$run"
if [ "$(field '.status.conditions[?(@.type=="Succeeded")].status')" != True ]; then
	kubectl events --for="nobr/$run" >&2
	exit 1
fi

out=out/$(field .status.plan.folder)
mkdir -p "$out"
for node in $(kubectl get nodes --output='jsonpath={.items[*].metadata.name}'); do
	bin/devcluster on "$node" -- tar -c -C "$(field .status.output)" nodes | tar -x -C "$out"
done
chown -R "${SUDO_UID:-0}:${SUDO_GID:-0}" out

for profile in "$out"/nodes/*/*-cpu.pprof; do
	step "${profile#"$out"/nodes/}"
	go tool pprof -top -nodecount=5 -symbolize=none "$profile" | sed -n '/^Duration/p; /flat%/,$p'
done
printf '\nThe profiles are in %s. To browse one:\n  go tool pprof -http=localhost:8080 %s\n' "$out" "$profile"
