package main

import (
	"crypto/sha256"
	"encoding/hex"
)

// krewFile is named after the plugin, as krew demands.
const krewFile = "nodeobs.yaml"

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

func newKrewManifest(semanticVersion string) *krewManifest {
	return &krewManifest{
		APIVersion: "krew.googlecontainertools.github.com/v1alpha2",
		Kind:       "Plugin",
		Metadata:   krewMetadata{Name: "nodeobs"},
		Spec: krewSpec{
			Version:          "v" + semanticVersion,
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
