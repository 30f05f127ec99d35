package runner

import (
	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/version"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// manifest describes a folder, but for its files. span is when the runner was at work.
func (r *runner) manifest(answer protocol.Answer, span artifact.Interval) *artifact.Manifest {
	a := r.a
	manifest := &artifact.Manifest{
		ClusterID: a.ClusterID,
		Relay:     a.Relay,
		Run:       a.Run,
		Node:      a.Node.Name,
		Started:   span.From.UTC(),
		Finished:  span.To.UTC(),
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
			Kernel:  host.Host(r.env.Host).KernelVersion(),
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
			Reason: string(f.Reason), Daemon: f.Daemon, Items: f.Items, Detail: f.Detail, Setup: f.Setup, Message: f.Explain(node),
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
