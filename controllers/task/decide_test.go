package task

import (
	"cmp"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// noon is when everything in an arrangement happened.
var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type arrangement func(*observed)

// arranged returns a 30 s Task of an active Run on a ready node, changed by the arrangements.
func arranged(arrangements ...arrangement) *observed {
	seen := &observed{run: runState{stage: runActive}, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}, task: &task{
		ObjectMeta: metav1.ObjectMeta{Namespace: "operator", Name: "t"},
		Spec: v1alpha2.TaskSpec{NodeName: "worker-1", Plan: v1alpha2.Plan{
			Executor:     v1alpha2.ExecutorJob,
			Collection:   v1alpha2.Collection{Targets: v1alpha2.Targets(), Duration: metav1.Duration{Duration: 30 * time.Second}},
			StartTimeout: metav1.Duration{Duration: 2 * time.Minute},
			QueueTimeout: metav1.Duration{Duration: 10 * time.Minute},
			Storage:      v1alpha2.DefaultSettings().Storage,
		}},
	}}
	seen.host = seen.node
	nodeReady(corev1.ConditionTrue)(seen)
	for _, arrange := range arrangements {
		arrange(seen)
	}
	// A decision sees only what the cache keeps.
	if seen.job != nil {
		_, _ = Trim(seen.job)
	}
	if seen.pod != nil {
		_, _ = Trim(seen.pod)
	}
	return seen
}

func nodeReady(status corev1.ConditionStatus) arrangement {
	return func(o *observed) {
		o.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: "PLEG is not healthy"}}
	}
}

func runIs(stage runStage) arrangement  { return func(o *observed) { o.run.stage = stage } }
func refusedFor(why string) arrangement { return func(o *observed) { launched(o); o.refusal = why } }

func granted(o *observed) { o.turn.granted = true }
func noNode(o *observed)  { o.node, o.host = nil, nil }
func noJob(o *observed)   { o.job = nil }
func noPod(o *observed)   { o.pod = nil }
func stopped(o *observed) {
	o.task.Status.StopTimestamp, o.pod.Spec.ActiveDeadlineSeconds = atNoon(), new(int64(1))
}
func atNoon() *metav1.Time { return new(metav1.NewTime(noon)) }

// afterAnOutage is how a new leader finds the nodes.
func afterAnOutage(o *observed) {
	nodeReady(corev1.ConditionUnknown)(o)
	o.noKubeletReports, o.leadingSince = true, noon
}

// recorded finishes the Task, which makes its Job a leftover.
func recorded(o *observed) {
	o.task.Status.FinishedTimestamp, o.leftovers, o.launch = atNoon(), []launch{o.launch}, launch{}
}

func queued(o *observed) {
	o.turn.behind, o.task.Status.QueuedTimestamp = types.NamespacedName{Namespace: "team", Name: "other"}, atNoon()
}

func waitsForAPlace(o *observed) { o.turn.nodeFull, o.task.Status.QueuedTimestamp = true, atNoon() }

func hostFull(o *observed) {
	o.turn.granted, o.hostFull, o.task.Status.StartTimestamp = true, true, atNoon()
}

func kubeletBegan(o *observed) { o.pod.Status.StartTime = atNoon() }

func launched(o *observed) {
	o.job = &batchv1.Job{}
	*attemptOf(&o.task.Status) = v1alpha2.Attempt{
		Executor: o.task.Status.Executor, Host: o.host.Name, Job: jobName(o.task), StartTimestamp: atNoon(), NotAfter: new(metav1.NewTime(noon.Add(2 * time.Minute))),
	}
}

func podIn(state corev1.ContainerState) arrangement {
	return func(o *observed) {
		launched(o)
		o.pod = &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: nodepod.JobContainer, State: state}}}}
	}
}

func waiting(reason string) arrangement {
	return podIn(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}})
}

// runtimeDown is how a kubelet words a step for which it could not reach its runtime.
func runtimeDown(reason string) arrangement {
	const message = `rpc error: code = Unavailable desc = connection error: desc = "transport: Error while dialing: connection refused"`
	return podIn(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

func running(o *observed) {
	podIn(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})(o)
	o.task.Status.RunningTimestamp, o.task.Status.Pod = atNoon(), &v1alpha2.AgentPod{}
}

func exited(code int32, reason, message string) arrangement {
	return podIn(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ContainerID: "c", ExitCode: code, Reason: reason, Message: message}})
}

func answered(answer protocol.Answer) arrangement { return exited(0, "", string(answer.Encode())) }

func podFailed(reason string) arrangement {
	return func(o *observed) {
		podIn(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}})(o)
		o.pod.Status.Phase, o.pod.Status.Reason = corev1.PodFailed, reason
	}
}

// runnerLost is what a kubelet reports of a container that its runtime no longer knows.
func runnerLost(o *observed) {
	o.pod.Status.Phase = corev1.PodFailed
	o.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}}
}

func given(arrangements ...arrangement) []arrangement { return arrangements }

var (
	complete    = protocol.Answer{Collected: 6}
	interrupted = protocol.Answer{Collected: 4, Interrupted: true}
)

func TestTaskGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		given   []arrangement
		after   time.Duration
		action  action
		removes int
		recheck time.Duration
	}{
		"not before its Run has started":           {given: given(granted, runIs(runPreparing))},
		"not before its turn":                      {},
		"with a Job on its turn":                   {given: given(granted), action: createJob},
		"on a NotReady node with a kubelet":        {given: given(granted, nodeReady(corev1.ConditionFalse)), action: createJob},
		"while every kubelet may yet report":       {given: given(granted, afterAnOutage), recheck: reportLag},
		"behind another Run":                       {given: given(queued), after: time.Minute, recheck: 10 * time.Minute},
		"until the node has a place":               {given: given(waitsForAPlace), after: time.Minute, recheck: 10 * time.Minute},
		"until earlier pods have ended":            {given: given(hostFull), recheck: placeInterval},
		"while a silent kubelet's runner may work": {given: given(waiting("ContainerCreating"), kubeletBegan, nodeReady(corev1.ConditionUnknown)), after: notReadyTimeout, recheck: 50 * time.Second},
		"while its pod starts":                     {given: given(waiting("ContainerCreating")), recheck: 2 * time.Minute},
		"through a first failed pull":              {given: given(waiting("ErrImagePull")), recheck: pullTimeout},
		"while its runtime may return":             {given: given(runtimeDown("ImageInspectError")), after: pullTimeout, recheck: 2 * time.Minute},
		"through a full quota":                     {given: given(refusedFor("pods is forbidden: exceeded quota")), recheck: 2 * time.Minute},
		"through an API server's start":            {given: given(refusedFor("is forbidden: not yet ready to handle request")), recheck: 2 * time.Minute},
		"while it runs":                            {given: given(running), recheck: 161500 * time.Millisecond},
		"while its kubelet may return":             {given: given(running, nodeReady(corev1.ConditionUnknown)), recheck: 30 * time.Second},
		"without stopping it for the silence":      {given: given(running, nodeReady(corev1.ConditionUnknown)), after: 30 * time.Second, recheck: 50 * time.Second},
		"when its kubelet is back": {
			given: given(running, func(o *observed) { o.task.Status.StopTimestamp = atNoon() }), after: time.Minute, recheck: 161500 * time.Millisecond,
		},
		"by stopping a cancelled runner":      {given: given(running, runIs(runCancelled)), action: stopPod, recheck: 50 * time.Second},
		"by stopping a pod that may have run": {given: given(waiting("ContainerCreating"), runIs(runCancelled)), action: stopPod, recheck: startLag},
		"for its answer once it is reported": {
			given: given(podIn(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), stopped, runIs(runCancelled)), after: startLag, recheck: 50 * time.Second,
		},
		"by stopping an overdue runner":        {given: given(running), after: time.Hour, action: stopPod, recheck: time.Hour + 50*time.Second},
		"by stopping a runner only once":       {given: given(running, stopped), recheck: 50 * time.Second},
		"to keep a Job that ran":               {given: given(answered(complete), recorded), recheck: jobRetention},
		"to delete that Job later":             {given: given(answered(complete), recorded), after: jobRetention, removes: 1},
		"to delete a Job that could yet run":   {given: given(waiting("ErrImagePull"), recorded), removes: 1},
		"to its deletion when the Run is gone": {given: given(running, runIs(runGone)), action: deleteTask, removes: 1},
		"to preserve a Job": {
			given: given(answered(complete), recorded, func(o *observed) { o.task.Spec.Plan.PreserveJobs = true }), after: time.Hour,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, seen := NewWithT(t), arranged(c.given...)
			d := decide(seen, noon.Add(c.after))
			g.Expect(d.action).To(Equal(c.action))
			g.Expect(d.remove).To(HaveLen(c.removes))
			g.Expect(d.status.FinishedTimestamp).To(Equal(seen.task.Status.FinishedTimestamp))
			if c.recheck == 0 {
				g.Expect(d.recheck).To(BeZero())
			} else {
				g.Expect(d.recheck.Sub(noon)).To(Equal(c.recheck))
			}
		})
	}
}

func TestTaskEnds(t *testing.T) {
	const psa = `Error creating: pods "t" is forbidden: violates PodSecurity "baseline:latest"`
	busy := protocol.Answer{Collected: 5, Failures: []protocol.Fault{{Reason: v1alpha2.ReasonProfilerBusy}}}
	for name, c := range map[string]struct {
		given   []arrangement
		after   time.Duration
		outcome v1alpha2.Outcome
		// says is part of the Succeeded condition's message.
		says []string
	}{
		"with all it was asked for":        {given(answered(complete)), 0, "Succeeded", []string{"Collected everything"}},
		"with its answer, come what may":   {given(answered(complete), noJob, noNode, runIs(runCancelled)), time.Hour, "Succeeded", nil},
		"with part of it":                  {given(answered(busy)), 0, "Partial", []string{"ProfilerBusy: "}},
		"when its node is deleted":         {given(running, noNode), 0, "Failed", []string{"NodeGone: "}},
		"when its node goes while queued":  {given(queued, noNode), 0, "Failed", []string{"NodeGone: "}},
		"at once on a silent node":         {given(granted, nodeReady(corev1.ConditionUnknown)), 0, "Failed", []string{"NodeNotReady: "}},
		"when no kubelet reports again":    {given(granted, afterAnOutage), reportLag, "Failed", []string{"NodeNotReady: "}},
		"soon on a NotReady node":          {given(launched, nodeReady(corev1.ConditionFalse)), notReadyTimeout, "Failed", []string{"NodeNotReady: ", "PLEG"}},
		"when its kubelet does not return": {given(running, stopped, nodeReady(corev1.ConditionUnknown)), reportLag, "Failed", []string{"NodeNotReady: "}},
		"at the queue's timeout":           {given(queued), 10 * time.Minute, "Failed", []string{"NodeBusy: ", "team/other"}},
		"when the node never has a place":  {given(waitsForAPlace), 10 * time.Minute, "Failed", []string{"NodeBusy: ", "maxTasksPerNode"}},
		"when earlier pods never end":      {given(hostFull), 10 * time.Minute, "Failed", []string{"NodeBusy: ", "maxTasksPerNode"}},
		"at once under Pod Security":       {given(refusedFor(psa)), 0, "Failed", []string{"AdmissionDenied: ", "kubectl label namespace operator"}},
		"when a quota stays full":          {given(refusedFor("is forbidden: exceeded quota")), 2 * time.Minute, "Failed", []string{"AdmissionDenied: ", "Raise the quota"}},
		"when the API server was away":     {given(refusedFor("connection refused")), 2 * time.Minute, "Failed", []string{"PodNotStarted: ", "Check the API server"}},
		"when pulls keep failing":          {given(waiting("ImagePullBackOff")), pullTimeout, "Failed", []string{"ImagePullFailed: "}},
		"at once for a bad image name":     {given(waiting("InvalidImageName")), 0, "Failed", []string{"ImagePullFailed: "}},
		"when the kubelet rejects the pod": {given(podFailed("OutOfpods")), 0, "Failed", []string{"PodRejected: ", "OutOfpods", "system-node-critical"}},
		"when the runtime is stuck":        {given(waiting("ContainerCreating")), 2 * time.Minute, "Failed", []string{"PodNotStarted: ", "ContainerCreating"}},
		"when its Job is deleted":          {given(running, noJob), 0, "Failed", []string{"JobDeleted: "}},
		"likewise, with what it had":       {given(answered(interrupted), noJob), 0, "Partial", []string{"JobDeleted: "}},
		"when its pod is deleted":          {given(running, noPod), 0, "Failed", []string{"RunnerDied: ", "pod was deleted"}},
		"when its runner is killed":        {given(exited(137, "Error", "level=INFO msg=Collecting")), 0, "Failed", []string{"RunnerDied: ", "signal 9"}},
		"when its runner runs out":         {given(exited(137, "OOMKilled", "")), 0, "Failed", []string{"RunnerDied: ", "limits.memory"}},
		"when its runner cannot start":     {given(exited(128, "StartError", "runner: not found")), 0, "Failed", []string{"RunnerDied: ", "runner: not found"}},
		"when its runner says nothing":     {given(exited(0, "Completed", "")), 0, "Failed", []string{"RunnerDied: "}},
		"when its runner hangs":            {given(running, stopped), time.Minute, "Failed", []string{"RunnerDied: ", "no answer in time"}},
		"at once when its runner is lost":  {given(running, runnerLost), 0, "Failed", []string{"RunnerDied: ", "lost track"}},
		"cancelled in the queue":           {given(queued, runIs(runCancelled)), 0, "Cancelled", []string{"before worker-1 began"}},
		"cancelled with a stuck pod":       {given(waiting("ContainerCreating"), stopped, runIs(runCancelled)), startLag, "Cancelled", []string{"before worker-1 began"}},
		"cancelled with no image":          {given(waiting("ErrImagePull"), runIs(runCancelled)), 0, "Cancelled", []string{"before worker-1 began"}},
		"cancelled before it has a pod":    {given(launched, runIs(runCancelled)), 0, "Cancelled", []string{"before worker-1 began"}},
		"cancelled with what it had":       {given(answered(interrupted), runIs(runCancelled)), 0, "Cancelled", []string{"Profiles kept: 4"}},
		"cancelled on a dead node":         {given(running, stopped, runIs(runCancelled)), time.Minute, "Cancelled", []string{"did not answer"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			d := decide(arranged(c.given...), noon.Add(c.after))
			ended := task{Status: *d.status}
			g.Expect(ended.Finished()).To(BeTrue())
			g.Expect(ended.Outcome()).To(Equal(c.outcome))
			g.Expect(d.action).To(Equal(wait))
			for _, part := range c.says {
				g.Expect(d.status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring(part))))
			}
		})
	}
}

func TestWhenARelayTakesOver(t *testing.T) {
	newLeader := func(o *observed) { o.leadingSince = noon.Add(time.Hour) }
	onlyNodeCPU := func(o *observed) { o.task.Spec.Plan.Collection.Profiles = []v1alpha2.Profile{v1alpha2.ProfileNodeCPU} }
	stuck, notReady := waiting("ContainerCreating"), nodeReady(corev1.ConditionFalse)
	for name, c := range map[string]struct {
		given []arrangement
		after time.Duration
		cause v1alpha2.Reason
	}{
		"at once for a silent node":          {given(granted, nodeReady(corev1.ConditionUnknown)), 0, "NodeNotReady"},
		"at once for a rejected pod":         {given(podFailed("Evicted")), 0, "PodRejected"},
		"soon for a pod that nobody took up": {given(stuck, notReady), notReadyTimeout, "NodeNotReady"},
		"soon behind pods that are stuck":    {given(hostFull, notReady), notReadyTimeout, "NodeNotReady"},
		"not while a pod could still start":  {given(stuck, kubeletBegan, notReady), time.Minute, ""},
		"not while its start could be news":  {given(stuck, kubeletBegan), 2 * time.Minute, ""},
		"once it no longer can":              {given(stuck, kubeletBegan), 2*time.Minute + startLag, "PodNotStarted"},
		"for a runtime that died in a pull":  {given(runtimeDown("ErrImagePull")), 2 * time.Minute, "PodNotStarted"},
		"for one that cannot list images":    {given(waiting("ImageInspectError")), 2 * time.Minute, "PodNotStarted"},
		"not as soon as an outage is over":   {given(stuck, notReady, newLeader), time.Hour, ""},
		"nor for pods that may have ended":   {given(hostFull, newLeader), time.Hour, ""},
		"but for those that have not":        {given(hostFull, newLeader), time.Hour + reportLag, "NodeBusy"},
		"once the kubelet could have told":   {given(stuck, newLeader), time.Hour + reportLag, "PodNotStarted"},
		"after a runner that came too late":  {given(answered(protocol.Failed("PodNotStarted", ""))), 0, "PodNotStarted"},
		"not for NodeCPU alone":              {given(podFailed("Evicted"), onlyNodeCPU), 0, ""},
		"not after a runner that ran":        {given(exited(137, "", "")), 0, ""},
		"not where no pod is allowed":        {given(refusedFor("is forbidden")), 0, ""},
		"not for a cancelled Run":            {given(podFailed("Evicted"), runIs(runCancelled)), 0, ""},
		"not when the kubelet is no target":  {given(podFailed("Evicted"), func(o *observed) { o.task.Spec.Plan.Collection.Targets = nil }), 0, ""},
	} {
		seen := arranged(c.given...)
		seen.task.Spec.Plan.Executor = v1alpha2.ExecutorAuto
		if got := cmp.Or(decide(seen, noon.Add(c.after)).status.RelayCause, &v1alpha2.Problem{}).Reason; got != c.cause {
			t.Errorf("%s: the cause is %q, want %q", name, got, c.cause)
		}
	}
}

func TestAnotherRelayFollowsOneWhoseHostIsGone(t *testing.T) {
	d := decide(arranged(
		func(o *observed) { o.task.Status.Executor = v1alpha2.ExecutorRelay },
		answered(protocol.Failed(v1alpha2.ReasonPodNotStarted, "")),
		func(o *observed) { o.task.Status.Host, o.host = "worker-2", nil },
	), noon)
	NewWithT(t).Expect(d.status.FailedRelays).To(ConsistOf("worker-2"))
}

func TestNoRelayFollowsOneThatMayHaveRun(t *testing.T) {
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		g := NewWithT(t)
		seen := arranged(func(o *observed) { o.task.Status.Executor = v1alpha2.ExecutorRelay }, waiting("ContainerCreating"), nodeReady(ready))
		g.Expect(decide(seen, noon.Add(time.Hour)).status.FailedRelays).To(HaveLen(1))
		seen.pod.Status.StartTime = atNoon()
		g.Expect(decide(seen, noon.Add(time.Hour)).status).To(And(HaveField("FailedRelays", BeEmpty()), HaveField("FinishedTimestamp", Not(BeNil()))))
	}
}

func TestAJobThatWasNotRecordedIsAdopted(t *testing.T) {
	d := decide(arranged(func(o *observed) {
		o.job = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "t", CreationTimestamp: *atNoon()}}
	}), noon.Add(time.Minute))
	NewWithT(t).Expect(d).To(Satisfy(func(d decision) bool {
		return d.action == wait && d.status.Job == "t" && d.recheck.Equal(noon.Add(121*time.Second))
	}))
}

func TestAfterCreate(t *testing.T) {
	g := NewWithT(t)
	attempt := func(after time.Duration, err error) (*v1alpha2.TaskStatus, error) {
		seen, now := arranged(granted, launched, noJob, func(o *observed) { o.task.Status.Job = "" }), noon.Add(after)
		d, err := afterCreate(seen, decide(seen, now), err, now)
		return d.status, err
	}
	denied := HaveField("Failures", ConsistOf(HaveField("Reason", v1alpha2.ReasonAdmissionDenied)))
	webhookDown := apierrors.NewInternalError(errors.New("failed calling webhook"))

	g.Expect(attempt(0, nil)).To(HaveField("Job", "t"))
	g.Expect(attempt(0, apierrors.NewBadRequest("admission webhook denied the request"))).To(denied)
	g.Expect(attempt(3*time.Minute, webhookDown)).To(denied)
	rolesUnread := apierrors.NewForbidden(batchv1.Resource("jobs"), "", errors.New(`User "manager" cannot create resource "jobs"`))
	g.Expect(attempt(3*time.Minute, rolesUnread)).To(denied)
	outages := []error{errors.New("connection refused"), apierrors.NewInternalError(errors.New("etcdserver: request timed out"))}
	for _, outage := range outages {
		g.Expect(attempt(3*time.Minute, outage)).To(HaveField("Failures", ConsistOf(HaveField("Reason", v1alpha2.ReasonPodNotStarted))))
	}
	for _, passing := range append(outages, webhookDown, rolesUnread) {
		_, err := attempt(time.Minute, passing)
		g.Expect(err).To(MatchError(passing))
	}
}
