package cli_test

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// sealed returns a node's folder with these files, and a manifest that lists them. The node is a, unless the manifest names one.
func sealed(run artifact.Run, manifest artifact.Manifest, files tree) tree {
	node := cmp.Or(manifest.Node, "a")
	manifest.FormatVersion, manifest.Run, manifest.Node = 1, run, node
	folder, all := artifact.NodeFolder(run.Folder(), node), tree{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		manifest.Files = append(manifest.Files, listed(name, files[name]))
		all[folder+"/"+name] = files[name]
	}
	all[folder+"/manifest.json"] = asJSON(manifest)
	return all
}

func recorded(run artifact.Run, outcome string, nodes ...artifact.NodeRecord) tree {
	return tree{run.Folder() + "/run.json": asJSON(artifact.Record{FormatVersion: 1, Run: run, Outcome: outcome, Nodes: nodes})}
}

func because(reason string) []artifact.Problem {
	return []artifact.Problem{{Reason: reason, Message: "So it went."}}
}

// hostEvidence is what a hang Run leaves for the node a when its one target is unreachable.
func hostEvidence(run artifact.Run) tree {
	return sealed(run, artifact.Manifest{Outcome: "Partial", Collected: 2, Errors: because("TargetUnreachable")},
		tree{"host/blocked-tasks-1.txt": "none", "host/containerd-threads.txt": "one", "host/before.json": "{}", "runner.log": ""})
}

func notStarted(node string) artifact.NodeRecord {
	return artifact.NodeRecord{Name: node, Outcome: "Failed", Errors: because("PodNotStarted")}
}

func TestOutcomeOfADownload(t *testing.T) {
	l := newLaptop(t)
	run := runOf("slow", 0)
	partial := recorded(run, "Partial", artifact.NodeRecord{Name: "a", Outcome: "Partial", Uploaded: true, Errors: because("TargetUnreachable")})
	failedScript := sealed(run, artifact.Manifest{Outcome: "Failed", Errors: because("ScriptFailed")}, tree{"scripts/mine/exit-code": "1"})
	killed := sealed(run, artifact.Manifest{Outcome: "Failed", Errors: because("RunnerDied")}, tree{"kubelet-heap.pprof": "heap"})
	givenUp := recorded(run, "Failed", notStarted("a"))

	for name, c := range map[string]struct {
		stored  tree
		code    int
		outcome string
		says    string
	}{
		"host-evidence":               {merged(partial, hostEvidence(run)), 2, "Partial", "TargetUnreachable"},
		"host-evidence-no-record":     {hostEvidence(run), 2, "Partial", "TargetUnreachable"},
		"host-evidence-half-fetched":  {merged(partial, hostEvidence(run).without("threads")), 2, "Partial", "Not fetched"},
		"only-routine-files-fetched":  {uploaded(run, "a").without(".pprof"), 1, "Failed", "Not fetched"},
		"only-routine-files-missing":  {uploaded(run, "a").without("before.json", "runner.log"), 2, "Partial", "Not fetched"},
		"failed-script":               {failedScript, 1, "Failed", "ScriptFailed"},
		"killed-runner":               {killed, 2, "Partial", "RunnerDied"},
		"given-up-but-ran":            {merged(givenUp, collected(run, "a")), 0, "Succeeded", "the status says Failed (PodNotStarted), and the node's manifest shows Succeeded"},
		"given-up-but-ran-incomplete": {merged(givenUp, collected(run, "a").without("heap")), 2, "Partial", "Not fetched"},
		"given-up-and-did-not-run":    {givenUp, 1, "Failed", "--from-nodes --node a"},
	} {
		t.Run(name, func(t *testing.T) {
			c.stored.putIn(l.Server, name)
			out := nodeobs(t, "get", "s3://profiles/"+name, "-d", t.TempDir(), "-o", "json").exits(t, c.code, c.says)
			if strings.Count(out, fmt.Sprintf(`"outcome": %q`, c.outcome)) != 2 {
				t.Errorf("the run and its node should be %s:\n%s", c.outcome, out)
			}
		})
	}

	t.Run("a run.json made from manifests tells the collection, not the download", func(t *testing.T) {
		for outcome, stored := range map[string]tree{"Partial": hostEvidence(run), "Succeeded": collected(run, "a").without("heap")} {
			stored.putIn(l.Server, "pieced-"+outcome)
			dir := t.TempDir()
			nodeobs(t, "get", "s3://profiles/pieced-"+outcome, "-d", dir).exits(t, 2)
			record, err := artifact.ReadRecord(strings.NewReader(readTree(t, dir)[run.Folder()+"/run.json"]))
			if err != nil || record.Outcome != outcome || record.Nodes[0].Outcome != outcome {
				t.Errorf("got %+v, %v, want %s", record, err, outcome)
			}
		}
	})
}

func TestListBelievesAManifest(t *testing.T) {
	l := newLaptop(t)
	ran, half, never, foreign, deleted := runOf("ran", 5*time.Hour), runOf("half", 4*time.Hour), runOf("never", 3*time.Hour), runOf("foreign", 2*time.Hour), runOf("deleted", time.Hour)
	merged(
		recorded(ran, "Failed", notStarted("a")), collected(ran, "a"),
		recorded(half, "Failed", notStarted("a"), notStarted("b")), collected(half, "a"), collected(half, "b").without("manifest.json"),
		recorded(never, "Failed", notStarted("a")),
		recorded(foreign, "Failed", notStarted("a")), tree{foreign.Folder() + "/nodes/a/manifest.json": collected(ran, "a")[ran.Folder()+"/nodes/a/manifest.json"]},
		recorded(deleted, "Running", artifact.NodeRecord{Name: "a", Outcome: "Running"}), collected(deleted, "a"),
	).putIn(l.Server, "p")

	out := nodeobs(t, "list", "s3://profiles/p").exits(t, 0, "the status and the files disagree for 2 runs (half, ran)")
	want := `(?s)ran +Succeeded +1/1 +1 .*half +Partial +1/2 +1 .*never +Failed +0/1 +0 .*foreign +Failed +0/1 +0 .*deleted +Succeeded +1/1 +1 `
	if !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("listed:\n%s", out)
	}
	out = nodeobs(t, "list", "s3://profiles/p/"+ran.Folder(), "-o", "yaml").exits(t, 0)
	if !strings.Contains(out, "- outcome: Succeeded\n  overruled:\n  - a\n") || !strings.Contains(out, "    outcome: Failed\n") {
		t.Errorf("the believed outcome should be beside the stored record:\n%s", out)
	}
}

func TestListChecksOnlyTheNewestRuns(t *testing.T) {
	l := newLaptop(t)
	for i := range 201 {
		run := runOf(fmt.Sprintf("run-%d", i), time.Duration(i)*time.Hour)
		if recorded(run, "Failed", notStarted("a")).putIn(l.Server, "p"); i >= 199 {
			collected(run, "a").putIn(l.Server, "p")
		}
	}
	out := nodeobs(t, "list", "s3://profiles/p").exits(t, 0, "1 run that did not succeed (run-200) was not compared", "at most 200 runs")
	if !regexp.MustCompile(`run-200 +Failed .*\n.*run-199 +Succeeded `).MatchString(out) {
		t.Errorf("listed:\n%.600s", out)
	}
}

func TestArchiveHasNoTimeInTheFuture(t *testing.T) {
	l := newLaptop(t)
	files := uploaded(runOf("slow", 0), "a").putIn(l.Server, "p")
	dir := t.TempDir()
	files.writeTo(t, dir)
	// Files that are already here keep their times: one late in its second, and one from a clock that is ahead.
	late := time.Now().Add(-time.Hour).Truncate(time.Second).Add(900 * time.Millisecond)
	for name := range files {
		modified := late
		if strings.Contains(name, "heap") {
			modified = time.Now().Add(time.Hour)
		}
		must(t, os.Chtimes(filepath.Join(dir, name), modified, modified))
	}
	name := filepath.Join(t.TempDir(), "slow.tar.gz")
	nodeobs(t, "get", "s3://profiles/p", "-d", dir, "--archive", name).exits(t, 0)
	ended := time.Now()

	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	var entries int
	for archive := tar.NewReader(unzipped); ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		if header.ModTime.After(ended) || strings.Contains(header.Name, "cpu") && header.ModTime.After(late) {
			t.Errorf("%s is dated %s", header.Name, header.ModTime)
		}
	}
	if entries != len(files) {
		t.Errorf("the archive has %d files, want %d", entries, len(files))
	}
}
