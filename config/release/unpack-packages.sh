#!/bin/sh
# Usage: unpack-packages.sh BASE OUT PACKAGE...
#
# Fills OUT with the files that installing the packages would add to a system, of which
# BASE holds /etc/apt and dpkg's status. It runs none of their programs, so the system
# may be of another architecture.
set -eu
base=$1 out=$2
shift 2

architecture=$(dpkg-query --admindir="$base/var/lib/dpkg" --show --showformat='${Architecture}' dpkg)
mkdir -p "$base/var/lib/apt/lists/partial" "$base/var/cache/apt/archives/partial"
base_apt() {
	apt-get -o Dir="$base" -o Dir::State::Status="$base/var/lib/dpkg/status" \
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" "$@"
}
base_apt update --error-on=any
base_apt install --yes --download-only --no-install-recommends --no-upgrade "$@"

# In the system these are links into /usr, which a directory of the same name would replace.
merged='bin sbin lib lib64'
for dir in $merged; do
	mkdir -p "$out/usr/$dir"
	ln -s "usr/$dir" "$out/$dir"
done
mkdir -p "$out/var/lib/dpkg/status.d"
for deb in "$base"/var/cache/apt/archives/*.deb; do
	[ -e "$deb" ] || continue # The system has them all.
	dpkg-deb --fsys-tarfile "$deb" >"$deb.tar"
	tar --extract --file "$deb.tar" --directory "$out" --keep-directory-symlink \
		--exclude=./usr/share/man --exclude=./usr/share/info --exclude=./usr/share/locale
	# Vulnerability scanners look here for packages that dpkg did not install.
	dpkg-deb --field "$deb" >"$out/var/lib/dpkg/status.d/$(dpkg-deb --field "$deb" Package)"
done
cd "$out"
for dir in $merged; do
	rm "$dir"
	rmdir --ignore-fail-on-non-empty "usr/$dir"
done
[ ! -d usr/share/doc ] || find usr/share/doc -type f ! -name copyright -delete

# What the packages' own scripts would have done.
if [ -e usr/bin/sar.sysstat ]; then
	ln -s sar.sysstat usr/bin/sar
fi
if [ -d usr/share/ca-certificates/mozilla ]; then
	mkdir -p etc/ssl/certs
	awk 1 usr/share/ca-certificates/mozilla/*.crt >etc/ssl/certs/ca-certificates.crt
fi
