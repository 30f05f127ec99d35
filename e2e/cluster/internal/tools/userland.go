package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Userland fetches packages of the machine's apt sources with all that they depend on,
// and returns the directory into which they are unpacked.
func Userland(ctx context.Context, cache string, packages []string) (dir string, err error) {
	cache, unlock, err := openCache(ctx, cache)
	if err != nil {
		return "", err
	}
	defer unlock()
	return Package{sources: []source{userland(packages)}}.ensure(ctx, cache)
}

type userland []string

func (u userland) id() string {
	sum := sha256.Sum256([]byte(strings.Join(u, " ")))
	return fmt.Sprintf("debian-userland-%x", sum[:4])
}

func (u userland) install(ctx context.Context, dir, cache string) error {
	apt, err := updatedApt(ctx, dir, cache)
	if err != nil {
		return err
	}
	archives := filepath.Join(dir, ".archives")
	if err := os.MkdirAll(filepath.Join(archives, "partial"), 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(archives)
	// To apt, an empty status is a machine on which nothing is installed yet.
	if _, err := apt("apt-get", append([]string{
		"-o", "Dir::State::Status=" + os.DevNull, "-o", "Dir::Cache::Archives=" + archives, "-o", "Debug::NoLocking=true",
		"install", "--download-only", "--yes", "--no-install-recommends",
	}, u...)...); err != nil {
		return err
	}
	downloaded, err := os.ReadDir(archives)
	if err != nil {
		return err
	}
	for _, deb := range downloaded {
		if filepath.Ext(deb.Name()) != ".deb" {
			continue
		}
		if _, err := run(ctx, dir, "dpkg-deb", "--extract", filepath.Join(archives, deb.Name()), "."); err != nil {
			return err
		}
	}
	return bundleCertificates(dir)
}

// bundleCertificates does what installing ca-certificates would.
func bundleCertificates(dir string) error {
	const source = "usr/share/ca-certificates/mozilla"
	entries, _ := os.ReadDir(filepath.Join(dir, source)) // The package may not be among them.
	var bundle []byte
	for _, entry := range entries {
		certificate, err := os.ReadFile(filepath.Join(dir, source, entry.Name()))
		if err != nil {
			return err
		}
		bundle = append(append(bundle, certificate...), '\n')
	}
	if len(bundle) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, "etc/ssl/certs/ca-certificates.crt"), bundle, 0o644)
}
