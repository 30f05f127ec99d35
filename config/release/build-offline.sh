#!/bin/bash
# Usage: build-offline.sh DIR ARCHITECTURE...
#
# Builds the Dockerfile with buildah, by `make container-build`, and saves DIR/ARCHITECTURE.tar.
# It asks no registry: the bases come from this machine's Debian mirror and its Go.
# They stay in DIR, as does buildah's storage.
set -euo pipefail

fail() {
	echo "$*" >&2
	exit 1
}
[ "$(id -u)" = 0 ] || fail 'Verifying the image needs root.'
for program in buildah debootstrap apt-get; do
	command -v "$program" >/dev/null || fail "Verifying the image needs $program. On Debian: sudo apt-get install buildah debootstrap"
done

mkdir -p "$1/tmp"
dir=$(realpath "$1")
architectures=("${@:2}")
suite=bookworm
native=$(dpkg --print-architecture)
base=localhost/nodeobs-base:$suite builder=localhost/nodeobs-builder:$suite image=localhost/node-observability-operator:verify

export TMPDIR=$dir/tmp CONTAINERS_STORAGE_CONF=$dir/storage.conf BUILDAH_ISOLATION=chroot
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$dir/storage"
runroot = "$dir/run"
options.overlay.skip_mount_home = "true"
END

# The bases read the mirror's address from a file that is mounted during a build, so no image holds it.
apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $suite" 'Component: main' | sed -n 1p >"$dir/mirror"
[ -s "$dir/mirror" ] || fail "Verifying the image needs Debian $suite among this machine's apt sources."

# bootstrap ARCHITECTURE ROOT makes a minimal Debian system.
bootstrap() {
	local architecture=$1 root=$2 flags=(--variant=minbase --merged-usr) deb
	[ "$architecture" = "$native" ] || flags+=(--foreign)
	debootstrap "${flags[@]}" --arch="$architecture" "$suite" "$root" "$(<"$dir/mirror")" >"$dir/debootstrap.log" ||
		fail "debootstrap failed. See $dir/debootstrap.log."
	# Another architecture's packages cannot be configured, so they are only unpacked and recorded.
	if [ "$architecture" != "$native" ]; then
		for deb in "$root"/var/cache/apt/archives/*.deb; do
			dpkg-deb --fsys-tarfile "$deb" | tar --extract --directory "$root" --keep-directory-symlink
			printf '%s\nStatus: install ok installed\n\n' "$(dpkg-deb --field "$deb")"
		done >"$root/var/lib/dpkg/status"
		ln -s mawk "$root/usr/bin/awk" # As configuring mawk would.
	fi
	rm -rf "$root"/{debootstrap,etc/hostname,etc/resolv.conf,usr/share/{doc,info,locale,man}/*,var/{cache/apt,lib/apt/lists,log}/*}
	echo "deb mirror+file:/run/mirror $suite main" >"$root/etc/apt/sources.list"
}

exists() { buildah inspect --type image "$1" &>/dev/null; }

make_base() {
	local architecture=$1 container root=$TMPDIR/root
	echo "Bootstrapping Debian $suite for $architecture"
	rm -rf --one-file-system "$root"
	bootstrap "$architecture" "$root"
	container=$(buildah from --arch "$architecture" scratch)
	buildah add --quiet "$container" "$root" /
	buildah config --arch "$architecture" "$container"
	buildah commit --quiet --rm "$container" "$base-$architecture"
	rm -rf --one-file-system "$root"
}

# The builder's Go and its caches are this machine's, mounted, so a build compiles only what changed.
make_builder() {
	local container
	container=$(buildah from --pull-never "$base-$native")
	buildah config --env PATH=/go/root/bin:/usr/sbin:/usr/bin --env GOPROXY=off --env GOMODCACHE=/go/mod --env GOCACHE=/go/cache "$container"
	buildah commit --quiet --rm "$container" "$builder"
}

for architecture in "$native" "${architectures[@]}"; do
	exists "$base-$architecture" || make_base "$architecture"
done
exists "$builder" || make_builder
buildah manifest rm "$base" &>/dev/null || true
buildah manifest create "$base" >/dev/null
for architecture in "${architectures[@]}"; do
	buildah manifest add "$base" "containers-storage:$base-$architecture" >/dev/null
done

trap 'buildah rm --all >/dev/null' EXIT # Even a build that succeeds leaves containers mounted.
go mod download
flags=(--pull-never --volume "$dir/mirror:/run/mirror:ro" --volume "$(go env GOROOT):/go/root:ro"
	--volume "$(go env GOMODCACHE):/go/mod" --volume "$(go env GOCACHE):/go/cache")
make container-build CONTAINER_ENGINE=buildah IMG="$image" IMAGE_PLATFORMS="${architectures[*]/#/linux/}" \
	BASE_IMAGE="$base" BUILDER_IMAGE="$builder" BUILD_FLAGS="${flags[*]@Q}"

rm -f "$dir"/*.tar
for architecture in "${architectures[@]}"; do
	container=$(buildah from --pull-never --arch "$architecture" "$image")
	id=$(buildah inspect --format '{{.FromImageID}}' "$container")
	buildah rm "$container" >/dev/null
	buildah push --quiet "$id" "docker-archive:$dir/$architecture.tar:$image"
done
buildah manifest rm "$image" >/dev/null
buildah rmi --prune >/dev/null
