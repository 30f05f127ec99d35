// Package kubeletpods makes a census of what a kubelet says of its pods.
package kubeletpods

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
)

// pod has only the fields that a census keeps, so that variables, arguments and annotations are not even decoded.
type pod struct {
	Metadata struct {
		UID, Namespace, Name string
		CreationTimestamp    metav1.Time
		DeletionTimestamp    metav1.Time
		Labels               map[string]string
		OwnerReferences      []metav1.OwnerReference
	}
	Spec struct {
		HostNetwork                bool
		InitContainers, Containers []container
		Volumes                    []struct {
			Name     string
			HostPath *corev1.HostPathVolumeSource
		}
	}
	Status struct {
		Phase                                    string
		StartTime                                metav1.Time
		PodIPs                                   []corev1.PodIP
		Conditions                               []struct{ Type, Status string }
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type container struct {
	Name, Image, RestartPolicy                  string
	Resources                                   corev1.ResourceRequirements
	VolumeMounts                                []corev1.VolumeMount
	LivenessProbe, ReadinessProbe, StartupProbe *probe
}

type probe struct {
	Exec, HTTPGet, TCPSocket, GRPC *struct{}
	PeriodSeconds, TimeoutSeconds  int
}

type containerStatus struct {
	Name             string
	RestartCount     int64
	State, LastState corev1.ContainerState
}

// ReadPods decodes the answer to /pods, a pod at a time.
func ReadPods(r io.Reader) ([]census.Workload, error) {
	decoder := json.NewDecoder(r)
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return nil, cmp.Or(err, errNoList)
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		if key == "items" {
			return readItems(decoder)
		}
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return nil, err
		}
	}
	return nil, errNoList
}

var errNoList = errors.New("it is not a list of pods")

func readItems(decoder *json.Decoder) ([]census.Workload, error) {
	workloads := []census.Workload{}
	switch start, err := decoder.Token(); {
	case err == nil && start == nil: // A kubelet with no pods says null.
		return workloads, nil
	case err != nil || start != json.Delim('['):
		return nil, cmp.Or(err, errNoList)
	}
	for decoder.More() {
		var p pod
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		workloads = append(workloads, p.workload())
	}
	// The pods after a cut would otherwise pass for gone.
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	return workloads, nil
}

func (p *pod) workload() census.Workload {
	w := census.Workload{
		UID: p.Metadata.UID, Namespace: p.Metadata.Namespace, Name: p.Metadata.Name, Owner: p.owner(),
		Ours:        nodepod.IsOurs(p.Metadata.Labels),
		HostNetwork: p.Spec.HostNetwork, HostPaths: p.writableHostPaths(), Phase: p.Status.Phase,
		Arrived: cmp.Or(p.Status.StartTime, p.Metadata.CreationTimestamp).UTC(),
		StopBy:  p.Metadata.DeletionTimestamp.UTC(), // The API server has added the grace period.
	}
	for _, address := range p.Status.PodIPs {
		w.IPs = append(w.IPs, address.IP)
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == string(corev1.PodReadyToStartContainers) {
			w.HasSandbox = new(condition.Status == string(corev1.ConditionTrue))
		}
	}
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	for i, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		described := c.describe()
		described.Init = i < len(p.Spec.InitContainers) && c.RestartPolicy != string(corev1.ContainerRestartPolicyAlways)
		if at := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == c.Name }); at >= 0 {
			statuses[at].addTo(&described)
		}
		w.Containers = append(w.Containers, described)
	}
	return w
}

func (p *pod) owner() string {
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Controller == nil || !*owner.Controller {
			continue
		}
		// A Deployment names its ReplicaSets after itself and the hash that it labels their pods with.
		if deployment, ok := strings.CutSuffix(owner.Name, "-"+p.Metadata.Labels["pod-template-hash"]); ok && owner.Kind == "ReplicaSet" {
			return "Deployment/" + deployment
		}
		return owner.Kind + "/" + owner.Name
	}
	return ""
}

func (p *pod) writableHostPaths() (paths []string) {
	for _, volume := range p.Spec.Volumes {
		if volume.HostPath == nil {
			continue
		}
		for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
			for i := range c.VolumeMounts {
				if mount := &c.VolumeMounts[i]; mount.Name == volume.Name && !mount.ReadOnly {
					paths = append(paths, path.Join(volume.HostPath.Path, mount.SubPath))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func (c *container) describe() census.WorkloadContainer {
	requests, limits := c.Resources.Requests, c.Resources.Limits
	return census.WorkloadContainer{
		Name: c.Name, Image: c.Image,
		CPURequest: float64(requests.Cpu().MilliValue()) / 1000, CPULimit: float64(limits.Cpu().MilliValue()) / 1000,
		MemoryRequest: requests.Memory().Value(), MemoryLimit: limits.Memory().Value(),
		Probes: slices.Concat(c.LivenessProbe.describe("Liveness"), c.ReadinessProbe.describe("Readiness"), c.StartupProbe.describe("Startup")),
	}
}

func (p *probe) describe(purpose string) []census.Probe {
	if p == nil {
		return nil
	}
	described := census.Probe{Purpose: purpose, PeriodSeconds: p.PeriodSeconds, TimeoutSeconds: p.TimeoutSeconds}
	switch {
	case p.Exec != nil:
		described.Type = census.ExecProbe
	case p.HTTPGet != nil:
		described.Type = census.HTTPProbe
	case p.TCPSocket != nil:
		described.Type = census.TCPProbe
	case p.GRPC != nil:
		described.Type = census.GRPCProbe
	}
	return []census.Probe{described}
}

func (s *containerStatus) addTo(c *census.WorkloadContainer) {
	c.Running, c.Restarts.Now = s.State.Running != nil, s.RestartCount
	if s.State.Waiting != nil {
		c.Waiting = s.State.Waiting.Reason
	}
	if end := cmp.Or(s.State.Terminated, s.LastState.Terminated); end != nil {
		c.LastExit = &census.Exit{Reason: end.Reason, Code: int(end.ExitCode), Time: end.FinishedAt.UTC()}
	}
}
