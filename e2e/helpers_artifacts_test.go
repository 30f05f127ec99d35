package e2e_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/pprof/profile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// defaultHostDir is where a node keeps runs when there is no NodeObservability.
const defaultHostDir = "/var/lib/node-observability"

// nodeFolder is the path, on this machine, of one node's files: on the node itself, or downloaded.
type nodeFolder string

// folder returns where a node keeps the Run's files, once the Run has started.
func (r *testRun) folder(ctx context.Context, node string) nodeFolder {
	GinkgoHelper()
	plan := r.task(ctx, node).Spec.Plan
	return nodeFolder(dev.Node(node).Path(path.Join(plan.Storage.HostPath.Path, artifact.NodeFolder(plan.Folder, node))))
}

// awaitCollecting waits until a node has saved both daemons' heaps and goroutines.
func (r *testRun) awaitCollecting(ctx context.Context, node string) nodeFolder {
	GinkgoHelper()
	folder := r.folder(ctx, node)
	for _, name := range profileFiles(daemonsOf(node), "heap", "goroutine") {
		Eventually(ctx, folder.file).WithArguments(name).Should(BeARegularFile())
	}
	return folder
}

// awaitProfiling waits until both of a node's daemons are taking a CPU profile.
func (r *testRun) awaitProfiling(ctx context.Context, node string) nodeFolder {
	GinkgoHelper()
	folder := r.awaitCollecting(ctx, node)
	// Both begin together, and the kubelet shows that it has.
	Eventually(ctx, func() string {
		return kubectl(ctx, "get", "--raw=/api/v1/nodes/"+node+"/proxy/debug/pprof/goroutine?debug=1")
	}).Should(ContainSubstring("runtime/pprof.profileWriter"))
	return folder
}

// expectWhole checks that each node succeeded, and has the default profiles of both daemons.
func (r *testRun) expectWhole(ctx context.Context, nodes ...string) {
	GinkgoHelper()
	r.await(ctx)
	for _, node := range nodes {
		task := r.task(ctx, node)
		Expect(task.Outcome()).To(Equal(v1alpha2.OutcomeSucceeded), "%s has the failures %+v", node, task.Status.Failures)
		r.folder(ctx, node).expectProfiles(defaultProfiles(daemonsOf(node)...)...)
	}
}

func profileFiles(daemons []artifact.Daemon, kinds ...string) (names []string) {
	for _, daemon := range daemons {
		for _, kind := range kinds {
			names = append(names, fmt.Sprintf("%s-%s.pprof", daemon, kind))
		}
	}
	return names
}

func defaultProfiles(daemons ...artifact.Daemon) []string {
	return profileFiles(daemons, "cpu", "heap", "goroutine")
}

func (f nodeFolder) file(name string) string { return filepath.Join(string(f), name) }

func (f nodeFolder) read(name string) []byte {
	GinkgoHelper()
	content, err := os.ReadFile(f.file(name))
	Expect(err).NotTo(HaveOccurred())
	return content
}

func (f nodeFolder) profile(name string) *profile.Profile {
	GinkgoHelper()
	parsed, err := profile.ParseData(f.read(name))
	Expect(err).NotTo(HaveOccurred(), name)
	return parsed
}

func (f nodeFolder) manifest() *artifact.Manifest {
	GinkgoHelper()
	manifest, err := artifact.ReadManifest(bytes.NewReader(f.read(artifact.ManifestFile)))
	Expect(err).NotTo(HaveOccurred())
	return manifest
}

// verify checks that the manifest lists exactly the folder's files, with their sizes
// and checksums, and returns it.
func (f nodeFolder) verify() *artifact.Manifest {
	GinkgoHelper()
	manifest := f.manifest()
	var found []artifact.File
	Expect(fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != artifact.ManifestFile {
			content := f.read(name)
			found = append(found, artifact.File{Path: name, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))})
		}
		return err
	})).To(Succeed())
	listed := slices.Clone(manifest.Files)
	for i := range listed {
		listed[i].Taken, listed[i].Sampled = artifact.Interval{}, false
	}
	Expect(listed).To(ConsistOf(found))
	return manifest
}

// expectProfiles verifies the folder, and checks that these are its pprof files and that they parse.
func (f nodeFolder) expectProfiles(names ...string) {
	GinkgoHelper()
	f.verify()
	Expect(fs.Glob(os.DirFS(string(f)), "*.pprof")).To(ConsistOf(names))
	for _, name := range names {
		f.profile(name)
	}
}

// expectSampled checks that of the daemons' profiles, just these were made from the kernel's samples.
func (f nodeFolder) expectSampled(names ...string) {
	GinkgoHelper()
	var marked []string
	for _, file := range f.manifest().Files {
		if file.Sampled {
			marked = append(marked, file.Path)
			Expect(f.profile(file.Path).Comments).To(ContainElement(artifact.SampledComment))
		}
	}
	Expect(marked).To(ConsistOf(names))
}

// pprofProgram finds what `go tool pprof` runs, which takes longer than running it.
var pprofProgram = sync.OnceValue(func() string {
	return strings.TrimSpace(mustRun(exec.Command("go", "tool", "-n", "pprof")))
})

// pprofTop returns what `go tool pprof -top` prints for a file.
func pprofTop(ctx context.Context, file string) string {
	GinkgoHelper()
	return mustRun(exec.CommandContext(ctx, pprofProgram(), "-top", "-nodefraction=0", "-symbolize=none", file))
}
