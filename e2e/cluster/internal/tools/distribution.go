package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// conda is a package of conda-forge.
type conda struct {
	name, version string
	// libraries says that the programs need the package's dependencies.
	libraries bool
}

func (c conda) id() string { return "conda-" + c.name + "-" + c.version }

func (c conda) install(ctx context.Context, dir, cache string) error {
	if err := require("micromamba"); err != nil {
		return err
	}
	args := []string{
		"create", "--yes", "--quiet", "--root-prefix", filepath.Join(cache, "micromamba"), "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", c.name + "==" + c.version,
	}
	if !c.libraries {
		args = append(args, "--no-deps")
	}
	_, err := run(ctx, cache, "micromamba", args...)
	return err
}

// debian is a package of the machine's apt sources, unpacked but not installed.
type debian struct {
	name string
	// version is how the package's version starts. An archive drops a revision
	// when it publishes a fix, so the revision cannot be pinned.
	version string
}

func (d debian) id() string { return strings.TrimSuffix("debian-"+d.name+"-"+d.version, "-") }

// aptFunc runs one of apt's programs.
type aptFunc func(program string, args ...string) (string, error)

// updatedApt returns an apt that works in dir. With package lists of its own, it
// works on a machine that has none yet.
func updatedApt(ctx context.Context, dir, cache string) (aptFunc, error) {
	if err := require("apt-get", "apt-cache", "dpkg-deb"); err != nil {
		return nil, err
	}
	state := filepath.Join(cache, "apt")
	for _, path := range []string{dir, filepath.Join(state, "lists", "partial")} {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return nil, err
		}
	}
	apt := func(program string, args ...string) (string, error) {
		options := []string{"-o", "Dir::State::Lists=" + filepath.Join(state, "lists"), "-o", "Dir::Cache=" + state}
		return run(ctx, dir, program, append(options, args...)...)
	}
	_, err := apt("apt-get", "update")
	return apt, err
}

func (d debian) install(ctx context.Context, dir, cache string) error {
	apt, err := updatedApt(ctx, dir, cache)
	if err != nil {
		return err
	}
	offers, err := apt("apt-cache", "madison", d.name)
	if err != nil {
		return err
	}
	version, ok := newestOffer(offers, d.version)
	if !ok {
		return fmt.Errorf("%s is %w: apt does not offer it", d.id(), errUnavailable)
	}
	if _, err := apt("apt-get", "download", d.name+"="+version); err != nil {
		return err
	}
	downloaded, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, deb := range downloaded {
		if _, err := run(ctx, dir, "dpkg-deb", "--extract", deb.Name(), "."); err != nil {
			return err
		}
	}
	return nil
}

// newestOffer reads "apt-cache madison", which lists the newest version first.
func newestOffer(offers, prefix string) (string, bool) {
	for line := range strings.Lines(offers) {
		if columns := strings.Split(line, "|"); len(columns) == 3 {
			if version := strings.TrimSpace(columns[1]); strings.HasPrefix(version, prefix) {
				return version, true
			}
		}
	}
	return "", false
}

// installed is the machine's own copy of a program. It is the last resort for
// one whose makers publish no binary with a checksum.
type installed string

func (i installed) id() string { return "installed-" + string(i) }

func (i installed) install(_ context.Context, dir, _ string) error {
	path, err := exec.LookPath(string(i))
	if err != nil {
		return fmt.Errorf("%s is %w: install it with this machine's package manager", string(i), errUnavailable)
	}
	return Programs{string(i): path}.LinkInto(filepath.Join(dir, "bin"))
}
