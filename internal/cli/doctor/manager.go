package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// managerName is that of the Deployment, the lease and, by default, the ServiceAccount.
	managerName      = "node-observability-operator"
	managerContainer = "manager"
)

// manager is what can be seen of it.
type manager struct {
	// editor has the Deployment, which is nil if there is none.
	editor
	namespace string
	// pods are the newest first, without those on their way out.
	pods []corev1.Pod
	// leader is the host name of whoever keeps the lease alive, if anybody does.
	leader string
	// leaseErr is why the lease could not be read.
	leaseErr error
	// lastWords end the log of the sick pod, if it has crashed.
	lastWords string
}

func (e *exam) checkManager(ctx context.Context, l *Link) error {
	var firstRenewal *metav1.MicroTime
	err := e.settle(ctx, func() (bool, error) {
		m, err := e.observeManager(ctx)
		if err != nil {
			return false, err
		}
		lease, err := read[coordinationv1.Lease](ctx, e, "/apis/coordination.k8s.io/v1/namespaces/"+m.namespace+"/leases/"+managerName)
		if m.leaseErr = err; lease != nil {
			firstRenewal = cmp.Or(firstRenewal, lease.Spec.RenewTime)
			m.leader = leaderOf(&lease.Spec, firstRenewal, time.Now())
		}
		l.Findings = nil
		return m.judge(l), nil
	})
	if err != nil {
		l.Findings = nil
	}
	return err
}

func (e *exam) observeManager(ctx context.Context) (m *manager, err error) {
	m = &manager{editor: editor{k: e.Kubectl}, namespace: e.cluster.Namespace}
	if m.deployment, err = e.deployment(ctx, managerName); m.deployment == nil {
		return m, err
	}
	m.editor = e.editorOf(ctx, m.deployment)
	selector, err := metav1.LabelSelectorAsSelector(m.deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	if err := e.cluster.List(ctx, &list, client.InNamespace(m.namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	m.pods = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	slices.SortStableFunc(m.pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if pod := m.sick(); pod != nil && crashOf(pod) != nil {
		m.lastWords = e.lastWords(ctx, pod)
	}
	return m, nil
}

// sick returns the newest pod that is not ready, if any.
func (m *manager) sick() *corev1.Pod {
	if i := slices.IndexFunc(m.pods, func(pod corev1.Pod) bool { return !statusOf(&pod).Ready }); i >= 0 {
		return &m.pods[i]
	}
	return nil
}

// lastWords only add to an exit code, so they cost little time and never an error.
func (e *exam) lastWords(ctx context.Context, pod *corev1.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout/8)
	defer cancel()
	// The container may have been restarted since its status was written.
	restarted := statusOf(pod).State.Terminated == nil
	for _, previous := range []bool{restarted, !restarted} {
		log, err := e.cluster.Log(ctx, pod.Name, &corev1.PodLogOptions{
			Container: containerIn(&pod.Spec).Name, Previous: previous, TailLines: new(int64(1)), LimitBytes: new(int64(4096)),
		})
		if err == nil && log != "" {
			return log
		}
	}
	return ""
}

// leaderOf trusts a renewal that it has seen happen, as this machine's clock may be wrong.
func leaderOf(lease *coordinationv1.LeaseSpec, firstRenewal *metav1.MicroTime, now time.Time) string {
	if lease.RenewTime == nil {
		return ""
	}
	fresh := now.Sub(lease.RenewTime.Time).Abs() < time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second
	if !fresh && lease.RenewTime.Equal(firstRenewal) {
		return ""
	}
	host, _, _ := strings.Cut(ptr.Deref(lease.HolderIdentity, ""), "_")
	return host
}

// judge reports whether waiting would change nothing.
func (m *manager) judge(l *Link) (settled bool) {
	switch d := m.deployment; {
	case m.leader != "" && !strings.HasPrefix(m.leader, managerName+"-"):
		l.add(Warning, "A manager outside the Deployment leads, on %s.", m.leader).fix("If that is `make run`, the operator stops when it does.")
	case d == nil:
		l.add(Broken, "The namespace %s has no Deployment %s.", m.namespace, managerName).fix(
			"Install the operator again. Or, if this finds it in another namespace, give --operator-namespace:",
			m.k.command("get", "deployments", "-A", "--field-selector=metadata.name="+managerName)).mayBeSymptom()
	case ptr.Deref(d.Spec.Replicas, 1) == 0:
		l.add(Broken, "The Deployment is scaled to 0.").fix("Scale it up:", m.onDeployment("scale", "--replicas=1")).showsIn(OLM)
	case len(m.pods) == 0:
		return m.judgeEmpty(l)
	default:
		return m.judgePods(l) && d.Status.ObservedGeneration >= d.Generation
	}
	return true
}

func (m *manager) judgeEmpty(l *Link) (settled bool) {
	var why string
	for _, c := range m.deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			why = c.Message
		}
	}
	f := l.add(Broken, "The Deployment has no pod%s.", because(why)).fix("The namespace's events say why:", m.k.in(m.namespace, "events", "--types=Warning")).showsIn(OLM)
	if strings.Contains(why, "serviceaccount") {
		f.mayBeSymptom(m.onDeployment("rollout restart"))
	}
	return why != ""
}

func (m *manager) judgePods(l *Link) (settled bool) {
	container := containerOf(m.deployment)
	elects := !slices.Contains(slices.Concat(container.Command, container.Args), "--leader-elect=false")
	working := slices.IndexFunc(m.pods, func(pod corev1.Pod) bool {
		return statusOf(&pod).Ready && (pod.Name == m.leader || !elects || m.leaseErr != nil)
	})
	status := Broken
	if working >= 0 {
		status = Warning
		pod := &m.pods[working]
		l.add(OK, "%s is ready on %s, with the image %s.", pod.Name, pod.Spec.NodeName, containerIn(&pod.Spec).Image)
		if elects && m.leaseErr != nil {
			l.couldNotCheck(m.leaseErr)
		}
		if last := statusOf(pod).LastTerminationState.Terminated; last != nil && last.Reason == "OOMKilled" {
			m.raiseMemory(l.add(Warning, "It ran out of memory at %s.", last.FinishedAt.UTC().Format(time.RFC3339)), false)
		}
	}
	switch {
	case m.sick() != nil:
		f, lasting := m.judgeSick(l, status)
		f.showsIn(OLM)
		return lasting && m.sick() == &m.pods[0] // An older pod is about to be replaced.
	case working < 0:
		l.add(Broken, "%s runs, but no manager holds the lease, so nothing is done.", m.pods[0].Name).fix("Its log says why:", m.logs(&m.pods[0])).mayBeSymptom()
		return false
	}
	// The end of a rollout changes what the later links see.
	return m.deployment.Spec.Paused || m.deployment.Status.UpdatedReplicas >= m.deployment.Status.Replicas
}

func (m *manager) judgeSick(l *Link, status Status) (_ *Finding, lasting bool) {
	pod := m.sick()
	state, crash, image := statusOf(pod).State, crashOf(pod), containerIn(&pod.Spec).Image
	waiting := ptr.Deref(state.Waiting, corev1.ContainerStateWaiting{})
	describe := m.k.in(m.namespace, "describe", "pod/"+pod.Name)
	// In a stuck rollout an older pod still works, and the status is only Warning.
	isDown := status == Broken

	switch scheduled := conditionOf(pod, corev1.PodScheduled); {
	case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason):
		f := l.add(status, "%s cannot pull the image %s%s.", pod.Name, image, because(waiting.Message))
		if m.ownedByOLM() { // A Subscription can set neither the image nor a pull secret, and OLM undoes a rollback.
			return f.fix("OLM takes the image from the bundle. Push or mirror it, or add a pull secret to the manager's ServiceAccount. Then have it pulled again:", m.replace(pod)), true
		}
		if containerIn(&m.pods[len(m.pods)-1].Spec).Image != image {
			return f.fix("Correct the image's name or the pull secret, or go back to the version before:", m.onDeployment("rollout undo")), true
		}
		return f.fix("Push the image, correct its name, or give the Deployment a pull secret. Then have it pulled again:", m.replace(pod)), true
	case crash != nil && crash.Reason == "OOMKilled":
		return m.raiseMemory(l.add(status, "%s runs out of memory.", pod.Name), isDown), true
	case crash != nil:
		return l.add(status, "%s keeps exiting, with code %d%s.", pod.Name, crash.ExitCode, because(cmp.Or(m.lastWords, crash.Message))).
			fix("Its log says more:", m.logs(pod, "--previous")).mayBeSymptom(m.replace(pod)), true
	case scheduled.Status == corev1.ConditionFalse:
		return m.reschedule(l.add(status, "%s cannot be scheduled%s.", pod.Name, because(scheduled.Message)), describe, isDown), true
	case state.Running != nil:
		return l.add(status, "%s runs, but is not ready.", pod.Name).fix("Its log says why:", m.logs(pod)).mayBeSymptom(), false
	default:
		return l.add(status, "%s has not started%s%s.", pod.Name, because(waiting.Reason), because(waiting.Message)).
			fix("Its events say why:", describe), waiting.Reason == "CreateContainerConfigError"
	}
}

func (m *manager) logs(pod *corev1.Pod, args ...string) string {
	return m.k.in(m.namespace, append([]string{"logs", "pod/" + pod.Name, "--tail=20"}, args...)...)
}

// replace spares the wait for the kubelet's next try, which can be five minutes.
func (m *manager) replace(pod *corev1.Pod) string {
	return m.k.in(m.namespace, "delete", "pod/"+pod.Name)
}
