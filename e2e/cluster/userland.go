package cluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/image"
	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/tools"
)

var (
	packagesArgument = regexp.MustCompile(`(?m)^ARG PACKAGES="([^"]+)"`)
	// unneeded is what would only make an image slower to load.
	unneeded = regexp.MustCompile(`^/(\.|var$|usr/share/(doc|man|info|locale|perl5?|ca-certificates)$|usr/lib/[^/]+/(gconv|perl|perl-base|libperl.*)$|usr/bin/perl)`)
	// mergedDirs are links into /usr in an installed system, whatever a package says.
	mergedDirs = regexp.MustCompile(`^/(bin|sbin|lib|lib64)/`)
)

// installedLinks are what installing the packages would add.
var installedLinks = map[string]string{
	"/bin": "usr/bin", "/sbin": "usr/sbin", "/lib": "usr/lib", "/lib64": "usr/lib64",
	"/usr/bin/awk": "mawk", "/usr/bin/sar": "sar.sysstat",
}

// dockerfilePackages returns the Debian packages that the real image has.
func dockerfilePackages(checkout string) ([]string, error) {
	dockerfile, err := os.ReadFile(filepath.Join(checkout, "Dockerfile"))
	if err != nil {
		return nil, err
	}
	match := packagesArgument.FindSubmatch(dockerfile)
	if match == nil {
		return nil, errors.New(`the Dockerfile has no line ARG PACKAGES="..."`)
	}
	return strings.Fields(strings.ReplaceAll(string(match[1]), `\`, " ")), nil
}

// addPackages puts Debian packages into an image.
func addPackages(ctx context.Context, spec *image.Spec, cache string, packages []string) error {
	dir, err := tools.Userland(ctx, cache, packages)
	if err != nil {
		return err
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		source, inImage := filepath.Join(dir, name), mergedDirs.ReplaceAllString(path.Join("/", name), "/usr$0")
		switch skip := unneeded.MatchString(inImage); {
		case err != nil:
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip:
		case entry.Type().IsRegular():
			spec.Programs[inImage] = source // It wins over a link of the same name.
		case entry.Type() == fs.ModeSymlink:
			spec.Links[inImage], err = os.Readlink(source)
		}
		return err
	})
	for link, target := range installedLinks {
		spec.Links[link] = target
	}
	return err
}
