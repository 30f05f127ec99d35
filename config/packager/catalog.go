package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// The three kinds of entry in a file-based catalog.
type (
	catalogPackage struct {
		Schema         string `json:"schema"`
		Name           string `json:"name"`
		DefaultChannel string `json:"defaultChannel"`
		Icon           icon   `json:"icon"`
	}
	catalogChannel struct {
		Schema  string         `json:"schema"`
		Package string         `json:"package"`
		Name    string         `json:"name"`
		Entries []channelEntry `json:"entries"`
	}
	catalogBundle struct {
		Schema        string         `json:"schema"`
		Package       string         `json:"package"`
		Name          string         `json:"name"`
		Image         string         `json:"image"`
		Properties    []property     `json:"properties"`
		RelatedImages []relatedImage `json:"relatedImages"`
	}
)

type channelEntry struct {
	Name      string `json:"name"`
	SkipRange string `json:"skipRange"`
}

type property struct {
	Type string `json:"type"`
	// Value has a shape that depends on Type.
	Value any `json:"value"`
}

// csvMetadata lets a console list the operator without pulling its bundle.
type csvMetadata struct {
	listing     `json:",inline"`
	Annotations map[string]string `json:"annotations"`
	Labels      map[string]string `json:"labels"`
	CRDs        crdDescriptions   `json:"crdDescriptions"`
}

// skipRange lets every older version upgrade straight to this one, so a catalog needs no history.
func (r *release) skipRange() string { return "<" + r.version }

// writeCatalog does the work of `opm render`, which needs the bundle in a registry.
func (r *release) writeCatalog(out, bundleImage string) error {
	img, err := parseImage(bundleImage)
	if err != nil {
		return fmt.Errorf("BUNDLE_IMG: %w", err)
	}
	b, err := r.bundle()
	if err != nil {
		return err
	}
	csv := b.csv
	properties := []property{
		{"olm.package", map[string]string{"packageName": operatorName, "version": r.version}},
		{"olm.csv.metadata", csvMetadata{csv.Spec.listing, csv.Annotations, csv.Labels, csv.Spec.CRDs}},
	}
	for _, crd := range csv.Spec.CRDs.Owned {
		properties = append(properties, property{"olm.gvk", map[string]string{"group": v1alpha2.Group, "version": crd.Version, "kind": crd.Kind}})
	}

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err = errors.Join(
		encoder.Encode(catalogPackage{"olm.package", operatorName, channel, csv.Spec.Icon[0]}),
		encoder.Encode(catalogChannel{"olm.channel", operatorName, channel, []channelEntry{{csv.Name, r.skipRange()}}}),
		encoder.Encode(catalogBundle{"olm.bundle", operatorName, csv.Name, img.whole, properties,
			append(csv.Spec.RelatedImages, relatedImage{"bundle", img.whole})}),
	)
	if err != nil {
		return err
	}
	dir := filepath.Join(out, "catalog")
	if err := writeFile(filepath.Join(dir, operatorName, "catalog.json"), text.Bytes()); err != nil {
		return err
	}
	return openToAll(dir)
}
