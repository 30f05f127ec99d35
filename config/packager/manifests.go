package main

import (
	"fmt"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

const versionLabel = "app.kubernetes.io/version"

// objects returns config/default, with the release's image and version.
func (r *release) objects() (resmap.ResMap, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // As kubectl has it: the namespace and the CRDs come first.
	objects, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), r.source("default"))
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", r.source("default"), err)
	}
	for _, object := range objects.Resources() {
		if err := object.PipeE(kyaml.SetLabel(versionLabel, r.version)); err != nil {
			return nil, err
		}
	}
	return objects, objects.ApplyFilter(imagetag.LegacyFilter{ImageTag: types.Image{
		Name: operatorName, NewName: r.image.repository, NewTag: r.image.tag, Digest: r.image.digest,
	}})
}

func (r *release) writeManifests(out string) error {
	objects, err := r.objects()
	if err != nil {
		return err
	}
	text, err := objects.AsYaml()
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(out, "install.yaml"), text)
}
