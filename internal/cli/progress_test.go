package cli

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestProgressOnATerminal(t *testing.T) {
	outcome := func(reason, message string) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha2.ConditionSucceeded, Reason: reason, Message: message}}
	}
	run := &v1alpha2.NodeObservabilityRun{Status: v1alpha2.RunStatus{Conditions: outcome("Running", ""), Counts: &v1alpha2.NodeCounts{Total: 3, Running: 1, Pending: 2}}}
	run.Spec.Duration.Duration = 30 * time.Second
	tasks := make([]v1alpha2.NodeObservabilityTask, 3)
	tasks[0].Spec.NodeName, tasks[0].Status.Conditions = "a", outcome("Running", "")
	tasks[1].Spec.NodeName, tasks[1].Status.Conditions = "bb", outcome("Pending", "Waiting\nbehind another Run on this node.")

	var screen strings.Builder
	d := &progress{raw: &screen, text: &screen, size: func() (int, int) { return 32, 4 }, runningSince: map[string]time.Time{}}
	d.show(run, tasks)
	d.note("Cancelling.")
	d.show(run, nil)
	d.show(run, nil)

	const summary = "Running: 1 running, 2 pending\n"
	want := "a    Running 0s of 30s\nbb   Pending. Waiting behind an\n" + summary + "\r\x1b[3A\x1b[JCancelling.\n" + summary + "\r\x1b[1A\x1b[J" + summary
	if screen.String() != want {
		t.Errorf("drew %q,\nwant %q", &screen, want)
	}
}
