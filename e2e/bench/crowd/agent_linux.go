package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// agentResult is what an agent cost while it only kept its history, and held the daemons against thresholds.
type agentResult struct {
	// Cores is the mean since it started, and PeakRSS the most in that time, in bytes.
	Cores   float64
	PeakRSS int64
	// RSSAfterTask is from half a minute after it has then served a default Run of a second.
	RSSAfterTask int64
	// History is the file that it saved for that Run.
	History []byte
}

// measureAgent runs "runner agent" for a time, and then offers it a Task.
func measureAgent(idle time.Duration) agentResult {
	api := &apiServer{offers: make(chan *v1alpha2.NodeObservabilityTask), answers: make(chan string, 1)}
	server := httptest.NewTLSServer(api)
	nodetest.Write(filepath.Join(protocol.CredentialsDir, protocol.TokenFile), "token")
	nodetest.Write(filepath.Join(protocol.CredentialsDir, protocol.ClusterCAFile), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	address, port, err := net.SplitHostPort(server.Listener.Addr().String())
	nodetest.Check(err)

	agent := exec.Command("/opt/bin/"+filepath.Base(*runner), "agent")
	agent.Stderr, agent.Env = os.Stderr, []string{
		"KUBERNETES_SERVICE_HOST=" + address, "KUBERNETES_SERVICE_PORT=" + port, protocol.HostRootVariable + "=/",
		"NODE_NAME=crowded", "POD_NAME=agent", "POD_UID=1", "POD_NAMESPACE=" + v1alpha2.DefaultNamespace,
	}
	nodetest.Check(agent.Start())
	began := time.Now()
	for tick := 1; time.Since(began) < idle; tick++ {
		keepPodsBusy(tick)
		time.Sleep(5 * time.Second) // This is the measurement.
	}
	r := agentResult{Cores: cpuOf(agent.Process.Pid).Seconds() / time.Since(began).Seconds(), PeakRSS: memoryOf(agent.Process.Pid, "VmHWM:")}

	task := defaultTask()
	api.offers <- task
	if answer := nodetest.Must(protocol.DecodeAnswer(<-api.answers)); answer.Outcome() != v1alpha2.OutcomeSucceeded {
		log.Panicf("The agent answered %+v", answer)
	}
	assignment := protocol.AssignmentOf(task, protocol.Node{}, time.Time{})
	r.History = nodetest.Must(os.ReadFile(filepath.Join(protocol.StorageDir, assignment.Folder(), artifact.History.Pattern)))
	time.Sleep(30 * time.Second) // So is this.
	r.RSSAfterTask = memoryOf(agent.Process.Pid, "VmRSS:")
	return r
}

// keepPodsBusy has every pod use some CPU, and write to its log.
func keepPodsBusy(tick int) {
	for i := range *pods {
		p := podNumber(i)
		stat := nodetest.Must(os.OpenFile(cgroups.Root+cgroups.PodGroup(p)+"/cpu.stat", os.O_WRONLY, 0))
		nodetest.Must(fmt.Fprintf(stat, "usage_usec %012d\n", tick*(i+1)*1000)) // A truncated file would read as 0 for a moment.
		nodetest.Check(stat.Close())
		nodetest.Append(p.Log("/"), strings.Repeat("x", i)+"\n")
	}
}

func cpuOf(pid int) time.Duration {
	const user, system, tick = 13, 14, 10 * time.Millisecond
	stat := strings.Fields(string(nodetest.Must(os.ReadFile(fmt.Sprint("/proc/", pid, "/stat")))))
	return time.Duration(nodetest.Must(strconv.Atoi(stat[user]))+nodetest.Must(strconv.Atoi(stat[system]))) * tick
}

func memoryOf(pid int, key string) int64 {
	_, rest, _ := strings.Cut(string(nodetest.Must(os.ReadFile(fmt.Sprint("/proc/", pid, "/status")))), key)
	return nodetest.Must(strconv.ParseInt(strings.Fields(rest)[0], 10, 64)) << 10
}

func defaultTask() *v1alpha2.NodeObservabilityTask {
	spec := v1alpha2.RunSpec{Duration: metav1.Duration{Duration: time.Second}}
	return &v1alpha2.NodeObservabilityTask{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityTask"},
		ObjectMeta: metav1.ObjectMeta{Name: "task", UID: "1", ResourceVersion: "2"},
		Spec: v1alpha2.TaskSpec{
			NodeName: "crowded", Run: v1alpha2.RunReference{Namespace: "bench", Name: "run", UID: "0123456789", Created: metav1.Unix(1e9, 0)},
			Plan: v1alpha2.Plan{Collection: spec.Collection(v1alpha2.TypeCRIOKubelet), Storage: v1alpha2.DefaultSettings().Storage},
		},
		Status: v1alpha2.TaskStatus{Agent: &v1alpha2.AgentExchange{Node: v1alpha2.NodeFacts{KubeletAddress: kubeletAddress}}},
	}
}

// apiServer stands in for the little that an agent asks of one. It has no Task until one is offered, and
// usage thresholds that are never met.
type apiServer struct {
	offers  chan *v1alpha2.NodeObservabilityTask
	answers chan string
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch query := r.URL.Query(); {
	case r.Method == http.MethodPatch:
		var patch v1alpha2.NodeObservabilityTask
		if nodetest.Check(json.NewDecoder(r.Body).Decode(&patch)); patch.Status.Agent.Answer != "" {
			s.answers <- patch.Status.Agent.Answer
		}
	case query.Has("sendInitialEvents"):
		w.WriteHeader(http.StatusBadRequest) // The client then lists.
	case !query.Has("watch") && strings.HasSuffix(r.URL.Path, "configmaps"):
		thresholds := []protocol.Threshold{{Target: v1alpha2.TargetKubelet, MilliCores: 1000}, {Target: v1alpha2.TargetRuntime, Bytes: 2 << 30}}
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "ConfigMapList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": %q}, "data": {%q: %q}}]}`,
			protocol.ThresholdsConfigMap, protocol.ThresholdsKey, nodetest.Must(json.Marshal(thresholds)))
	case !query.Has("watch"):
		fmt.Fprintf(w, `{"apiVersion": %q, "kind": "NodeObservabilityTaskList", "metadata": {"resourceVersion": "1"}}`, v1alpha2.GroupVersion)
	default:
		s.watch(w, r)
	}
}

func (s *apiServer) watch(w http.ResponseWriter, r *http.Request) {
	offers := s.offers
	if !strings.HasSuffix(r.URL.Path, "tasks") {
		offers = nil
	}
	for {
		nodetest.Check(http.NewResponseController(w).Flush())
		select {
		case task := <-offers:
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`+"\n", nodetest.Must(json.Marshal(task)))
		case <-r.Context().Done():
			return
		}
	}
}
