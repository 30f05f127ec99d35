// Package nodepod builds the pod that runs on a node, for a Job and for the agent alike.
package nodepod

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// The label by which the manager caches only its own pods.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	Manager        = "node-observability-operator"
)

// mountsAnnotation lists what a pod has mounted, and the later profiles that it knows; see Serves.
const mountsAnnotation = v1alpha2.Group + "/mounts"

// hostVolume is the node's root.
const hostVolume = "host"

// Template returns a pod for a plan, whose one container has no name or arguments yet.
func Template(plan *v1alpha2.Plan, tokenLifetime time.Duration) corev1.PodTemplateSpec {
	spec := corev1.PodSpec{
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		HostNetwork:                  true,
		HostPID:                      true,
		DNSPolicy:                    cmp.Or(plan.Pod.DNSPolicy, corev1.DNSClusterFirstWithHostNet),
		PriorityClassName:            plan.Pod.PriorityClassName,
		ImagePullSecrets:             plan.Pod.ImagePullSecrets,
		ServiceAccountName:           v1alpha2.RunnerServiceAccount,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		Containers: []corev1.Container{{
			Image:                    plan.Image,
			ImagePullPolicy:          corev1.PullIfNotPresent,
			Resources:                resources(plan.Pod.Resources),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext:          &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		}},
	}
	mount := func(at corev1.VolumeMount, source corev1.VolumeSource) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: at.Name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, at)
	}
	project := func(name, dir string, sources ...corev1.VolumeProjection) {
		mount(corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true},
			corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{DefaultMode: new(int32(0o400)), Sources: sources}})
	}

	// The whole root, as a missing socket must not keep the pod from starting.
	mount(corev1.VolumeMount{Name: hostVolume, MountPath: protocol.HostRoot, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)},
		hostPath("/", corev1.HostPathUnset))
	mount(corev1.VolumeMount{Name: "artifacts", MountPath: protocol.StorageDir},
		hostPath(plan.Storage.HostPath.Path, corev1.HostPathDirectoryOrCreate))
	project("cluster", protocol.CredentialsDir,
		corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: protocol.TokenFile, ExpirationSeconds: new(Seconds(tokenLifetime))}},
		configMap("kube-root-ca.crt", corev1.KeyToPath{Key: "ca.crt", Path: protocol.ClusterCAFile}))

	// The rest is optional, so that a fault in it never keeps a node from being profiled.
	if s3 := plan.Storage.S3; s3 != nil && s3.NodeSecret() != "" {
		project("bucket-keys", protocol.BucketKeysDir, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: string(s3.NodeSecret())}, Optional: new(true),
		}})
	}
	if s3 := plan.Storage.S3; s3 != nil && s3.CAConfigMap != "" {
		project("bucket-ca", protocol.BucketCADir, configMap(s3.CAConfigMap))
	}
	if len(plan.Scripts) > 0 {
		var scripts []corev1.VolumeProjection
		for _, script := range plan.Scripts {
			scripts = append(scripts, configMap(script.ConfigMap.Name, corev1.KeyToPath{Key: script.ConfigMap.Key, Path: string(script.Name)}))
		}
		project("scripts", protocol.ScriptsDir, scripts...)
	}

	return corev1.PodTemplateSpec{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{LabelManagedBy: Manager},
		Annotations: map[string]string{"openshift.io/required-scc": "privileged", mountsAnnotation: strings.Join(mounts(plan), " ")},
	}}
}

// Serves reports whether a pod that was made for one plan has the mounts that another needs,
// and knows its profiles. During an upgrade, a node can still have the last release's agent.
func Serves(pod *corev1.Pod, plan *v1alpha2.Plan) bool {
	has := strings.Fields(pod.Annotations[mountsAnnotation])
	return !slices.ContainsFunc(mounts(plan), func(need string) bool { return !slices.Contains(has, need) })
}

// mounts returns a short digest of each thing that a plan needs of a pod.
func mounts(plan *v1alpha2.Plan) []string {
	needs := []string{"storage " + path.Clean(plan.Storage.HostPath.Path)}
	if s3 := plan.Storage.S3; s3 != nil {
		needs = append(needs, fmt.Sprintf("bucket %s/%s", s3.NodeSecret(), s3.CAConfigMap))
	}
	for _, script := range plan.Scripts {
		needs = append(needs, fmt.Sprintf("script %s/%s/%s", script.Name, script.ConfigMap.Name, script.ConfigMap.Key))
	}
	for _, profile := range []v1alpha2.Profile{v1alpha2.ProfileCensus, v1alpha2.ProfileNodeCPU} { // Every release knows the others.
		if slices.Contains(plan.Collection.Profiles, profile) {
			needs = append(needs, "profile "+string(profile))
		}
	}
	for i, need := range needs {
		needs[i] = fmt.Sprintf("%.6x", sha256.Sum256([]byte(need)))
	}
	return needs
}

func hostPath(dir string, kind corev1.HostPathType) corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path.Clean(dir), Type: &kind}}
}

func configMap(name v1alpha2.ObjectName, items ...corev1.KeyToPath) corev1.VolumeProjection {
	return corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: string(name)}, Items: items, Optional: new(true),
	}}
}

// Seconds is a duration as a pod's spec has it.
func Seconds(d time.Duration) int64 { return int64(d / time.Second) }

// The pods through which the plugin reads a node's files have the label LabelName with the value Reader.
const (
	LabelName = "app.kubernetes.io/name"
	Reader    = "node-observability-reader"
)

// IsOurs reports whether a pod's labels are those of one that the manager or the plugin makes.
func IsOurs(labels map[string]string) bool {
	return labels[LabelManagedBy] == Manager || labels[LabelName] == Reader
}
