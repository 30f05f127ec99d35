package local

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/nodeobs/node-observability-operator/internal/bundle"
	fake "github.com/nodeobs/node-observability-operator/internal/bundle/bundletest"
)

const crioStack = "github.com/cri-o/cri-o/server.(*Server).ListContainers"

var (
	kubeletCPU  = fake.CPU(30, fake.Values{fake.PLEG: 0.1})
	kubeletHeap = fake.Heap(fake.Values{fake.Stats: 10})
	crioCPU     = fake.CPU(30, fake.Values{crioStack: 0.1})
	kubeletDump = []byte(fake.Dump(1, 3, "select", fake.PLEG))
	// idleCPU has nothing that tells its daemon.
	idleCPU = fake.CPU(30, fake.Values{"runtime.futex": 0.01})
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func edited(t testing.TB, packed []byte, change func(*profile.Profile)) []byte {
	p, err := profile.ParseData(packed)
	must(t, err)
	change(p)
	return fake.Encode(p)
}

// enter goes to a new folder that has the files.
func enter(t *testing.T, files fake.Files) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		fake.WriteFile(t, name, content)
	}
}

// inEveryForm runs a test on the files as a folder and as each sort of archive, all with the name "in".
func inEveryForm(t *testing.T, files fake.Files, test func(*testing.T)) {
	for form, archive := range map[string][]byte{"tar": files.Tar(), "tar.gz": fake.Gzip(files.Tar()), "zip": files.Zip(), "folder": nil} {
		t.Run(form, func(t *testing.T) {
			enter(t, nil)
			if archive != nil {
				must(t, os.WriteFile("in", archive, 0o600))
			} else {
				for name, content := range files {
					fake.WriteFile(t, "in/"+name, content)
				}
			}
			test(t)
		})
	}
}

func open(t *testing.T, names ...string) *bundle.Run {
	t.Helper()
	run, err := Open(t.Context(), names...)
	must(t, err)
	return run
}

func wantError(t *testing.T, want string, names ...string) {
	t.Helper()
	if _, err := Open(t.Context(), names...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("opening %q: %v, want %q", names, err, want)
	}
}

// wantFiles takes lines of the form "NODE: DAEMON KIND from FILE".
func wantFiles(t *testing.T, run *bundle.Run, want ...string) {
	t.Helper()
	var got []string
	for _, f := range run.Loose.Files {
		got = append(got, f.Node+": "+string(f.Daemon)+" "+f.Kind+" from "+f.File)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("it read\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// wantGaps takes a part of "FILE: MESSAGE" for each gap that reading all of the run gives.
func wantGaps(t *testing.T, run *bundle.Run, want ...string) {
	t.Helper()
	gaps := run.Shortfalls()
	for _, node := range run.Nodes {
		reader := node.NewReader()
		for _, file := range node.NonEmptyFiles() {
			reader.Load(file, bundle.MaxFileSize, func([]byte) error { return nil })
		}
		reader.CheckFolder()
		gaps = append(gaps, reader.Gaps...)
	}
	unmet := slices.DeleteFunc(slices.Clone(want), func(part string) bool {
		return slices.ContainsFunc(gaps, func(g bundle.Gap) bool { return strings.Contains(g.File+": "+g.Message, part) })
	})
	if len(gaps) != len(want) || len(unmet) > 0 {
		t.Errorf("the gaps are %q, want %q", gaps, want)
	}
}
