package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// operatorName names the operator's namespace, its Deployment and, in the
	// manifests, its image.
	operatorName       = "node-observability-operator"
	operatorRepository = "localhost/" + operatorName
	operatorTag        = "dev"

	// OperatorImage is the image that [Cluster.InstallOperator] builds.
	OperatorImage = operatorRepository + ":" + operatorTag
	// SettingsLabel marks the NodeObservability that [Cluster.UseBucket] creates.
	SettingsLabel = "devcluster"
)

// operatorImage mirrors a source tree's Dockerfile, and has the packages that it lists.
func operatorImage(tree, name string) (Image, error) {
	packages, err := dockerfilePackages(tree)
	if _, noApt := exec.LookPath("apt-get"); noApt != nil {
		slog.Warn("This machine has no apt, so the image gets busybox, with which the built-in scripts fail")
		packages = nil
	}
	return Image{
		Name:     name,
		Packages: packages,
		Programs: []string{
			filepath.Join(tree, "bin", "manager"),
			filepath.Join(tree, "bin", "runner"),
		},
		Entrypoint: []string{"/usr/local/bin/manager"},
		User:       "65532:65532",
	}, err
}

// InstallOperator packs bin/manager and bin/runner as [OperatorImage] and applies
// config/default with it. It returns when only managers of that image are left,
// and they are available.
func (c *Cluster) InstallOperator(ctx context.Context) error {
	_, err := c.InstallOperatorFrom(ctx, c.paths.checkout, operatorTag)
	return err
}

// InstallOperatorFrom is [Cluster.InstallOperator] for the programs, CRDs and roles of
// another source tree, such as a release's. It returns the name of the image, which has tag.
func (c *Cluster) InstallOperatorFrom(ctx context.Context, tree, tag string) (image string, _ error) {
	paths, err := newLayout(tree)
	if err != nil {
		return "", err
	}
	img, err := operatorImage(paths.checkout, operatorRepository+":"+tag)
	if err != nil {
		return "", err
	}
	for _, program := range img.Programs {
		if _, err := os.Stat(program); err != nil {
			return "", fmt.Errorf(`%w: run "make build" first`, err)
		}
	}
	id, err := c.LoadImage(ctx, img)
	if err != nil {
		return "", err
	}
	overlay := c.paths.state("operator")
	// Kustomize refuses an absolute path.
	base, err := filepath.Rel(overlay, filepath.Join(paths.checkout, "config", "default"))
	if err != nil {
		return "", err
	}
	err = renderTo(filepath.Join(overlay, "kustomization.yaml"), "kustomization.yaml", values{
		"Base": base, "Name": operatorName, "Repository": operatorRepository, "Tag": tag, "ImageID": id, "Node": stableNode,
	})
	if err != nil {
		return "", err
	}
	if err := c.apply(ctx, "--kustomize", overlay); err != nil {
		return "", err
	}
	return img.Name, c.awaitRollout(ctx, operatorName, operatorName)
}

// UseBucket gives the installed operator a NodeObservability, labelled [SettingsLabel],
// that uploads to the cluster's MinIO.
func (c *Cluster) UseBucket(ctx context.Context) error {
	manifest := c.paths.state("settings.yaml")
	err := renderTo(manifest, "settings.yaml", values{"Namespace": operatorName, "Store": c.ObjectStore(), "Label": SettingsLabel})
	if err != nil {
		return err
	}
	return c.apply(ctx, "--filename", manifest)
}
