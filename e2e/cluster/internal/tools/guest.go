package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// guestPackages make the VM's system: Debian's stable suite, with the runtime of the next one. QEMU and
// mke2fs are among them so that the machine needs neither, and runs those of the guest's tree.
var guestPackages = []string{
	"systemd", "systemd-sysv", "udev", "dbus", "kmod", "linux-image-cloud-amd64", "tiny-initramfs", "dropbear",
	"containerd/" + nextSuite, "runc/" + nextSuite, "containernetworking-plugins",
	"dmsetup", "e2fsprogs", "iproute2", "nftables", "procps", "qemu-system-x86",
}

const (
	stableSuite, nextSuite = "trixie", "forky"
	debianArchive          = "http://deb.debian.org/debian"
	guestDiskSize          = "6G"
)

// Guest is the folder that holds the VM's disk, and the tree of files that it was made from.
type Guest string

// FetchGuest returns the guest, which takes minutes to make if the cache lacks it. That needs root.
func FetchGuest(ctx context.Context, cache string) (Guest, error) {
	if arch != "amd64" {
		return "", fmt.Errorf("the VM is %w: it is made for amd64, and this machine is %s", errUnavailable, arch)
	}
	programs, err := Fetch(ctx, cache, Package{[]string{"mmdebstrap"}, []source{debian{name: "mmdebstrap"}, installed("mmdebstrap")}})
	if err != nil {
		return "", err
	}
	cache, unlock, err := openCache(ctx, cache)
	if err != nil {
		return "", err
	}
	defer unlock()
	dir, err := Package{sources: []source{bootstrap{programs["mmdebstrap"]}}}.ensure(ctx, cache)
	return Guest(dir), err
}

// Disk returns the path of the root file system's image, which must not be written to.
func (g Guest) Disk() string { return filepath.Join(string(g), "disk.ext4") }

// File returns the path of a file of the guest's tree.
func (g Guest) File(path string) string { return filepath.Join(string(g), "tree", path) }

// Command returns the command line that runs one of the tree's programs on this machine, with the tree's libraries.
func (g Guest) Command(program string, args ...string) []string {
	libraries := g.File("/usr/lib/x86_64-linux-gnu")
	return append([]string{filepath.Join(libraries, "ld-linux-x86-64.so.2"), "--library-path", libraries, g.File(program)}, args...)
}

// bootstrap makes a guest.
type bootstrap struct{ mmdebstrap string }

func (bootstrap) id() string {
	sum := sha256.Sum256([]byte(stableSuite + guestDiskSize + strings.Join(guestPackages, " ")))
	return fmt.Sprintf("debian-guest-%x", sum[:4])
}

func (b bootstrap) install(ctx context.Context, dir, cache string) error {
	if err := require("apt-get", "perl", "unshare"); err != nil {
		return err
	}
	if _, err := os.Stat("/usr/share/keyrings/debian-archive-keyring.gpg"); err != nil {
		return fmt.Errorf("install the package debian-archive-keyring, with which the guest's packages are checked: %w", err)
	}
	slog.Info("Making the VM's disk, which takes a few minutes")
	// The tree has setuid programs, which other users must not reach.
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	guest := Guest(dir)
	// mmdebstrap mounts /dev in the tree. In namespaces of its own, no such mount or process outlives an interruption.
	_, err := run(ctx, cache, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", b.mmdebstrap,
		"--variant=apt", "--include="+strings.Join(guestPackages, ","),
		`--aptopt=APT::Default-Release "`+stableSuite+`"`,
		// The next suite's index expires within a week, so a caching mirror's often has. Its signature is still checked.
		`--aptopt=Acquire::Check-Valid-Until "false"`,
		// No path-exclude: that takes mmtarfilter and Python on the PATH, and mmdebstrap is only unpacked.
		"--dpkgopt=force-unsafe-io",
		// containerd must not start before it has its configuration and its volume.
		`--customize-hook=chroot "$1" systemctl disable containerd`,
		stableSuite, guest.File("/"), "deb "+debianArchive+" "+stableSuite+" main", "deb "+debianArchive+" "+nextSuite+" main")
	if err != nil {
		return err
	}
	mkfs := guest.Command("/usr/sbin/mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", guest.File("/"), guest.Disk(), guestDiskSize)
	_, err = run(ctx, dir, "env", append([]string{"MKE2FS_CONFIG=" + guest.File("/etc/mke2fs.conf")}, mkfs...)...)
	return err
}
