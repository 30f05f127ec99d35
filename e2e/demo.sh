#!/usr/bin/env bash
# Profiles the dev cluster's kubelets and runtimes into out/. It is what `make demo` runs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "$(id -u)" != 0 ]; then
	echo 'The demo did not run: its cluster needs root. Run: sudo env "PATH=$PATH" make demo' >&2
	exit 1
fi

step() { printf '\n== %s\n' "$*"; }
run=demo-$$
export KUBECONFIG=$PWD/.cluster/kubeconfig KUBECACHEDIR=$PWD/.cluster/kubectl

step 'Building'
make --no-print-directory build bin/devcluster
PATH=$PWD/bin:$(bin/devcluster tools):$PATH

# A second Ctrl-C must not cut the clean-up short.
if bin/devcluster on node-1 -- true 2>/dev/null; then
	trap 'trap "" INT TERM; kubectl -n node-observability-operator delete nobr "$run" --ignore-not-found; echo "The cluster was already up, and stays up."' EXIT
else
	trap 'trap "" INT TERM; step "Removing the cluster"; bin/devcluster down' EXIT
fi
trap 'exit 130' INT TERM

step 'Starting a cluster, and the operator in it'
bin/devcluster up
bin/devcluster install

step "Profiling every node, through the cluster's bucket: kubectl nodeobs run --all-nodes"
mkdir -p out
status=0
kubectl nodeobs run --all-nodes --name "$run" -d out || status=$?
folder=$(echo out/*/*_"$run"_*)
((status != 0)) || kubectl nodeobs report "$folder" --output=html >out/report.html || status=$?
chown -R "${SUDO_UID:-0}:${SUDO_GID:-0}" out
((status == 0)) || exit "$status"

printf '\nThe report is in out/report.html. To browse the profiles:\n  bin/kubectl-nodeobs pprof %s\n' "$folder"
