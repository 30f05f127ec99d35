package cli_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/cli"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// TestMain hides the machine's own cluster, credentials and store.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || name == "KUBERNETES_SERVICE_HOST" || name == "NODEOBS_NAMESPACE" {
			os.Unsetenv(name)
		}
	}
	for _, name := range []string{"KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
		os.Setenv(name, os.DevNull)
	}
	m.Run()
}

// invocation is the plugin, running or ended.
type invocation struct {
	out, err *gbytes.Buffer
	signals  chan os.Signal
	ended    chan struct{}
	code     int
}

func start(ctx context.Context, args ...string) *invocation {
	i := &invocation{out: gbytes.NewBuffer(), err: gbytes.NewBuffer(), signals: make(chan os.Signal, 2), ended: make(chan struct{})}
	go func() {
		defer close(i.ended)
		ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
		defer cancel()
		i.code = cli.Main(ctx, args, genericiooptions.IOStreams{Out: i.out, ErrOut: i.err}, i.signals)
	}()
	return i
}

// exits waits for the end, and checks the exit code and parts of standard error.
func (i *invocation) exits(t buckettest.T, code int, says ...string) (stdout string) {
	t.Helper()
	<-i.ended
	stdout, stderr := string(i.out.Contents()), string(i.err.Contents())
	if i.code != code || slices.ContainsFunc(says, func(part string) bool { return !strings.Contains(stderr, part) }) {
		t.Fatalf("It exited %d, want %d and %q.\nStandard output:\n%s\nStandard error:\n%s", i.code, code, says, stdout, stderr)
	}
	return stdout
}

// tree is files by their slash-separated paths.
type tree map[string]string

// collected returns what a runner leaves for a node, relative to the storage root.
func collected(run artifact.Run, node string) tree {
	files := tree{"kubelet-cpu.pprof": cpuProfile(), "kubelet-heap.pprof": "heap of " + node, "host/before.json": "{}", "runner.log": ""}
	manifest := artifact.Manifest{FormatVersion: 1, Run: run, Node: node, Outcome: "Succeeded", Collected: 2}
	folder, all := artifact.NodeFolder(run.Folder(), node), tree{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		manifest.Files = append(manifest.Files, listed(name, files[name]))
		all[folder+"/"+name] = files[name]
	}
	all[folder+"/manifest.json"] = asJSON(manifest)
	return all
}

func listed(name, content string) artifact.File {
	return artifact.File{Path: name, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}
}

// uploaded returns what a bucket holds of a run that succeeded on these nodes.
func uploaded(run artifact.Run, nodes ...string) tree {
	record := artifact.Record{FormatVersion: 1, Run: run, Outcome: "Succeeded"}
	all := tree{}
	for _, node := range nodes {
		record.Nodes = append(record.Nodes, artifact.NodeRecord{Name: node, Outcome: "Succeeded", Uploaded: true})
		maps.Copy(all, collected(run, node))
	}
	all[run.Folder()+"/run.json"] = asJSON(record)
	return all
}

func asJSON(value any) string {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

// cpuProfile has 3s in syncPod and 1s in its caller.
func cpuProfile() string {
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: int64(30 * time.Second), Period: 1e7}
	for i, name := range []string{"kubelet.syncPod", "kubelet.syncLoop"} {
		p.Function = append(p.Function, &profile.Function{ID: uint64(i + 1), Name: name})
		p.Location = append(p.Location, &profile.Location{ID: uint64(i + 1), Line: []profile.Line{{Function: p.Function[i]}}})
	}
	p.Sample = []*profile.Sample{{Location: p.Location, Value: []int64{3e9}}, {Location: p.Location[1:], Value: []int64{1e9}}}
	var data bytes.Buffer
	if err := p.Write(&data); err != nil {
		panic(err)
	}
	return data.String()
}

func (files tree) putIn(server *buckettest.Server, prefix string) tree {
	for name, content := range files {
		server.Put(prefix+"/"+name, []byte(content))
	}
	return files
}

func (files tree) writeTo(t buckettest.T, dir string) tree {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return files
}

// without drops the files whose paths hold any of the parts.
func (files tree) without(parts ...string) tree {
	rest := maps.Clone(files)
	maps.DeleteFunc(rest, func(name, _ string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	})
	return rest
}

func merged(trees ...tree) tree {
	all := tree{}
	for _, files := range trees {
		maps.Copy(all, files)
	}
	return all
}

func readTree(t buckettest.T, dir string) tree {
	t.Helper()
	files := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func wantTree(t buckettest.T, got, want tree) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("The files, or their contents, differ. Got:\n  %s\nWant:\n  %s",
			strings.Join(slices.Sorted(maps.Keys(got)), "\n  "), strings.Join(slices.Sorted(maps.Keys(want)), "\n  "))
	}
}

func must(t buckettest.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
