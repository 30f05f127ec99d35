package runner

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// startAPIServer serves the dates of a clock that is behind this machine's, but for the answers of the kubelet behind its proxy.
func (n *node) startAPIServer(behind time.Duration, kubelet map[string]string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, proxied := strings.CutPrefix(r.URL.Path, "/api/v1/nodes/worker-1/proxy")
		if !proxied {
			w.Header().Set("Date", time.Now().Add(-behind).UTC().Format(http.TimeFormat))
		}
		fmt.Fprint(w, kubelet[path])
	}))
	n.t.Cleanup(server.Close)
	n.env.Kubelet.APIServer, n.env.Kubelet.CAFile = server.URL, n.path("/ca.crt")
	n.write(n.env.Kubelet.CAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestARunnerIsLateOnlyByTheClustersClock(t *testing.T) {
	for behind, want := range map[time.Duration]v1alpha2.Outcome{time.Hour: v1alpha2.OutcomeSucceeded, 0: v1alpha2.OutcomeFailed} {
		t.Run(string(want), func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: onlyHeap})
			n.startKubelet(daemonConfig{})
			n.startAPIServer(behind, nil)
			n.assignment.NotAfter = time.Now().Add(-time.Minute)
			answer := n.run()
			n.Expect(answer.Outcome()).To(Equal(want))
		})
	}
}

func TestARelayReadsTheClockAndUnderPressureTheStatistics(t *testing.T) {
	const summary = `{"node": {"fs": {"capacityBytes": 100, "availableBytes": 7, "usedBytes": 88}, "rlimit": {"maxpid": 50, "curproc": 45}},
		"pods": [{"podRef": {"uid": "u1"}, "ephemeral-storage": {"usedBytes": 60, "inodesUsed": 3}, "process_stats": {"process_count": 2}}]}`
	for status, want := range map[string]*census.KubeletStats{"False": nil, "True": {
		NodeFS: census.Space{Bytes: census.Level{Now: 93, Limit: 100}}, Tasks: census.Level{Now: 45, Limit: 50},
		Pods: []census.PodStats{{UID: "u1", Bytes: 60, Inodes: 3, Processes: 2}},
	}} {
		t.Run("DiskPressure="+status, func(t *testing.T) {
			n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: onlyCensus, Duration: seconds(2)})
			n.allow(time.Minute, artifact.CensusWorkloads.Name)
			n.startAPIServer(time.Hour, map[string]string{"/pods": `{"items": []}`, "/stats/summary": summary})
			n.assignment.Relay = &artifact.Relay{Host: "worker-2"}
			n.assignment.Cluster = &v1alpha2.ClusterFacts{Conditions: []v1alpha2.NodeCondition{{Type: "DiskPressure", Status: status}}}
			n.expectFaults(n.run().Failures)

			var file census.Workloads
			n.readCensus(artifact.CensusWorkloads, &file)
			n.Expect(file.Stats).To(Equal(want))
			n.Expect(file.Clock).To(HaveField("AheadSeconds", And(BeNumerically(">", 3590), BeNumerically("<=", 3600))))
		})
	}
}

func TestTheWindowOpensAtTheAgreedInstant(t *testing.T) {
	opened := func(t *testing.T, lead time.Duration) (sinceAgreed time.Duration) {
		n := newNode(t, v1alpha2.RunSpec{Targets: onlyKubelet, Profiles: []v1alpha2.Profile{v1alpha2.ProfileCPU}, Duration: seconds(1)})
		n.startKubelet(daemonConfig{})
		n.assignment.StartAt = time.Now().Add(lead)
		n.expectFaults(n.run().Failures)
		var cpu artifact.File
		n.Expect(n.manifest().Files).To(ContainElement(HaveField("Path", "kubelet-cpu.pprof"), &cpu))
		return cpu.Taken.From.Sub(n.assignment.StartAt.Truncate(time.Millisecond))
	}
	t.Run("and not before", func(t *testing.T) {
		NewWithT(t).Expect(opened(t, protocol.StartLead)).To(BeNumerically(">=", 0))
	})
	t.Run("unless the node's clock is behind the manager's", func(t *testing.T) {
		NewWithT(t).Expect(opened(t, time.Minute)).To(BeNumerically("<", 0))
	})
}
