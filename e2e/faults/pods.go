package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// idle is the script of a container that does nothing, and stops when it is asked to.
const idle = "trap 'exit 0' TERM; sleep inf & wait"

// An option changes a pod whose one container is being described.
type option func(*corev1.PodSpec)

// app describes the pods of one application, on the scene's node.
type app struct {
	*Scene
	name string
	spec corev1.PodSpec
}

// app describes pods that run a shell script.
func (s *Scene) app(name, script string, options ...option) *app {
	spec := corev1.PodSpec{
		NodeName:                      s.Node(),
		TerminationGracePeriodSeconds: ptr.To[int64](1),
		AutomountServiceAccountToken:  ptr.To(false),
		Containers:                    []corev1.Container{{Name: "app", Image: cluster.BusyboxImage, Command: []string{"sh", "-c", script}}},
	}
	for _, change := range options {
		change(&spec)
	}
	return &app{s, name, spec}
}

// program describes pods that run the workload program with args, in a process that has the app's name.
func (s *Scene) program(name, args string, options ...option) *app {
	script := fmt.Sprintf("ln -sf /usr/local/bin/workload /tmp/%[1]s && exec /tmp/%[1]s %s", name, args)
	return s.app(name, script, append(options, image(workloadImage))...)
}

func image(name string) option { return func(p *corev1.PodSpec) { p.Containers[0].Image = name } }

// resources sets a request and a limit, of which either may be empty.
func resources(name corev1.ResourceName, request, limit string) option {
	set := func(list *corev1.ResourceList, amount string) {
		if amount == "" {
			return
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = resource.MustParse(amount)
	}
	return func(p *corev1.PodSpec) {
		set(&p.Containers[0].Resources.Requests, request)
		set(&p.Containers[0].Resources.Limits, limit)
	}
}

func execProbe(periodSeconds int32) option {
	return func(p *corev1.PodSpec) {
		p.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "test -d /tmp"}}},
			PeriodSeconds: periodSeconds, TimeoutSeconds: 5,
		}
	}
}

func volume(mountPath string, source corev1.VolumeSource) option {
	return func(p *corev1.PodSpec) {
		p.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		p.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: mountPath}}
	}
}

func hostPath(path string, kind corev1.HostPathType) option {
	return volume("/data", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}})
}

func (a *app) labels() map[string]string { return map[string]string{"app": a.name, "node": a.Node()} }

func (a *app) meta() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: Namespace, Name: a.name} }

func (a *app) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: a.labels()}, Spec: a.spec}
}

func (a *app) deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: a.labels()}, Template: a.template(),
	}}
}

// deploy makes a Deployment, and does not wait for its pods.
func (a *app) deploy(replicas int32) step { return a.createOwner(a.deployment(replicas)) }

// start makes a Deployment, and waits until its pods are ready.
func (a *app) start(replicas int32) step {
	return func(ctx context.Context) error { return inOrder(ctx, a.deploy(replicas), a.untilReady(int(replicas))) }
}

// startBare makes a pod that has no owner, and waits until it is ready.
func (a *app) startBare(ctx context.Context) error {
	pod := &corev1.Pod{ObjectMeta: a.meta(), Spec: a.spec}
	pod.Labels = a.labels()
	return inOrder(ctx, a.createOwner(pod), a.untilReady(1))
}

// createCopy makes one more pod that has no owner.
func (a *app) createCopy(ctx context.Context) error {
	return a.api.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: a.name + "-", Labels: a.labels()}, Spec: a.spec})
}

// createOwner creates what the app's pods come from. Undoing that waits until they are gone.
func (a *app) createOwner(owner client.Object) step {
	return func(ctx context.Context) error {
		if a.spec.Containers[0].Image == workloadImage {
			if err := a.loadWorkloadImage(ctx); err != nil {
				return err
			}
		}
		a.onUndo(a.removePods)
		return a.create(owner)(ctx)
	}
}

func (s *Scene) create(object client.Object) step {
	return func(ctx context.Context) error {
		s.onUndo(func(ctx context.Context) error {
			return client.IgnoreNotFound(s.api.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		})
		return s.api.Create(ctx, object)
	}
}

// deletePods does not wait for them to stop.
func (a *app) deletePods(ctx context.Context) error {
	return a.api.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(Namespace), client.MatchingLabels(a.labels()))
}

func (a *app) removePods(ctx context.Context) error {
	return until("the pods of "+a.name+" are gone", func(ctx context.Context) error {
		pods, err := a.pods(ctx)
		if err != nil || len(pods) == 0 {
			return err
		}
		if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && len(pod.OwnerReferences) == 0 }) {
			err = a.deletePods(ctx)
		}
		return errors.Join(err, fmt.Errorf("%d are left", len(pods)))
	})(ctx)
}

func (a *app) pods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := a.api.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels(a.labels()))
	return list.Items, err
}

// onlyPod returns the pod of an app that has one.
func (a *app) onlyPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := a.pods(ctx)
	if err != nil {
		return nil, err
	}
	if len(pods) != 1 {
		return nil, fmt.Errorf("%s has %d pods, not one", a.name, len(pods))
	}
	return &pods[0], nil
}

// untilPods waits until a number of the app's pods pass a test.
func (a *app) untilPods(count int, are string, test func(corev1.Pod) bool) step {
	return until(fmt.Sprintf("%d pods of %s %s", count, a.name, are), func(ctx context.Context) error {
		pods, err := a.pods(ctx)
		return errors.Join(err, atLeast(count, len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !test(pod) }))))
	})
}

func (a *app) untilReady(count int) step { return a.untilPods(count, "are ready", isReady) }

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// untilRestarted waits until a number of pods have restarted twice, the last time for a reason.
func (a *app) untilRestarted(count int, reason string) step {
	return a.untilPods(count, "keep ending with "+reason, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			last := c.LastTerminationState.Terminated
			return c.RestartCount >= 2 && last != nil && last.Reason == reason
		})
	})
}

// untilOverdue waits until the app's one pod is still there after the end of its grace period.
func (a *app) untilOverdue(ctx context.Context) error {
	return a.untilPods(1, "are past their grace period", func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && metav1.Now().After(pod.DeletionTimestamp.Time)
	})(ctx)
}

// untilEvent waits until one of the app's pods has an Event with any of some reasons.
func (a *app) untilEvent(reasons ...string) step {
	return until(a.name+" has the Event "+strings.Join(reasons, " or "), func(ctx context.Context) error {
		pods, err := a.pods(ctx)
		var events corev1.EventList
		if err := errors.Join(err, a.api.List(ctx, &events, client.InNamespace(Namespace))); err != nil {
			return err
		}
		for _, event := range events.Items {
			if slices.Contains(reasons, event.Reason) && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == event.InvolvedObject.UID }) {
				return nil
			}
		}
		return errors.New("it has none")
	})
}

// untilLogged waits until the app's one pod has logged a text.
func (a *app) untilLogged(text string) step {
	return a.untilTrue(a.name+" logs "+text, fmt.Sprintf("grep -qsF %q /var/log/pods/%s_%s[-_]*/app/*.log", text, Namespace, a.name))
}

// containerID returns that of the app's one pod.
func (a *app) containerID(ctx context.Context) (string, error) {
	pod, err := a.onlyPod(ctx)
	if err != nil {
		return "", err
	}
	for _, status := range pod.Status.ContainerStatuses {
		if _, id, found := strings.Cut(status.ContainerID, "://"); found {
			return id, nil
		}
	}
	return "", fmt.Errorf("%s has no container yet", pod.Name)
}
