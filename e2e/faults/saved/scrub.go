package saved

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/faults/answer"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// vmNode is the dev cluster's name for its VM. The rules' tests import this package, and so cannot import the cluster's.
const vmNode = "vm"

// Load makes a case of a folder that `make test-diagnosis` saved. It keeps only the staged nodes,
// and takes out what belongs to this machine, on which the cluster ran in the folder checkout.
func Load(dir, checkout string) (Case, error) {
	c := Case{Name: filepath.Base(dir), files: fstest.MapFS{}}
	data, err := os.ReadFile(filepath.Join(dir, answer.File))
	if err != nil {
		return c, err
	}
	c.files[answer.File] = &fstest.MapFile{Data: data}
	var key answer.Key
	if err := json.Unmarshal(data, &key); err != nil {
		return c, fmt.Errorf("%s: %w", answer.File, err)
	}
	c.OnVM = slices.Contains(key.Nodes, vmNode)
	runs, err := bundle.Find(dir)
	if err != nil {
		return c, err
	}
	for _, node := range key.Nodes {
		folder := findNode(runs, node)
		if folder == "" {
			return c, fmt.Errorf("it has no files of %s", node)
		}
		if err := c.addNode(folder, checkout); err != nil {
			return c, fmt.Errorf("%s: %w", node, err)
		}
	}
	return c, nil
}

// findNode returns the folder of a node's own files, or else that of an early look at it, or nothing.
func findNode(runs []string, node string) string {
	for _, folderIn := range []func(run, node string) string{artifact.NodeFolder, artifact.EarlyFolder} {
		for _, run := range runs {
			if _, err := os.Stat(filepath.Join(folderIn(run, node), artifact.ManifestFile)); err == nil {
				return folderIn(run, node)
			}
		}
	}
	return ""
}

// addNode adds a node's files, scrubbed, with a manifest that fits them again.
func (c Case) addNode(dir, checkout string) error {
	data, err := os.ReadFile(filepath.Join(dir, artifact.ManifestFile))
	if err != nil {
		return err
	}
	manifest, err := artifact.ReadManifest(bytes.NewReader(data))
	if err != nil {
		return err
	}
	s := scrubber{checkout: checkout, ownKernel: c.OnVM}
	if s.podUIDs, err = podsIn(dir); err != nil {
		return err
	}
	add := func(name string, data []byte) {
		c.files[path.Join(artifact.NodeFolder(runFolder, manifest.Node), name)] = &fstest.MapFile{Data: data}
	}

	// Heap profiles are large, and are only ever compared with peers or over time.
	manifest.Request.Profiles = slices.DeleteFunc(manifest.Request.Profiles, func(p string) bool { return p == string(v1alpha2.ProfileHeap) })
	manifest.Files = slices.DeleteFunc(manifest.Files, func(f artifact.File) bool {
		return f.Path == artifact.LogFile || strings.HasSuffix(f.Path, artifact.ProfileFile("", string(v1alpha2.ProfileHeap)))
	})
	for i, file := range manifest.Files {
		data, err := os.ReadFile(filepath.Join(dir, file.Path))
		if err != nil {
			return err
		}
		if data, err = s.file(file.Path, data); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		sum := sha256.Sum256(data)
		manifest.Files[i].Size, manifest.Files[i].SHA256 = int64(len(data)), hex.EncodeToString(sum[:])
		add(file.Path, data)
	}
	data, err = json.Marshal(manifest)
	add(artifact.ManifestFile, s.paths(data))
	return err
}

// podsIn returns the UIDs of a node's pods. A relay's folder has none.
func podsIn(dir string) (uids []string, _ error) {
	data, err := os.ReadFile(filepath.Join(dir, artifact.CensusPods.Pattern))
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var pods census.Pods
	err = census.Read(data, &pods)
	for _, pod := range pods.Pods {
		uids = append(uids, pod.UID)
	}
	return uids, err
}

type scrubber struct {
	checkout string
	podUIDs  []string
	// ownKernel says that the kernel's log has nothing of this machine's.
	ownKernel bool
}

// clusterCgroup is the path of a dev cluster's cgroup, as the machine's kernel logs it.
var clusterCgroup = regexp.MustCompile(`(/[\w.@-]+)*/devcluster-[0-9a-f]{12}`)

func (s scrubber) paths(text []byte) []byte {
	return clusterCgroup.ReplaceAll(bytes.ReplaceAll(text, []byte(s.checkout), []byte("/src")), []byte("/devcluster"))
}

func (s scrubber) file(name string, data []byte) ([]byte, error) {
	switch {
	case path.Ext(name) == ".pprof":
		return s.profile(data)
	case s.ownKernel:
		return s.paths(data), nil
	case name == artifact.KernelLogFile:
		lines := aboutPods(slices.Collect(strings.Lines(string(data))), s.podUIDs, func(line string) string { return line })
		return s.paths([]byte(strings.Join(lines, ""))), nil
	case name == artifact.CensusLogs.Pattern:
		var logs census.Logs
		if err := census.Read(data, &logs); err != nil {
			return nil, err
		}
		if logs.Kernel != nil {
			logs.Kernel.Lines = aboutPods(logs.Kernel.Lines, s.podUIDs, func(line census.Line) string { return line.Text })
		}
		var scrubbed bytes.Buffer
		err := census.Write(&scrubbed, &logs)
		return s.paths(scrubbed.Bytes()), err
	default:
		return s.paths(data), nil
	}
}

// profile gzips a profile with no compression, so that the archive can share what it has in common with others.
func (s scrubber) profile(data []byte) ([]byte, error) {
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	for _, mapping := range p.Mapping {
		mapping.File = string(s.paths([]byte(mapping.File)))
	}
	var scrubbed bytes.Buffer
	wrapper, err := gzip.NewWriterLevel(&scrubbed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	err = errors.Join(p.WriteUncompressed(wrapper), wrapper.Close())
	return scrubbed.Bytes(), err
}

// aboutPods keeps those lines of the kernel's log, which is the whole machine's, that name one of
// the pods. The line that tells of an OOM kill names no pod, so it is kept if the one before it was.
func aboutPods[Line any](lines []Line, podUIDs []string, text func(Line) string) []Line {
	kept, keptPrevious := []Line{}, false
	for _, line := range lines {
		keptPrevious = slices.ContainsFunc(podUIDs, func(uid string) bool { return strings.Contains(text(line), uid) }) ||
			keptPrevious && strings.Contains(text(line), "Killed process")
		if keptPrevious {
			kept = append(kept, line)
		}
	}
	return kept
}
