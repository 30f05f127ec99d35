// Package tools fetches the programs that a cluster runs into a cache, and
// installs nothing on the machine.
package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/flock"
)

// Package is a set of programs that are fetched together.
type Package struct {
	programs []string
	// sources are in order of preference. The first that is available is used.
	sources []source
}

type source interface {
	// id names the source's directory in the cache, and includes its version.
	id() string
	// install fills dir. It may keep what it can reuse under cache.
	install(ctx context.Context, dir, cache string) error
}

// errUnavailable says that a source does not serve this machine, as opposed to
// having failed.
var errUnavailable = errors.New("unavailable")

// Programs maps a program's name to its absolute path, free of symbolic links.
type Programs map[string]string

// Fetch returns the programs of packages, and fetches those that cache lacks.
func Fetch(ctx context.Context, cache string, packages ...Package) (Programs, error) {
	cache, unlock, err := openCache(ctx, cache)
	if err != nil {
		return nil, err
	}
	defer unlock()

	programs := Programs{}
	for _, pkg := range packages {
		dir, err := pkg.ensure(ctx, cache)
		if err != nil {
			return nil, fmt.Errorf("fetching %s: %w", pkg.programs[0], err)
		}
		for _, name := range pkg.programs {
			if programs[name], err = locate(dir, name); err != nil {
				return nil, err
			}
		}
	}
	return programs, nil
}

// openCache locks the cache, and returns its real path.
func openCache(ctx context.Context, cache string) (path string, unlock func(), err error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", nil, err
	}
	// Checkouts that share a cache through links must agree on its path.
	if path, err = filepath.EvalSymlinks(cache); err != nil {
		return "", nil, err
	}
	unlock, err = flock.Dir(ctx, path)
	return path, unlock, err
}

// stampFile marks a directory as whole. It holds the directory's own path,
// because conda packages do not survive a move.
const stampFile = ".fetched"

func (p Package) ensure(ctx context.Context, cache string) (string, error) {
	for _, s := range p.sources {
		dir := filepath.Join(cache, s.id())
		if stamp, err := os.ReadFile(filepath.Join(dir, stampFile)); err == nil && string(stamp) == dir {
			return dir, nil
		}
	}
	var unavailable error
	for _, s := range p.sources {
		dir := filepath.Join(cache, s.id())
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
		switch err := s.install(ctx, dir, cache); {
		case errors.Is(err, errUnavailable):
			unavailable = errors.Join(unavailable, err)
		case err != nil:
			return "", err
		default:
			slog.Info("Fetched", "package", s.id())
			return dir, os.WriteFile(filepath.Join(dir, stampFile), []byte(dir), 0o644)
		}
	}
	return "", unavailable
}

func locate(dir, name string) (string, error) {
	for _, sub := range []string{"bin", "usr/bin", "lib/cni"} {
		if path, err := filepath.EvalSymlinks(filepath.Join(dir, sub, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s has no program %s", dir, name)
}

// LinkInto gives dir a symbolic link to each program.
func (p Programs) LinkInto(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, path := range p {
		link := filepath.Join(dir, name)
		if target, err := os.Readlink(link); err == nil && target == path {
			continue
		}
		// Renaming never leaves a concurrent user of dir without the program.
		staged := fmt.Sprintf("%s.%d", link, os.Getpid())
		if err := errors.Join(os.Symlink(path, staged), os.Rename(staged, link)); err != nil {
			return err
		}
	}
	return nil
}

func require(programs ...string) error {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("%s is %w: it is not on PATH", name, errUnavailable)
		}
	}
	return nil
}

func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(output))
	}
	return string(output), nil
}
