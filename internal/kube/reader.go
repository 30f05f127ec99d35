package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

const (
	// ReaderName starts the names of reader pods, and is their app.kubernetes.io/name.
	ReaderName = nodepod.Reader

	// readerLifetime ends a reader whose plugin was killed.
	readerLifetime     = 30 * time.Minute
	readerStartTimeout = 2 * time.Minute
	removeTimeout      = 15 * time.Second
	nameLabel          = nodepod.LabelName
	readerContainer    = "reader"
)

// Reader is a pod that reads one node's host directory. It exists from Start to Close.
type Reader struct {
	// StartTimeout is how long Start waits for the pod.
	StartTimeout time.Duration

	cluster *Cluster
	plan    *v1alpha2.Plan
	node    string
	warn    func(error)

	pod *corev1.Pod
}

// Reader returns a reader for a node. The plan must be a Task's or from Settings.
// warn is told of a pod that could not be removed.
func (c *Cluster) Reader(plan *v1alpha2.Plan, node string, warn func(error)) *Reader {
	return &Reader{StartTimeout: readerStartTimeout, cluster: c, plan: plan, node: node, warn: warn}
}

// Start creates the pod, unless it runs already, and waits for it.
func (r *Reader) Start(ctx context.Context) (err error) {
	if r.pod != nil {
		return nil
	}
	if err := r.checkNode(ctx); err != nil {
		return err
	}
	image := r.plan.Image
	if image == "" {
		if _, image, err = r.cluster.Images(ctx); err != nil {
			return err
		}
	}
	// The name is chosen here, so that a pod whose creation got no answer is removed too.
	r.pod = readerPod(r.cluster.Namespace, r.node, image, r.plan)
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	if err = r.cluster.Create(creating, r.pod); apierrors.IsForbidden(err) {
		r.pod = nil
		return fmt.Errorf("reading from a node takes a pod in the operator's namespace, so ask an administrator: %w", err)
	} else if err == nil {
		err = r.awaitRunning(ctx)
	}
	if err != nil {
		r.Close()
	}
	return err
}

func (r *Reader) checkNode(ctx context.Context) error {
	var node corev1.Node
	if err := r.cluster.Get(ctx, client.ObjectKey{Name: r.node}, &node); apierrors.IsNotFound(err) {
		return errors.New("the cluster has no such node")
	}
	if kind := nodepod.Unsupported(&node); kind != "" {
		return fmt.Errorf("it is %s, which runs none of our pods and so has no files", kind)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown {
			return fmt.Errorf("its kubelet does not answer; try again once it does, or copy from %s over SSH", r.plan.Storage.HostPath.Path)
		}
	}
	return ctx.Err()
}

func (r *Reader) awaitRunning(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, r.StartTimeout, true, func(ctx context.Context) (bool, error) {
		if err := r.cluster.Get(ctx, client.ObjectKeyFromObject(r.pod), r.pod); err != nil {
			return false, err
		}
		return running(&r.pod.Status)
	})
	if wait.Interrupted(err) {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the reader pod did not start within %s; check the node's kubelet and runtime", r.StartTimeout))
	}
	return err
}

// permanentWaitReasons are the reasons for waiting that more time will not cure.
var permanentWaitReasons = []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError"}

func running(status *corev1.PodStatus) (bool, error) {
	for _, container := range status.ContainerStatuses {
		switch state := container.State; {
		case container.Name != readerContainer:
		case state.Running != nil:
			return true, nil
		case state.Waiting != nil && slices.Contains(permanentWaitReasons, state.Waiting.Reason):
			return false, fmt.Errorf("the reader pod cannot start: %s: %s", state.Waiting.Reason, state.Waiting.Message)
		case state.Terminated != nil && status.Reason == "":
			return false, fmt.Errorf("the reader pod ended: %s: %s", state.Terminated.Reason, state.Terminated.Message)
		}
	}
	if status.Phase == corev1.PodFailed {
		return false, fmt.Errorf("the node refused the reader pod: %s: %s", status.Reason, status.Message)
	}
	return false, nil
}

// Read runs "runner read" with args in the pod.
func (r *Reader) Read(ctx context.Context, stdout io.Writer, args ...string) error {
	config := r.cluster.config
	url := r.cluster.core.RESTClient().Post().Namespace(r.pod.Namespace).Resource("pods").Name(r.pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: readerContainer, Command: append([]string{"runner", "read"}, args...), Stdout: true, Stderr: true,
		}, scheme.ParameterCodec).URL()
	websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, lacksWebSockets)
	if err != nil {
		return err
	}
	var stderr head
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: stdout, Stderr: &stderr})
	// After an interruption, stderr may still be written to.
	if err != nil && ctx.Err() == nil && len(stderr) > 0 {
		return errors.New(strings.TrimSpace(string(stderr)))
	}
	return err
}

func lacksWebSockets(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// head keeps the first KiB that is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1024-len(*h))]...)
	return len(p), nil
}

// Close removes the pod, even after an interruption, and with it those that killed
// plugins left and that have since ended.
func (r *Reader) Close() {
	if r.pod == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	pod := r.pod
	r.pod = nil
	// With no grace, the object goes even if its kubelet never answers.
	if err := r.cluster.Delete(ctx, pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
		r.warn(fmt.Errorf("the pod %s/%s was not removed, and stops by itself within %s: %w", pod.Namespace, pod.Name, readerLifetime, err))
		return
	}
	_ = r.cluster.core.Pods(pod.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{ // They do no harm.
		LabelSelector: nameLabel + "=" + ReaderName, FieldSelector: "status.phase!=Pending,status.phase!=Running",
	})
}

func readerPod(namespace, node, image string, plan *v1alpha2.Plan) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        ReaderName + "-" + rand.String(10),
			Labels:      map[string]string{nameLabel: ReaderName},
			Annotations: map[string]string{"openshift.io/required-scc": "privileged"},
		},
		Spec: corev1.PodSpec{
			NodeName:    node,
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			// It uses no network. This lets it start where the pod network is broken.
			HostNetwork:                   true,
			DNSPolicy:                     corev1.DNSDefault,
			PriorityClassName:             plan.Pod.PriorityClassName,
			ImagePullSecrets:              plan.Pod.ImagePullSecrets,
			RestartPolicy:                 corev1.RestartPolicyNever,
			ServiceAccountName:            v1alpha2.RunnerServiceAccount,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			ActiveDeadlineSeconds:         new(int64(readerLifetime / time.Second)),
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name:                     readerContainer,
				Image:                    image,
				ImagePullPolicy:          corev1.PullIfNotPresent,
				Command:                  []string{"runner", "read", "wait", readerLifetime.String()},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("16Mi")},
					Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")},
				},
				SecurityContext: &corev1.SecurityContext{
					// The files are root's alone, and SELinux keeps other types from host paths.
					RunAsUser:                new(int64(0)),
					SELinuxOptions:           &corev1.SELinuxOptions{Type: "spc_t"},
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					AllowPrivilegeEscalation: new(false),
					ReadOnlyRootFilesystem:   new(true),
				},
				VolumeMounts: []corev1.VolumeMount{{Name: "artifacts", MountPath: protocol.StorageDir, ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{Name: "artifacts", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{
				// A directory that had to exist would hold the pod back with no word of why.
				Path: plan.Storage.HostPath.Path, Type: new(corev1.HostPathDirectoryOrCreate),
			}}}},
		},
	}
}
