package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// chartFiles maps a path within a chart to its content.
type chartFiles map[string][]byte

// writeChart does the work of `helm package`, which cannot change a value's default.
// The same sources give the same bytes.
func (r *release) writeChart(out string) error {
	dir := os.DirFS(r.source("helm"))
	ignore, err := fs.ReadFile(dir, ".helmignore")
	if err != nil {
		return err
	}
	files := chartFiles{}
	if err := files.read(dir, ".", strings.Split(string(ignore), "\n")); err != nil {
		return err
	}
	err = errors.Join(
		files.set("Chart.yaml", r.version, "version"),
		files.set("Chart.yaml", r.version, "appVersion"),
		files.set("Chart.yaml", r.image.tag, "annotations", "imageTag"),
		files.set("Chart.yaml", r.image.digest, "annotations", "imageDigest"),
		files.set("values.yaml", r.image.repository, "image", "repository"),
	)
	if err != nil {
		return err
	}
	archive, err := files.archive()
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(out, operatorName+"-"+r.version+".tgz"), archive)
}

// read follows links, as Helm does and fs.WalkDir does not.
func (c chartFiles) read(dir fs.FS, name string, ignore []string) error {
	if slices.ContainsFunc(ignore, func(pattern string) bool {
		matches, _ := path.Match(strings.TrimSpace(pattern), path.Base(name))
		return matches
	}) {
		return nil
	}
	info, err := fs.Stat(dir, name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		c[name], err = fs.ReadFile(dir, name)
		return err
	}
	entries, err := fs.ReadDir(dir, name)
	for _, entry := range entries {
		err = errors.Join(err, c.read(dir, path.Join(name, entry.Name()), ignore))
	}
	return err
}

// set replaces the rest of a field's line. Encoding the file again would lose its layout.
func (c chartFiles) set(name, value string, field ...string) error {
	document, err := kyaml.Parse(string(c[name]))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	node, err := document.Pipe(kyaml.Lookup(field...))
	if err != nil || node == nil {
		return fmt.Errorf("%s has no field %s", name, strings.Join(field, "."))
	}
	lines, at := bytes.Split(c[name], []byte("\n")), node.YNode()
	lines[at.Line-1] = fmt.Appendf(nil, "%s%q", lines[at.Line-1][:at.Column-1], value)
	c[name] = bytes.Join(lines, []byte("\n"))
	return nil
}

func (c chartFiles) archive() ([]byte, error) {
	var files []archivedFile
	for _, name := range slices.Sorted(maps.Keys(c)) {
		files = append(files, archivedFile{path.Join(operatorName, name), 0o644, c[name]})
	}
	return packTar(files)
}
