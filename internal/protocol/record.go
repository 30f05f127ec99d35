package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Unrecorded is in a Run's status.recorded when its first run.json could not be written.
const Unrecorded = "none"

// RecordOf returns the run.json of a Run with these Tasks.
func RecordOf(run *v1alpha2.NodeObservabilityRun, tasks []v1alpha2.NodeObservabilityTask) *artifact.Record {
	spec, _ := json.Marshal(run.Spec) // It came from JSON.
	record := &artifact.Record{
		FormatVersion: artifact.FormatVersion,
		Run:           RunOf(new(run.Reference())),
		Spec:          spec,
		Outcome:       string(v1alpha2.OutcomeRunning),
		Nodes:         make([]artifact.NodeRecord, 0, len(tasks)),
	}
	if run.Status.Plan != nil {
		record.ClusterID = run.Status.Plan.ClusterID
	}
	if run.Started() {
		record.Started = run.Status.StartTimestamp.UTC()
	}
	if run.Finished() {
		record.Finished, record.Outcome = run.Status.FinishedTimestamp.UTC(), string(run.Outcome())
	}
	record.Errors = recorded(slices.DeleteFunc(slices.Clone(run.Status.Failures), func(p v1alpha2.Problem) bool { return p.Node != "" }))
	for i := range tasks {
		task := &tasks[i]
		record.Nodes = append(record.Nodes, artifact.NodeRecord{
			Name:     task.Spec.NodeName,
			Outcome:  string(task.Outcome()),
			Uploaded: meta.IsStatusConditionTrue(task.Status.Conditions, v1alpha2.ConditionUploaded),
			StoredOn: task.StoredOn(),
			Errors:   recorded(task.Status.Failures),
			Warnings: recorded(task.Status.Warnings),
		})
	}
	slices.SortFunc(record.Nodes, func(a, b artifact.NodeRecord) int { return strings.Compare(a.Name, b.Name) })
	return record
}

func recorded(problems []v1alpha2.Problem) (stored []artifact.Problem) {
	for _, p := range problems {
		stored = append(stored, artifact.Problem{Reason: string(p.Reason), Message: p.Message})
	}
	return stored
}

// IsManifestOf reports whether a manifest was written for a Task, by a runner on a host.
func IsManifestOf(m *artifact.Manifest, task *v1alpha2.NodeObservabilityTask, host string) bool {
	writer := m.Node
	if m.Relay != nil {
		writer = m.Relay.Host
	}
	return m.Run.UID == string(task.Spec.Run.UID) && m.Node == task.Spec.NodeName && writer == host
}
