package task

import (
	"cmp"
	"maps"
	"net"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	containerName = "runner"
	// tokenLifetime is the least that the API server allows. The kubelet renews the token.
	tokenLifetime      = 10 * time.Minute
	defaultKubeletPort = 10250
)

// newJob returns the Job for a Task. Its runner will not start after notAfter.
func newJob(t *task, node *corev1.Node, notAfter time.Time) (*batchv1.Job, error) {
	plan := &t.Spec.Plan
	assignment, err := protocol.Assignment{
		Run:        protocol.RunOf(&t.Spec.Run),
		Node:       describeNode(node),
		Collection: plan.Collection,
		Storage:    plan.Storage,
		Runtime:    plan.Runtime,
		NotAfter:   notAfter.UTC(),
	}.Encode()
	if err != nil {
		return nil, err
	}

	labels := map[string]string{v1alpha2.LabelTask: t.Name, "app.kubernetes.io/name": v1alpha2.RunnerServiceAccount}
	maps.Copy(labels, t.Labels)
	pod := podSpec(plan, node.Name, assignment)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: t.Namespace,
			Name:      t.Name,
			Labels:    labels,
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha2.GroupVersion.String(), Kind: "NodeObservabilityTask", Name: t.Name, UID: t.UID, Controller: new(true),
			}},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)), // A retry would profile the node again.
			// This deadline deletes the pod and its answer, so it is only for when the manager is gone.
			ActiveDeadlineSeconds: new(*pod.ActiveDeadlineSeconds + seconds(jobRetention)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{"openshift.io/required-scc": "privileged"}},
				Spec:       pod,
			},
		},
	}, nil
}

func podSpec(plan *v1alpha2.Plan, node, assignment string) corev1.PodSpec {
	return corev1.PodSpec{
		// No scheduler is involved, so a cordon does not stop the pod.
		NodeName:                      node,
		Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		HostNetwork:                   true,
		HostPID:                       true,
		DNSPolicy:                     cmp.Or(plan.Pod.DNSPolicy, corev1.DNSClusterFirstWithHostNet),
		PriorityClassName:             plan.Pod.PriorityClassName,
		ImagePullSecrets:              plan.Pod.ImagePullSecrets,
		RestartPolicy:                 corev1.RestartPolicyNever,
		ServiceAccountName:            v1alpha2.RunnerServiceAccount,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		ActiveDeadlineSeconds:         new(seconds(plan.StartTimeout.Duration + protocol.RunnerTimeout(plan))),
		TerminationGracePeriodSeconds: new(seconds(protocol.StopGrace)),
		Containers: []corev1.Container{{
			Name:                     containerName,
			Image:                    plan.Image,
			ImagePullPolicy:          corev1.PullIfNotPresent,
			Command:                  []string{"runner", "job"},
			Env:                      []corev1.EnvVar{{Name: protocol.AssignmentVariable, Value: assignment}},
			Resources:                resources(plan.Pod.Resources),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), ReadOnlyRootFilesystem: new(true),
			},
			VolumeMounts: []corev1.VolumeMount{
				// The whole root, as a missing socket must not keep the pod from starting.
				{Name: "host", MountPath: protocol.HostRoot, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)},
				{Name: "artifacts", MountPath: protocol.StorageDir},
				{Name: "cluster", MountPath: protocol.CredentialsDir, ReadOnly: true},
			},
		}},
		Volumes: []corev1.Volume{
			hostPath("host", "/", corev1.HostPathUnset),
			hostPath("artifacts", plan.Storage.HostPath.Path, corev1.HostPathDirectoryOrCreate),
			{Name: "cluster", VolumeSource: corev1.VolumeSource{Projected: clusterCredentials()}},
		},
	}
}

func hostPath(name, path string, kind corev1.HostPathType) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}}
}

func clusterCredentials() *corev1.ProjectedVolumeSource {
	return &corev1.ProjectedVolumeSource{
		DefaultMode: new(int32(0o400)),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: protocol.TokenFile, ExpirationSeconds: new(seconds(tokenLifetime))}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: protocol.ClusterCAFile}},
				Optional:             new(true),
			}},
		},
	}
}

// resources lays the administrator's amounts over the defaults. A default gives way
// where it would put a request above its limit.
func resources(own v1alpha2.Resources) corev1.ResourceRequirements {
	requests, limits := resourceList(own.Requests), resourceList(own.Limits)
	if _, set := limits[corev1.ResourceMemory]; !set {
		limits[corev1.ResourceMemory] = resource.MustParse("256Mi")
		if request := requests.Memory(); request.Cmp(*limits.Memory()) > 0 {
			limits[corev1.ResourceMemory] = *request
		}
	}
	for name, request := range map[corev1.ResourceName]resource.Quantity{
		corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi"),
	} {
		if limit, set := limits[name]; set && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, set := requests[name]; !set {
			requests[name] = request
		}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}
}

func resourceList(amounts v1alpha2.ResourceAmounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU: amounts.CPU, corev1.ResourceMemory: amounts.Memory, corev1.ResourceEphemeralStorage: amounts.EphemeralStorage,
	} {
		if amount != nil {
			list[name] = *amount
		}
	}
	return list
}

func describeNode(node *corev1.Node) protocol.Node {
	host := "127.0.0.1"
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			host = address.Address
			break
		}
	}
	port := cmp.Or(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port), defaultKubeletPort)
	return protocol.Node{
		Name:           node.Name,
		KubeletAddress: net.JoinHostPort(host, strconv.Itoa(port)),
		KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		RuntimeVersion: node.Status.NodeInfo.ContainerRuntimeVersion,
	}
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }
