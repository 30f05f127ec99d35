//go:build bench

package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// auditedRequest is one of the manager's or an agent's, as the API server logged it.
type auditedRequest struct {
	Verb      string
	ObjectRef struct{ Resource, Subresource, Namespace, Name string }
	Response  struct{ Code int } `json:"responseStatus"`
	Received  time.Time          `json:"requestReceivedTimestamp"`
	Answered  time.Time          `json:"stageTimestamp"`
}

type auditTrail []auditedRequest

// writesSince returns what the manager and the agents have tried to write since a time, in the
// order of the answers. That includes Events, dry runs, conflicts and the leader's lease.
func (f *fleet) writesSince(since time.Time) auditTrail {
	GinkgoHelper()
	return slices.DeleteFunc(f.requestsSince(since), func(r auditedRequest) bool { return slices.Contains([]string{"get", "list", "watch"}, r.Verb) })
}

const maxWritesPerNode = 8

// recordWrites records the round with the most. It counts the lease apart, as the leader
// renews that every two seconds whether or not there is a Run.
func recordWrites(what string, nodes int, rounds ...auditTrail) {
	withoutLease := func(t auditTrail) auditTrail {
		return slices.DeleteFunc(slices.Clone(t), func(r auditedRequest) bool { return r.ObjectRef.Resource == "leases" })
	}
	most := slices.MaxFunc(rounds, func(a, b auditTrail) int { return len(withoutLease(a)) - len(withoutLease(b)) })
	caused := withoutLease(most)
	record(figure{
		What: what, Value: float64(len(caused)) / float64(nodes), Target: atMost(maxWritesPerNode),
		Detail: fmt.Sprintf("%s; not counted: %d of the lease", caused, len(most)-len(caused)),
	})
}

// requestsSince has the reads too. A watch is in it once when it starts, and again when it ends.
func (f *fleet) requestsSince(since time.Time) (requests auditTrail) {
	GinkgoHelper()
	log, err := os.ReadFile(f.path("audit.log"))
	Expect(err).NotTo(HaveOccurred())
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var r auditedRequest
		Expect(json.Unmarshal(line, &r)).To(Succeed())
		Expect(r.Response.Code).NotTo(Equal(http.StatusForbidden), "The shipped roles fall short: %s", line)
		if r.Received.After(since) {
			requests = append(requests, r)
		}
	}
	return requests
}

func (r auditedRequest) watchesAllEvents() bool {
	return r.Verb == "watch" && r.ObjectRef.Resource == "events" && r.ObjectRef.Namespace == ""
}

func (r auditedRequest) kind() string {
	return r.Verb + " " + path.Join(strings.TrimPrefix(r.ObjectRef.Resource, "nodeobservability"), r.ObjectRef.Subresource)
}

// String counts the writes by kind, and those that failed apart.
func (t auditTrail) String() string {
	counts := map[string]int{}
	for _, r := range t {
		if r.Response.Code >= http.StatusBadRequest {
			counts[fmt.Sprintf("%s (%s)", r.kind(), http.StatusText(r.Response.Code))]++
		} else {
			counts[r.kind()]++
		}
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return strings.Join(parts, ", ")
}

// of keeps the writes of one kind to a Run, or to its Tasks, whose names begin with its own.
func (t auditTrail) of(run *v1alpha2.NodeObservabilityRun, kind string) auditTrail {
	GinkgoHelper()
	kept := slices.DeleteFunc(slices.Clone(t), func(r auditedRequest) bool {
		return r.kind() != kind || !strings.HasPrefix(r.ObjectRef.Name, run.Name)
	})
	Expect(kept).NotTo(BeEmpty(), "The audit log has no %q for %s.", kind, run.Name)
	return kept
}

func (t auditTrail) last() auditedRequest { return t[len(t)-1] }

// statusPace is when a Run's status was written.
type statusPace struct {
	// startLag follows the creation of its last Task, and endLag the last Task's result.
	startLag, endLag time.Duration
	// perSecond is the rate of the writes in between.
	perSecond float64
}

func (t auditTrail) paceOf(run *v1alpha2.NodeObservabilityRun) statusPace {
	GinkgoHelper()
	writes := t.of(run, "update runs/status")
	planned, done := t.of(run, "create tasks").last(), t.of(run, "update tasks/status").last()
	writes = slices.DeleteFunc(writes, func(r auditedRequest) bool { return r.Received.Before(planned.Received) })
	start, end := writes[0], writes.last()
	return statusPace{
		startLag:  start.Answered.Sub(planned.Answered),
		endLag:    end.Answered.Sub(done.Answered),
		perSecond: float64(len(writes)-2) / end.Received.Sub(start.Received).Seconds(),
	}
}

// slowestClaim is the longest time from the manager's first write of a Task, which offers it, to its agent's first.
func (t auditTrail) slowestClaim(run *v1alpha2.NodeObservabilityRun) (slowest time.Duration) {
	GinkgoHelper()
	first := func(kind string) map[string]auditedRequest {
		byTask := map[string]auditedRequest{}
		for _, r := range slices.Backward(t.of(run, kind)) {
			if r.Response.Code == http.StatusOK {
				byTask[r.ObjectRef.Name] = r
			}
		}
		return byTask
	}
	claims := first("patch tasks/status")
	for task, offer := range first("update tasks/status") {
		slowest = max(slowest, claims[task].Answered.Sub(offer.Received))
	}
	return slowest
}
