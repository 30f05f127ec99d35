package runner

import (
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/version"
)

func newManifest(a *protocol.Assignment, answer protocol.Answer, window artifact.Interval, host Host) *artifact.Manifest {
	manifest := &artifact.Manifest{
		ClusterID: a.ClusterID,
		Relay:     a.Relay,
		Run:       a.Run,
		Node:      a.Node.Name,
		Started:   window.From.UTC(),
		Finished:  window.To.UTC(),
		Request: artifact.Request{
			DurationSeconds: int(a.Collection.Duration.Seconds()),
			Targets:         plainStrings(a.Collection.Targets),
			Profiles:        plainStrings(a.Collection.Profiles),
			Scripts:         plainStrings(a.Collection.Scripts),
		},
		Versions: artifact.Versions{
			Runner:  version.String(),
			Kubelet: a.Node.KubeletVersion,
			Runtime: a.Node.RuntimeVersion,
			Kernel:  host.kernelVersion(),
		},
		Outcome:   string(answer.Outcome()),
		Collected: answer.Collected,
		Errors:    problemsOf(answer.Failures, a.Node.Name),
		Warnings:  problemsOf(answer.Warnings, a.Node.Name),
	}
	if a.Storage.S3 != nil {
		manifest.Upload = new(protocol.DestinationOf(a.Storage.S3))
	}
	if a.Relay != nil && a.Relay.Cause != nil && answer.Outcome() == v1alpha2.OutcomeSucceeded {
		manifest.Outcome = string(v1alpha2.OutcomePartial)
	}
	return manifest
}

func problemsOf(faults []protocol.Fault, node string) (problems []artifact.Problem) {
	for _, f := range faults {
		problems = append(problems, artifact.Problem{
			Reason: string(f.Reason), Daemon: f.Daemon, Items: f.Items, Detail: f.Detail, Message: f.Explain(node),
		})
	}
	return problems
}

func plainStrings[T ~string](items []T) []string {
	plain := make([]string, len(items))
	for i, item := range items {
		plain[i] = string(item)
	}
	return plain
}
