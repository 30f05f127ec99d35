package kubeletpods

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
)

// cart has the word hunter2 wherever a pod can hold a secret.
const cart = `{
 "metadata": {"uid": "u1", "namespace": "shop", "name": "cart-7d9f-x", "creationTimestamp": "2026-03-02T11:00:00Z",
  "deletionTimestamp": "2026-03-02T12:00:30Z", "labels": {"pod-template-hash": "7d9f", "a": "hunter2"}, "annotations": {"a": "hunter2"},
  "ownerReferences": [{"kind": "Thing", "name": "other"}, {"kind": "ReplicaSet", "name": "cart-7d9f", "controller": true}]},
 "spec": {
  "volumes": [{"name": "data", "hostPath": {"path": "/data"}}, {"name": "root", "hostPath": {"path": "/"}}, {"name": "s", "secret": {"secretName": "hunter2"}}],
  "initContainers": [{"name": "setup", "image": "busybox", "command": ["hunter2"]}, {"name": "proxy", "image": "envoy", "restartPolicy": "Always"}],
  "containers": [{"name": "app", "image": "cart:2", "command": ["hunter2"], "args": ["hunter2"], "env": [{"name": "A", "value": "hunter2"}],
   "resources": {"requests": {"cpu": "250m", "memory": "1Mi"}, "limits": {"cpu": "2"}},
   "volumeMounts": [{"name": "data", "subPath": "cart"}, {"name": "root", "readOnly": true}],
   "lifecycle": {"preStop": {"exec": {"command": ["hunter2"]}}},
   "livenessProbe": {"exec": {"command": ["hunter2"]}, "periodSeconds": 1, "timeoutSeconds": 2},
   "readinessProbe": {"httpGet": {"path": "/hunter2", "httpHeaders": [{"name": "A", "value": "hunter2"}]}, "periodSeconds": 10, "timeoutSeconds": 1}}]},
 "status": {"phase": "Running", "message": "hunter2", "startTime": "2026-03-02T11:00:05Z", "podIPs": [{"ip": "10.244.1.7"}],
  "conditions": [{"type": "PodReadyToStartContainers", "status": "True", "message": "hunter2"}],
  "initContainerStatuses": [{"name": "proxy", "state": {"running": {}}}],
  "containerStatuses": [{"name": "app", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "hunter2"}},
   "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": "hunter2", "finishedAt": "2026-03-02T11:59:00Z"}}}]}}`

func list(pods ...string) string {
	return `{"kind": "PodList", "metadata": {}, "items": [` + strings.Join(pods, ",") + `]}`
}

func TestWhatIsKeptOfAPod(t *testing.T) {
	g := NewWithT(t)
	at := func(hour, minute, second int) time.Time {
		return time.Date(2026, 3, 2, hour, minute, second, 0, time.UTC)
	}
	pods, err := ReadPods(strings.NewReader(list(cart)))
	g.Expect(pods, err).To(Equal([]census.Workload{{
		UID: "u1", Namespace: "shop", Name: "cart-7d9f-x", Owner: "Deployment/cart", IPs: []string{"10.244.1.7"}, HostPaths: []string{"/data/cart"},
		Phase: "Running", Arrived: at(11, 0, 5), StopBy: at(12, 0, 30), HasSandbox: new(true),
		Containers: []census.WorkloadContainer{
			{Name: "setup", Image: "busybox", Init: true},
			{Name: "proxy", Image: "envoy", Running: true},
			{
				Name: "app", Image: "cart:2", CPURequest: 0.25, CPULimit: 2, MemoryRequest: 1 << 20,
				Waiting: "CrashLoopBackOff", Restarts: census.Level{Now: 4}, LastExit: &census.Exit{Reason: "OOMKilled", Code: 137, Time: at(11, 59, 0)},
				Probes: []census.Probe{
					{Purpose: "Liveness", Type: census.ExecProbe, PeriodSeconds: 1, TimeoutSeconds: 2},
					{Purpose: "Readiness", Type: census.HTTPProbe, PeriodSeconds: 10, TimeoutSeconds: 1},
				},
			},
		},
	}}))
	g.Expect(json.Marshal(pods)).NotTo(ContainSubstring("hunter2"))
}

func TestAnAnswerThatIsNoWholeListGivesNoPods(t *testing.T) {
	whole := list(cart, cart)
	for _, answer := range []string{
		"", "Unauthorized", "[]", `{"kind": "Status"}`, `{"items":`, `{"items": 7}`, `{"items": [7]}`, whole[:len(whole)/3], strings.TrimSuffix(list(cart), "]}"),
	} {
		if pods, err := ReadPods(strings.NewReader(answer)); pods != nil || err == nil {
			t.Errorf("%.40q gives %d pods, and the error %v", answer, len(pods), err)
		}
	}
	if pods, err := ReadPods(strings.NewReader(`{"items": null}`)); pods == nil || err != nil {
		t.Errorf("a kubelet with no pods gives %v, and the error %v", pods, err)
	}
}

func TestWhatChangedInTheWindow(t *testing.T) {
	g := NewWithT(t)
	read := func(passed, failed int, pods ...string) (r Reading) {
		const series = `prober_probe_total{container="app",namespace="shop",pod="cart",pod_uid="u1",probe_type="Liveness",result="%s"} %g` + "\n"
		var err error
		r.Pods, err = ReadPods(strings.NewReader(list(pods...)))
		g.Expect(err).NotTo(HaveOccurred())
		r.Probes, err = ReadProbes(strings.NewReader("# TYPE prober_probe_total counter\n" +
			fmt.Sprintf(series+series, "successful", float64(passed), "failed", float64(failed))))
		g.Expect(err).NotTo(HaveOccurred())
		return r
	}
	named := func(name string) string { return fmt.Sprintf(`{"metadata": {"uid": %q, "name": %[1]q}}`, name) }
	restarted := strings.Replace(cart, `"restartCount": 4`, `"restartCount": 6`, 1)
	expectCart := func(pod census.Workload, restarts, runs, failures int64) {
		t.Helper()
		app := pod.Containers[2]
		g.Expect([]int64{app.Restarts.Growth, app.Probes[0].Runs, app.Probes[0].Failures}).To(Equal([]int64{restarts, runs, failures}))
		g.Expect(pod.New || pod.Gone).To(BeFalse())
	}

	pods := Between(read(2_000_000, 5, cart, named("gone")), read(2_000_007, 8, named("new"), restarted))
	g.Expect(pods[:2]).To(Equal([]census.Workload{{UID: "gone", Name: "gone", Gone: true}, {UID: "new", Name: "new", New: true}}))
	expectCart(pods[2], 2, 10, 3)

	expectCart(Between(read(900, 5, cart), read(2, 1, cart))[0], 0, 3, 1) // The kubelet has restarted.
	expectCart(Between(Reading{}, read(900, 5, cart))[0], 0, 0, 0)
	expectCart(Between(read(900, 5, cart), Reading{})[0], 0, 0, 0)
}
