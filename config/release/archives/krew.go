package main

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

type krewManifest struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Metadata   krewMetadata `json:"metadata"`
	Spec       krewSpec     `json:"spec"`
}

type krewMetadata struct {
	Name string `json:"name"`
}

type krewSpec struct {
	Version          string         `json:"version"`
	Homepage         string         `json:"homepage"`
	ShortDescription string         `json:"shortDescription"`
	Description      string         `json:"description"`
	Caveats          string         `json:"caveats"`
	Platforms        []krewPlatform `json:"platforms"`
}

type krewPlatform struct {
	Selector krewSelector `json:"selector"`
	URI      string       `json:"uri"`
	SHA256   string       `json:"sha256"`
	Bin      string       `json:"bin"`
}

type krewSelector struct {
	MatchLabels map[string]string `json:"matchLabels"`
}

func newKrewManifest(release string) *krewManifest {
	return &krewManifest{
		APIVersion: "krew.googlecontainertools.github.com/v1alpha2",
		Kind:       "Plugin",
		Metadata:   krewMetadata{Name: "nodeobs"},
		Spec: krewSpec{
			Version:          krewVersion(release),
			Homepage:         "https://github.com/nodeobs/node-observability-operator",
			ShortDescription: "Profile nodes' kubelets and container runtimes",
			Description: "Profiles a node's kubelet and its CRI-O or containerd, runs diagnostic\n" +
				"scripts there, downloads the files and says what stands out.\n",
			Caveats: "The cluster needs the Node Observability Operator.\n" +
				"`kubectl nodeobs doctor` checks its installation.\n",
		},
	}
}

func (m *krewManifest) add(p platform, url string, sum [sha256.Size]byte) {
	m.Spec.Platforms = append(m.Spec.Platforms, krewPlatform{
		Selector: krewSelector{map[string]string{"os": p.os, "arch": p.arch}},
		URI:      url,
		SHA256:   hex.EncodeToString(sum[:]),
		Bin:      p.executable(),
	})
}

func (m *krewManifest) encode() ([]byte, error) { return yaml.Marshal(m) }

var notAlphanumeric = regexp.MustCompile(`[^0-9A-Za-z]+`)

// krewVersion returns a semantic version with a leading v, the only kind that krew takes.
// A build with no tag sorts before every release.
func krewVersion(release string) string {
	if semantic, err := version.ParseSemantic(release); err == nil {
		return "v" + semantic.String()
	}
	// The letter keeps a hash of digits alone from being read as a number.
	return "v0.0.0-g" + notAlphanumeric.ReplaceAllString(release, "-")
}
