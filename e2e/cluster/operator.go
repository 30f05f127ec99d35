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

// operatorImage mirrors the Dockerfile, and has the packages that it lists.
func (c *Cluster) operatorImage() (Image, error) {
	packages, err := dockerfilePackages(c.paths.checkout)
	if _, noApt := exec.LookPath("apt-get"); noApt != nil {
		slog.Warn("This machine has no apt, so the image gets busybox, with which the built-in scripts fail")
		packages = nil
	}
	return Image{
		Name:     OperatorImage,
		Packages: packages,
		Programs: []string{
			filepath.Join(c.paths.checkout, "bin", "manager"),
			filepath.Join(c.paths.checkout, "bin", "runner"),
		},
		Entrypoint: []string{"/usr/local/bin/manager"},
		User:       "65532:65532",
	}, err
}

// InstallOperator packs bin/manager and bin/runner as [OperatorImage] and applies
// config/default with it. It returns when only managers of that image are left,
// and they are available.
func (c *Cluster) InstallOperator(ctx context.Context) error {
	img, err := c.operatorImage()
	if err != nil {
		return err
	}
	for _, program := range img.Programs {
		if _, err := os.Stat(program); err != nil {
			return fmt.Errorf(`%w: run "make build" first`, err)
		}
	}
	id, err := c.LoadImage(ctx, img)
	if err != nil {
		return err
	}
	overlay := c.paths.state("operator")
	err = renderTo(filepath.Join(overlay, "kustomization.yaml"), "kustomization.yaml", values{
		"Name": operatorName, "Repository": operatorRepository, "Tag": operatorTag, "ImageID": id, "Node": stableNode,
	})
	if err != nil {
		return err
	}
	if err := c.apply(ctx, "--kustomize", overlay); err != nil {
		return err
	}
	return c.awaitRollout(ctx, operatorName, operatorName)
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
