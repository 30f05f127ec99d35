package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

const pluginName = "kubectl-nodeobs"

// fileSafe is what can stand in a file's name and a URL unescaped.
var fileSafe = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

type pluginOptions struct{ platforms, baseURL, ldflags string }

func (o *pluginOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.platforms, "platforms", "", `as in "linux/amd64 darwin/arm64"`)
	flags.StringVar(&o.baseURL, "url", "", "where the archives will be published")
	flags.StringVar(&o.ldflags, "ldflags", "", "flags for the linker")
}

type platform struct{ os, arch string }

// writePlugin writes an archive for each platform, and the krew manifest that lists them.
// The archives' names have the version as it was given, which is what the plugin prints.
func (r *release) writePlugin(out, givenVersion string, o pluginOptions) error {
	if !fileSafe.MatchString(givenVersion) {
		return fmt.Errorf("the version %q cannot name a file: set VERSION, as in VERSION=v1.2.3", givenVersion)
	}
	platforms, err := parsePlatforms(o.platforms)
	if err != nil {
		return err
	}
	manifest := newKrewManifest(r.version)
	for _, p := range platforms {
		files, err := o.contents(p)
		if err != nil {
			return fmt.Errorf("building for %s/%s: %w", p.os, p.arch, err)
		}
		archive, extension, err := p.pack(files)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s_%s_%s_%s%s", pluginName, givenVersion, p.os, p.arch, extension)
		if err := writeFile(filepath.Join(out, name), archive); err != nil {
			return err
		}
		manifest.add(p, strings.TrimRight(o.baseURL, "/")+"/"+name, sha256.Sum256(archive))
	}
	return writeYAML(filepath.Join(out, krewFile), manifest)
}

func parsePlatforms(list string) (platforms []platform, err error) {
	for _, name := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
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
		return pluginName + ".exe"
	}
	return pluginName
}

// completer is a script, because krew refuses an archive that holds a link.
var completer = archivedFile{"kubectl_complete-nodeobs", 0o755, []byte("#!/bin/sh\nexec kubectl nodeobs __complete \"$@\"\n")}

// contents builds the plugin, and returns the files of its archive.
func (o pluginOptions) contents(p platform) ([]archivedFile, error) {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", pluginName)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, pluginName)
	build := exec.Command("go", "build", "-trimpath", "-ldflags", o.ldflags, "-o", output, "./cmd/"+pluginName)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(output)
	if err != nil {
		return nil, err
	}
	files := []archivedFile{{p.executable(), 0o755, binary}, {"LICENSE", 0o644, license}}
	if p.os != "windows" {
		files = append(files, completer)
	}
	return files, nil
}
