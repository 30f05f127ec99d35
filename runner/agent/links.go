package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// Where users of the OpenShift operator look for files when they exec into an agent.
const (
	profileLinks = "run/node-observability"
	scriptLinks  = v1alpha2.AgentName
)

// Link makes an assignment's files appear in those places below root: each CPU profile
// as <daemon>-<id>.pprof, and each script's output as one flat folder. It also
// removes the links to runs that have been pruned.
func Link(root, storageDir string, a *protocol.Assignment) error {
	folder := filepath.Join(storageDir, a.Folder())
	errs := []error{removeDangling(root)}
	for _, daemon := range []artifact.Daemon{artifact.Kubelet, artifact.CRIO, artifact.Containerd} {
		profile := filepath.Join(folder, artifact.ProfileFile(daemon, string(v1alpha2.ProfileCPU)))
		if _, err := os.Stat(profile); err == nil {
			errs = append(errs, link(profile, filepath.Join(root, profileLinks, fmt.Sprintf("%s-%s.pprof", daemon, a.Run.UID))))
		}
	}
	for _, script := range a.Collection.Scripts {
		output := filepath.Join(folder, "scripts", string(script))
		flat := filepath.Join(root, fmt.Sprintf("%s-%s-%s", scriptLinks, script, a.Run.UID))
		errs = append(errs, fs.WalkDir(os.DirFS(output), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return ignoreMissing(err)
			}
			return link(filepath.Join(output, name), filepath.Join(flat, strings.ReplaceAll(name, "/", "_")))
		}))
	}
	return errors.Join(errs...)
}

func link(target, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func removeDangling(root string) error {
	profiles, _ := fs.Glob(os.DirFS(root), profileLinks+"/*.pprof")
	outputs, _ := fs.Glob(os.DirFS(root), scriptLinks+"-*/*")
	var errs []error
	for _, name := range append(profiles, outputs...) {
		name = filepath.Join(root, name)
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, ignoreMissing(os.Remove(name)))
			_ = os.Remove(filepath.Dir(name)) // This works once it is empty.
		}
	}
	return errors.Join(errs...)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
