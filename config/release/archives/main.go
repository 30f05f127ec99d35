// Command archives builds the plugin for each platform, packs it, and writes the krew
// manifest that lists the archives. `make dist-plugin` runs it.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const program = "kubectl-nodeobs"

// fileSafe is what can stand in a file's name and a URL unescaped.
var fileSafe = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

type release struct {
	version, dir, baseURL, ldflags string
}

type platform struct{ os, arch string }

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the version in the files' names")
	flag.StringVar(&r.dir, "dir", "dist", "where to write the files")
	flag.StringVar(&r.baseURL, "url", "", "where the archives will be published")
	flag.StringVar(&r.ldflags, "ldflags", "", "flags for the linker")
	flag.Parse()
	if err := r.write(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (r release) write(platformNames []string) error {
	if !fileSafe.MatchString(r.version) {
		return fmt.Errorf("the version %q cannot name a file: set VERSION, as in VERSION=v1.2.3", r.version)
	}
	platforms, err := parsePlatforms(platformNames)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	manifest := newKrewManifest(r.version)
	for _, p := range platforms {
		files, err := r.contents(p)
		if err != nil {
			return fmt.Errorf("building for %s/%s: %w", p.os, p.arch, err)
		}
		archive, extension, err := pack(p, files)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s_%s_%s_%s%s", program, r.version, p.os, p.arch, extension)
		if err := r.save(name, archive); err != nil {
			return err
		}
		manifest.add(p, strings.TrimRight(r.baseURL, "/")+"/"+name, sha256.Sum256(archive))
	}
	text, err := manifest.encode()
	if err != nil {
		return err
	}
	return r.save(manifest.Metadata.Name+".yaml", text)
}

func parsePlatforms(names []string) (platforms []platform, err error) {
	for _, name := range strings.Fields(strings.ReplaceAll(strings.Join(names, " "), ",", " ")) {
		parts := strings.Split(name, "/")
		if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
			return nil, fmt.Errorf("%q is not a platform: write OS/ARCH, as in PLATFORMS=linux/amd64", name)
		}
		platforms = append(platforms, platform{parts[0], parts[1]})
	}
	if len(platforms) == 0 {
		return nil, errors.New("there is no platform: set PLATFORMS, as in PLATFORMS=linux/amd64")
	}
	return platforms, nil
}

func (p platform) executable() string {
	if p.os == "windows" {
		return program + ".exe"
	}
	return program
}

// completer is a script, because krew refuses an archive that holds a link.
var completer = file{"kubectl_complete-nodeobs", 0o755, []byte("#!/bin/sh\nexec kubectl nodeobs __complete \"$@\"\n")}

// contents builds the plugin, and returns the files of its archive.
func (r release) contents(p platform) ([]file, error) {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", program)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, program)
	build := exec.Command("go", "build", "-trimpath", "-ldflags", r.ldflags, "-o", output, "./cmd/"+program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	files := []file{{p.executable(), 0o755, binary}, {"LICENSE", 0o644, license}}
	if p.os != "windows" {
		files = append(files, completer)
	}
	return files, nil
}

func (r release) save(name string, content []byte) error {
	path := filepath.Join(r.dir, name)
	fmt.Println(path)
	return os.WriteFile(path, content, 0o644)
}
