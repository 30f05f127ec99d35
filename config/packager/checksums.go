package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// writeChecksums lists this release's files as sha256sum would. The folder may hold other releases' too.
func (r *release) writeChecksums(out string) error {
	manifest, err := readYAML[krewManifest](filepath.Join(out, krewFile))
	if err != nil {
		return err
	}
	names := []string{krewFile, "install.yaml", operatorName + "-" + r.version + ".tgz"}
	for _, p := range manifest.Spec.Platforms {
		names = append(names, path.Base(p.URI))
	}
	slices.Sort(names)
	var list []byte
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), name)
	}
	return writeFile(filepath.Join(out, "checksums.txt"), list)
}
