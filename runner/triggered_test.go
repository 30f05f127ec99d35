package runner

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
	"github.com/nodeobs/node-observability-operator/internal/store/hostdir"
)

func TestTheNodeThatATriggerFiredForHasItsFilesInTheBucketBeforeItEnds(t *testing.T) {
	n := newBucketNode(t, v1alpha2.RunSpec{Duration: seconds(600)})
	n.assignment.Run.Trigger = artifact.Trigger{Name: "night", Node: n.assignment.Node.Name}
	store := n.store.Open(protocol.DestinationOf(n.assignment.Storage.S3))
	dir := must(download.OpenDir(t.TempDir()))
	defer dir.Close()
	fetch := func() download.Result {
		return dir.Node(t.Context(), n.assignment.Run.Folder(), n.assignment.Node.Name, download.FromBucket(store))
	}

	n.store.Stop()
	answer, stop := n.runInBackground()
	n.Eventually(n.log.Contents, time.Minute).Should(ContainSubstring("Cannot copy files"))
	n.store.Start()
	n.Eventually(fetch, time.Minute, 200*time.Millisecond).Should(And(
		HaveField("Files", ContainElements(HaveField("Path", "crio-heap.pprof"), HaveField("Path", "host/before.json"))),
		HaveField("Whole", false), HaveField("Manifest", BeNil()), HaveField("Problems", ConsistOf(MatchError(ContainSubstring("has written no manifest"))))))
	n.Expect(os.ReadFile(dir.Path(n.assignment.Folder() + "/crio-heap.pprof"))).To(Equal(must(os.ReadFile(n.file("crio-heap.pprof")))))
	// This is all that the manager and the last release's plugin go by.
	n.Expect(store.Manifest(t.Context(), n.assignment.Folder())).Error().To(MatchError(fs.ErrNotExist))
	n.Expect(store.Nodes(t.Context(), n.assignment.Run.Folder())).To(BeEmpty())

	stop()
	n.expectUploaded(answer())
	n.Expect(fetch()).To(And(HaveField("Whole", true), HaveField("Problems", BeEmpty())))

	// The early copies are older than what is here now, and must not replace it.
	n.store.Remove(path.Join(n.assignment.Storage.S3.Prefix, n.assignment.Folder(), artifact.ManifestFile))
	n.Expect(store.Manifest(t.Context(), n.assignment.Folder())).Error().To(MatchError(fs.ErrNotExist))
	n.Expect(fetch()).To(And(HaveField("Whole", true), HaveField("Fetched", 0)))
}

func TestWhichRunsCopyEarlyAndWhichAreKept(t *testing.T) {
	assignment := func(edit func(*protocol.Assignment)) *protocol.Assignment {
		a := &protocol.Assignment{Node: protocol.Node{Name: "sick"}}
		a.Run.Trigger = artifact.Trigger{Name: "night", Node: "sick", Source: "Usage", Reason: "kubelet has held 900 MiB for 20s"}
		edit(a)
		return a
	}
	first := originOf(assignment(func(*protocol.Assignment) {}))
	const same, other, none = "the same", "another", "no"
	for name, test := range map[string]struct {
		edit   func(*protocol.Assignment)
		copies bool
		by     hostdir.Maker
		sign   string
	}{
		"a repeat":       {func(a *protocol.Assignment) { a.Run.Name = "later" }, true, hostdir.Trigger, same},
		"another limit":  {func(a *protocol.Assignment) { a.Run.Trigger.Reason = "kubelet has held 4 GiB for 20s" }, true, hostdir.Trigger, other},
		"another reason": {func(a *protocol.Assignment) { a.Run.Trigger.Reason = "crio has held 900 MiB for 20s" }, true, hostdir.Trigger, other},
		"a namesake":     {func(a *protocol.Assignment) { a.Run.Namespace = "tenant" }, true, hostdir.Trigger, other},
		"a relay":        {func(a *protocol.Assignment) { a.Relay = &artifact.Relay{Host: "well"} }, false, hostdir.Trigger, same},
		"a peer":         {func(a *protocol.Assignment) { a.Node.Name = "well" }, false, hostdir.Trigger, none},
		"a Schedule's":   {func(a *protocol.Assignment) { a.Run = artifact.Run{Schedule: "nightly"} }, false, hostdir.Schedule, none},
		"a person's":     {func(a *protocol.Assignment) { a.Run = artifact.Run{} }, false, hostdir.Person, none},
	} {
		a := assignment(test.edit)
		origin := limitsOf(withDefaultStorage(a), Environment{}).Origin
		sign := map[bool]string{true: same, false: other}[origin.Sign == first.Sign]
		if origin.Sign == "" {
			sign = none
		}
		if origin.By != test.by || sign != test.sign || copiesEarly(a) {
			t.Errorf("with no bucket, %s is by %q with %s sign, and copies: %t", name, origin.By, sign, copiesEarly(a))
		}
		if a.Storage.S3 = (&v1alpha2.S3Storage{}); copiesEarly(a) != test.copies || originOf(a).Sign != "" {
			t.Errorf("with a bucket, %s copies: %t, and has the sign %q", name, copiesEarly(a), originOf(a).Sign)
		}
	}
	if forged := originOf(assignment(func(a *protocol.Assignment) { a.Run.Trigger.Source = "Event" })); !forged.Forgeable || first.Forgeable {
		t.Errorf("an Event's origin is %+v, and the agent's %+v", forged, first)
	}
}

func TestWhichRunsLeaveRoomWhileTheBucketIsDown(t *testing.T) {
	for name, test := range map[string]struct {
		run    artifact.Run
		leaves bool
	}{
		"a person's":          {artifact.Run{}, false},
		"a sick node's":       {artifact.Run{Trigger: artifact.Trigger{Name: "night", Node: "here", Source: "Usage"}}, false},
		"a peer's":            {artifact.Run{Trigger: artifact.Trigger{Name: "night", Node: "there", Source: "Usage"}}, true},
		"one that Events ask": {artifact.Run{Trigger: artifact.Trigger{Name: "night", Node: "here", Source: "Event"}}, true},
		"a Schedule's":        {artifact.Run{Schedule: "nightly"}, true},
	} {
		a := withDefaultStorage(&protocol.Assignment{Node: protocol.Node{Name: "here"}, Run: test.run})
		if leaves := limitsOf(a, Environment{}).MaxPending > 0; leaves != test.leaves {
			t.Errorf("%s leaves room: %t", name, leaves)
		}
	}
}

func withDefaultStorage(a *protocol.Assignment) *protocol.Assignment {
	a.Storage = v1alpha2.DefaultSettings().Storage
	return a
}

func TestEarlyCopiesGoSmallestFirstAndWithinTheirBudget(t *testing.T) {
	file := func(path string, size int64, sum string) artifact.File {
		return artifact.File{Path: path, Size: size, SHA256: sum}
	}
	c := copier{copies: map[string]artifact.File{"same": file("same", 1, "1"), "replaced": file("replaced", 1, "old")}}
	saved := []artifact.File{file("huge", copyBudget, "2"), file("large", 9<<20, "3"), file("b", 30, "4"), file("a", 20, "5"), file("replaced", 1, "new"), file("same", 1, "1")}
	for _, want := range [][]string{{"a", "b", "replaced"}, {"large"}, nil} {
		var round []string
		for _, f := range c.toCopy(saved) {
			round, c.copies[f.Path], c.spent = append(round, f.Path), f, c.spent+f.Size
		}
		if !slices.Equal(round, want) {
			t.Errorf("a round has %q, want %q", round, want)
		}
	}
}
