package protocol_test

import (
	"reflect"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

func TestJoinNode(t *testing.T) {
	type problems = []artifact.Problem
	manager := func(reason string) artifact.Problem { return artifact.Problem{Reason: reason, Message: "manager"} }
	runner := func(reason string) artifact.Problem { return artifact.Problem{Reason: reason, Message: "runner"} }
	entry := func(outcome string, errors ...artifact.Problem) artifact.NodeRecord {
		return artifact.NodeRecord{Name: "node-1", Outcome: outcome, Errors: errors}
	}
	manifest := func(outcome string, collected int, errors ...artifact.Problem) *artifact.Manifest {
		return &artifact.Manifest{Node: "node-1", Outcome: outcome, Collected: collected, Errors: errors}
	}
	relayed := manifest("Partial", 3)
	relayed.Relay = &artifact.Relay{Host: "node-2", Cause: new(runner("PodNotStarted"))}

	for name, c := range map[string]struct {
		entry    artifact.NodeRecord
		manifest *artifact.Manifest
		outcome  string
		errors   problems
	}{
		"no manifest":               {entry("Failed", manager("PodNotStarted")), nil, "Failed", problems{manager("PodNotStarted")}},
		"no run.json":               {artifact.NodeRecord{}, manifest("Succeeded", 6), "Succeeded", nil},
		"a slow kubelet":            {entry("Failed", manager("PodNotStarted")), manifest("Succeeded", 6), "Succeeded", nil},
		"a node lost after the end": {entry("Failed", manager("NodeNotReady")), manifest("Succeeded", 6), "Succeeded", nil},
		"a cancel after the end":    {entry("Cancelled", manager("Cancelled")), manifest("Succeeded", 6), "Succeeded", nil},
		"a failed upload":           {entry("Partial", manager("UploadFailed")), manifest("Succeeded", 6), "Partial", problems{manager("UploadFailed")}},
		"an upload that was made good": {
			artifact.NodeRecord{Name: "node-1", Outcome: "Partial", Uploaded: true, Errors: problems{manager("UploadFailed")}}, manifest("Succeeded", 6), "Partial",
			problems{{Reason: "UploadFailed", Message: "The first upload failed, and a later one brought the files to the bucket."}},
		},
		"a reason of a later version":    {entry("Partial", manager("New")), manifest("Succeeded", 6), "Partial", problems{manager("New")}},
		"a relay":                        {entry("Partial", manager("PodNotStarted")), relayed, "Partial", problems{manager("PodNotStarted")}},
		"a relay and no run.json":        {artifact.NodeRecord{}, relayed, "Partial", problems{runner("PodNotStarted")}},
		"a deleted Run":                  {entry("Running"), manifest("Cancelled", 4), "Cancelled", nil},
		"a cancel":                       {entry("Cancelled", manager("Cancelled")), manifest("Cancelled", 4), "Cancelled", problems{manager("Cancelled")}},
		"a deleted Job":                  {entry("Failed", manager("JobDeleted")), manifest("Cancelled", 4), "Partial", problems{manager("JobDeleted")}},
		"a pod given up while it ran":    {entry("Failed", manager("PodNotStarted")), manifest("Cancelled", 4), "Partial", nil},
		"a killed runner":                {entry("Failed", manager("RunnerDied")), manifest("Failed", 0, runner("RunnerDied")), "Failed", problems{manager("RunnerDied")}},
		"a success that was not one":     {entry("Succeeded"), manifest("Failed", 0, runner("DiskFull")), "Failed", problems{runner("DiskFull")}},
		"one reason for the two daemons": {entry("Partial", manager("TargetTimeout")), manifest("Partial", 1, runner("TargetTimeout"), runner("TargetTimeout")), "Partial", problems{runner("TargetTimeout"), runner("TargetTimeout")}},
	} {
		t.Run(name, func(t *testing.T) {
			want := entry(c.outcome, c.errors...)
			want.Uploaded = c.entry.Uploaded
			if got := protocol.JoinNode(c.entry, c.manifest); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
