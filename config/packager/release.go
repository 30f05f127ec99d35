package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// operatorName names the Deployment, the chart and the OLM package.
const operatorName = "node-observability-operator"

// release is one version of the operator.
type release struct {
	config string
	image  image
	// version is a semantic version that is also valid in a label and in an object's name.
	version string
}

func newRelease(config, imageName, described string) (*release, error) {
	img, err := parseImage(imageName)
	if err != nil {
		return nil, fmt.Errorf("IMG: %w", err)
	}
	semantic, err := semanticVersion(described)
	if err != nil {
		return nil, err
	}
	r := &release{config: config, image: img, version: semantic}
	// OLM puts the CSV's name in labels.
	if excess := len(r.csvName()) - 63; excess > 0 {
		return nil, fmt.Errorf("VERSION %q gives %s, which is too long by %d characters", described, r.version, excess)
	}
	return r, nil
}

func (r *release) source(path string) string { return filepath.Join(r.config, path) }

func (r *release) csvName() string { return operatorName + ".v" + r.version }

// image is an image's name as it was written, which no library's parser preserves.
type image struct{ whole, repository, tag, digest string }

var imagePattern = regexp.MustCompile(`^((?:[A-Za-z0-9.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`)

func parseImage(name string) (image, error) {
	parts := imagePattern.FindStringSubmatch(strings.TrimSpace(name))
	if parts == nil {
		return image{}, fmt.Errorf("%q is not an image's name, such as registry.example.com/%s:v1", name, operatorName)
	}
	return image{parts[0], parts[1], parts[2], parts[3]}, nil
}

var (
	describedPattern = regexp.MustCompile(`^(.*?)(?:-(\d+)-(g[0-9a-f]+))?(-dirty)?$`)
	meantAsVersion   = regexp.MustCompile(`^(v\d|\d+\.)`)
	notAlphanumeric  = regexp.MustCompile(`[^0-9a-z]+`)
)

// semanticVersion keeps the order of commits: one after a tag sorts between that tag and the next.
func semanticVersion(described string) (string, error) {
	described = strings.ToLower(strings.TrimSpace(described))
	parts := describedPattern.FindStringSubmatch(described)
	var tag *version.Version
	if parts != nil {
		tag, _ = version.ParseSemantic(parts[1])
	}
	if tag == nil {
		// As 0.0.0 it would sort before every release, and OLM would never upgrade to it.
		if meantAsVersion.MatchString(described) {
			return "", fmt.Errorf("VERSION %q is not a semantic version, which Helm, OLM and krew need: write it as in VERSION=v1.2.0", described)
		}
		// The letters keep a hash of digits from being a number, which may not start with 0.
		return strings.TrimRight("0.0.0-dev-"+notAlphanumeric.ReplaceAllString(described, "-"), "-"), nil
	}

	commits, hash, dirty := parts[2], parts[3], parts[4]
	prerelease, patch := []string{tag.PreRelease()}, tag.Patch()
	if commits != "" || dirty != "" {
		if tag.PreRelease() == "" {
			// With the 0 it sorts before that version's alpha too.
			prerelease, patch = []string{"0"}, patch+1
		}
		prerelease = append(prerelease, cmp.Or(commits, "0"), hash, strings.TrimPrefix(dirty, "-"))
	}
	suffix := strings.Join(strings.Fields(strings.Join(prerelease, " ")), ".")
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d-%s", tag.Major(), tag.Minor(), patch, suffix), "-"), nil
}
