package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

func TestANodeThatWasDeletedInMidRunIsFetchedAndReadAsUnfinished(t *testing.T) {
	l := newLaptop(t)
	run := runOf("night-1", 0)
	run.Trigger = artifact.Trigger{Name: "night", Node: "gone"}
	// copies returns what a runner puts into the bucket early, and what a download makes of it.
	copies := func(node string) (stored, fetched tree) {
		folder, list := artifact.NodeFolder(run.Folder(), node), artifact.Manifest{FormatVersion: 1, Run: run, Node: node, Outcome: "Running"}
		stored, fetched = tree{}, tree{}
		for name, content := range (tree{"kubelet-cpu.pprof": cpuProfile(), "host/kernel-log.txt": "early"}) {
			list.Files = append(list.Files, listed(name, content))
			stored[run.Folder()+"/unfinished/"+node+"/"+name], fetched[folder+"/"+name] = content, content
		}
		stored[run.Folder()+"/unfinished/"+node+"/unfinished.json"] = asJSON(list)
		return stored, fetched
	}
	stored, fetched := copies("gone")
	finished := merged(collected(run, "peer"), tree{run.Folder() + "/run.json": asJSON(artifact.Record{
		FormatVersion: 1, Run: run, Outcome: "Partial", Nodes: []artifact.NodeRecord{
			{Name: "gone", Outcome: "Failed", Errors: []artifact.Problem{{Reason: "NodeGone", Message: "The node was deleted."}}},
			{Name: "peer", Outcome: "Succeeded", Uploaded: true},
		},
	})})

	dir := t.TempDir()
	merged(finished, stored).putIn(l.Server, "deleted")
	nodeobs(t, "get", "s3://profiles/deleted", "-d", dir).exits(t, 2, "NodeGone", "has written no manifest")
	wantTree(t, readTree(t, dir), merged(finished, fetched))
	report := nodeobs(t, "report", filepath.Join(dir, run.Folder()), "-o", "json").exits(t, 0)
	if !strings.Contains(report, `"outcome": "Unfinished"`) || strings.Contains(report, `"verdict": "Healthy"`) {
		t.Errorf("the node is not reported as unfinished:\n%s", report)
	}

	log := run.Folder() + "/unfinished/gone/host/kernel-log.txt"
	dir = t.TempDir()
	merged(finished, stored, tree{log: "other"}).putIn(l.Server, "replaced")
	nodeobs(t, "get", "s3://profiles/replaced", "-d", dir).exits(t, 2, "kernel-log.txt is corrupted")
	wantTree(t, readTree(t, dir), merged(finished, fetched.without("kernel-log.txt")))

	dir = t.TempDir()
	merged(uploaded(run, "gone"), stored).putIn(l.Server, "survived")
	nodeobs(t, "get", "s3://profiles/survived", "-d", dir).exits(t, 0)
	wantTree(t, readTree(t, dir), uploaded(run, "gone"))
}
