package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/admission"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// parse returns nil for no text.
func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	if text == "" {
		return nil
	}
	value := new(T)
	if err := yaml.Unmarshal([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// wantLink checks a link's status, and parts of what its gravest finding says.
func wantLink(t *testing.T, l *Link, status Status, parts ...string) *Finding {
	t.Helper()
	l.seal()
	f := l.Findings[len(l.Findings)-1]
	text := strings.Join(append([]string{f.Message, f.Fix}, f.Commands...), "\n")
	if l.Status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		t.Errorf("got %s:\n%s\nwant %s with %q", l.Status, text, status, parts)
	}
	return f
}

func TestManager(t *testing.T) {
	pod := func(name, image, status string) string {
		return fmt.Sprintf("{metadata: {name: %s-%s}, spec: {containers: [{name: proxy}, {name: manager, image: %s}]}, status: %s}", managerName, name, image, status)
	}
	container := func(status string) string {
		return "{containerStatuses: [{name: proxy, ready: true}, {name: manager, " + status + "}]}"
	}
	var (
		ready    = container("ready: true, state: {running: {}}")
		creating = container("state: {waiting: {reason: ContainerCreating}}")
		unpulled = container("state: {waiting: {reason: ImagePullBackOff, message: not found}}")
		crashing = container("state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}")
	)
	unsubscribed := func(m *manager) { m.deployment.Labels = map[string]string{olmOwnerLabel: "v1"} }
	subscribed := func(m *manager) {
		unsubscribed(m)
		m.subscription = parse[subscription](t, "metadata: {name: ours}")
	}
	const unscheduled = "{conditions: [{type: PodScheduled, status: 'False', message: no room}]}"
	outOfMemory := container("state: {terminated: {reason: OOMKilled}}")
	for name, c := range map[string]struct {
		change           func(*manager)
		pods             []string
		status           Status
		says             string
		waits, isSymptom bool
		// deletes says that the fix deletes the Deployment, at once or as a later step.
		deletes bool
	}{
		"leading":        {pods: []string{pod("a", "v1", ready)}, status: OK, says: "with the image v1"},
		"absent":         {change: func(m *manager) { m.deployment = nil }, status: Broken, says: "--operator-namespace", isSymptom: true},
		"scaled to 0":    {change: func(m *manager) { m.deployment.Spec.Replicas = new(int32(0)) }, status: Broken, says: "--replicas=1"},
		"just scaled up": {status: Broken, says: "has no pod", waits: true},
		"run by hand":    {change: func(m *manager) { m.deployment, m.leader = nil, "laptop" }, status: Warning, says: "on laptop"},
		"with no account": {change: func(m *manager) {
			m.deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: "True", Message: `serviceaccount "x" not found`}}
		}, status: Broken, says: `"x" not found`, isSymptom: true},
		"starting":          {pods: []string{pod("a", "v1", creating)}, status: Broken, says: "has not started: ContainerCreating", waits: true},
		"unschedulable":     {pods: []string{pod("a", "v1", unscheduled)}, status: Broken, says: "no room"},
		"with no image":     {pods: []string{pod("a", "v1", unpulled)}, status: Broken, says: "cannot pull the image v1: not found"},
		"stuck in rollout":  {pods: []string{pod("b", "v2", unpulled), pod("a", "v1", ready)}, status: Warning, says: "rollout undo"},
		"in a rollout":      {pods: []string{pod("b", "v2", creating), pod("a", "v1", ready)}, status: Warning, says: "has not started", waits: true},
		"just mended":       {pods: []string{pod("b", "v2", creating), pod("a", "v1", crashing)}, status: Broken, says: "has not started", waits: true},
		"crashing":          {pods: []string{pod("a", "v1", crashing)}, status: Broken, says: "code 1: manager: last words.", isSymptom: true},
		"out of memory":     {pods: []string{pod("a", "v1", outOfMemory)}, status: Broken, says: "--limits=memory=1Gi"},
		"once out of it":    {pods: []string{pod("a", "v1", container("ready: true, state: {running: {}}, lastState: {terminated: {reason: OOMKilled}}"))}, status: Warning, says: "--limits=memory=1Gi"},
		"never ready":       {pods: []string{pod("a", "v1", container("state: {running: {}}"))}, status: Broken, says: "is not ready", waits: true, isSymptom: true},
		"not leading":       {pods: []string{pod("b", "v1", ready)}, status: Broken, says: "no manager holds the lease", waits: true, isSymptom: true},
		"holding no vote":   {change: func(m *manager) { containerOf(m.deployment).Args = []string{"--leader-elect=false"} }, pods: []string{pod("b", "v1", ready)}, status: OK},
		"its lease unknown": {change: func(m *manager) { m.leader, m.leaseErr = "", forbidden("get", "leases") }, pods: []string{pod("b", "v1", ready)}, status: NotChecked, says: "You may not get leases."},

		"OLM's, out of memory":        {change: subscribed, pods: []string{pod("a", "v1", outOfMemory)}, status: Broken, says: "delete deployment/" + managerName, deletes: true},
		"OLM's, with no Subscription": {change: unsubscribed, pods: []string{pod("a", "v1", outOfMemory)}, status: Broken, says: "OLM will undo this"},
		"OLM's, unschedulable":        {change: subscribed, pods: []string{pod("a", "v1", unscheduled)}, status: Broken, says: "edit subscriptions.operators.coreos.com/ours", deletes: true},
		"OLM's, stuck in rollout":     {change: subscribed, pods: []string{pod("b", "v2", unpulled), pod("a", "v1", ready)}, status: Warning, says: "pull secret to the manager's ServiceAccount"},

		"OLM's, out of memory in a rollout": {change: subscribed, pods: []string{pod("b", "v2", outOfMemory), pod("a", "v1", ready)}, status: Warning, says: `"memory":"1Gi"`},
		"OLM's, unschedulable in a rollout": {change: subscribed, pods: []string{pod("b", "v2", unscheduled), pod("a", "v1", ready)}, status: Warning, says: "edit subscriptions"},
	} {
		t.Run(name, func(t *testing.T) {
			m := &manager{
				namespace: "ns", leader: managerName + "-a", lastWords: "manager: last words\n",
				editor: editor{deployment: parse[appsv1.Deployment](t, "spec: {template: {spec: {containers: [{name: manager, resources: {limits: {memory: 512Mi}}}]}}}")},
			}
			for _, text := range c.pods {
				m.pods = append(m.pods, *parse[corev1.Pod](t, text))
			}
			if c.change != nil {
				c.change(m)
			}
			var l Link
			settled := m.judge(&l)
			f := wantLink(t, &l, c.status, c.says)
			if settled == c.waits || f.symptom != c.isSymptom {
				t.Errorf("settled is %t and symptom is %t", settled, f.symptom)
			}
			commands := strings.Join(f.Commands, "\n")
			if strings.Contains(f.Fix+commands, "delete deployment/") != c.deletes {
				t.Errorf("the fix is %q with %q, want a delete of the Deployment: %t", f.Fix, f.Commands, c.deletes)
			}
			if strings.Contains(commands, " edit ") && len(f.Commands) > 1 {
				t.Errorf("an aborted edit would not stop the rest of %q", f.Commands)
			}
		})
	}
}

func forbidden(verb, resource string) error {
	return apierrors.NewForbidden(runtimeschema.GroupResource{Resource: resource}, "", fmt.Errorf(`User "u" cannot %s resource %q`, verb, resource))
}

func TestLeaderWithAWrongClock(t *testing.T) {
	renewed := metav1.NowMicro()
	earlier := metav1.NewMicroTime(renewed.Add(-2 * time.Second))
	lease := &coordinationv1.LeaseSpec{HolderIdentity: new("pod_uuid"), LeaseDurationSeconds: new(int32(15)), RenewTime: &renewed}
	for _, c := range []struct {
		first *metav1.MicroTime
		age   time.Duration
		want  string
	}{{&renewed, time.Second, "pod"}, {&renewed, time.Hour, ""}, {&renewed, -time.Hour, ""}, {&earlier, time.Hour, "pod"}} {
		if got := leaderOf(lease, c.first, renewed.Add(c.age)); got != c.want {
			t.Errorf("at the age of %s, first seen as of %v: got %q, want %q", c.age, c.first, got, c.want)
		}
	}
}

func TestCRDs(t *testing.T) {
	const established = "status: {conditions: [{type: Established, status: 'True'}]}"
	spec := func(conditions, more string) string {
		return "spec: {versions: [{name: v1alpha2, served: true, schema: {openAPIV3Schema: {properties: {status: {properties: {conditions: {type: " + conditions + "}}}}}}}]" + more + "}\n"
	}
	ours := spec("array", "") + established
	for name, c := range map[string]struct {
		a, b   string
		status Status
		says   string
	}{
		"ours":           {ours, ours, OK, "All 2"},
		"none":           {"", "", Broken, "not installed"},
		"one missing":    {ours, "", Broken, "Missing: b."},
		"the old ones":   {spec("object", "") + established, "", Broken, "still the OpenShift operator's: a."},
		"v1alpha1 alone": {"spec: {versions: [{name: v1alpha1, served: true}]}", ours, Broken, "still the OpenShift operator's: a."},
		"a webhook left": {spec("array", ", conversion: {strategy: Webhook}") + established, ours, Broken, `"strategy":"None"`},
		"a name in use":  {spec("array", "") + "status: {conditions: [{type: NamesAccepted, status: 'False', message: nob is in use}]}", ours, Broken, "not established: nob is in use."},
		"on its way out": {"metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}\n" + ours, ours, Broken, "is being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			var l Link
			judgeCRDs(&l, Kubectl{}, []string{"a", "b"}, map[string]*crd{"a": parse[crd](t, c.a), "b": parse[crd](t, c.b)})
			wantLink(t, &l, c.status, c.says)
		})
	}
}

func TestOLM(t *testing.T) {
	const (
		subscribed = "spec: {source: mine, sourceNamespace: olm}\n"
		succeeded  = "status: {phase: Succeeded}"
		manual     = "{spec: {clusterServiceVersionNames: [v2]}, status: {phase: RequiresApproval}}"
	)
	condition := func(kind string) string {
		return subscribed + "status: {conditions: [{type: " + kind + ", status: 'True', message: its words}]}"
	}
	for name, c := range map[string]struct {
		subscription, plan, csv string
		status                  Status
		says                    string
	}{
		"not by OLM":           {"", "", "", Skipped, ""},
		"installed":            {subscribed, "status: {phase: Complete}", succeeded, OK, "is installed"},
		"unsubscribed":         {"", "", succeeded, Warning, "no upgrades"},
		"nothing yet":          {subscribed, "", "", Broken, "-n olm describe catalogsource/mine"},
		"unresolved":           {condition("ResolutionFailed"), "", "", Broken, "its words"},
		"unresolved later":     {condition("ResolutionFailed"), "", succeeded, Warning, "its words"},
		"not unpacked":         {condition("BundleUnpackFailed"), "", "", Broken, "cannot unpack"},
		"its plan gone":        {condition("InstallPlanMissing"), "", "", Broken, "subscribe again"},
		"its CSV gone":         {subscribed + "status: {installedCSV: v1}", "status: {phase: Complete}", "", Broken, "v1, which"},
		"awaiting approval":    {subscribed, manual, "", Broken, `{"spec":{"approved":true}}`},
		"an upgrade awaits it": {subscribed, manual, succeeded, Warning, "for v2 awaits approval"},
		"a failed plan":        {subscribed, "status: {phase: Failed, conditions: [{type: Installed, status: 'False', message: risk of data loss}]}", "", Broken, "failed: risk of data loss."},
		"no OperatorGroup":     {subscribed, "status: {phase: Installing, message: no operator group found that is managing this namespace}", "", Broken, `"kind":"OperatorGroup"`},
		"a narrow one":         {subscribed, "", "status: {phase: Failed, reason: UnsupportedOperatorGroup}", Broken, "no targetNamespaces"},
		"another owner":        {subscribed, "", "status: {phase: Failed, reason: OwnerConflict}", Broken, "Another installation"},
		"unmet": {subscribed, "", "status: {phase: Pending, requirementStatus: [{kind: A, name: a, status: Present}, {kind: B, name: b, status: NotPresent}]}",
			Broken, "is Pending: B b."},
	} {
		t.Run(name, func(t *testing.T) {
			var l Link
			olmInstallation{subscription: parse[subscription](t, c.subscription), plan: parse[installPlan](t, c.plan), csv: parse[clusterServiceVersion](t, c.csv)}.judge(&l, Kubectl{})
			wantLink(t, &l, c.status, c.says)
		})
	}
}

func TestASubscriptionWithNoInstallPlan(t *testing.T) {
	for groups, says := range map[string]string{"[]": `"kind":"OperatorGroup"`, "[{}]": "installed nothing yet", "[{}, {}]": "exactly one"} {
		var l Link
		olmInstallation{subscription: &subscription{}, groups: parse[metav1.PartialObjectMetadataList](t, "items: "+groups)}.judge(&l, Kubectl{})
		wantLink(t, &l, Broken, says)
	}
}

func TestRightsComeFromTheManifests(t *testing.T) {
	all, err := grants("elsewhere")
	if err != nil {
		t.Fatal(err)
	}
	proxy := right{Verb: "get", Resource: "nodes", Subresource: "proxy"}
	for _, c := range []struct {
		account string
		right   right
		want    bool
	}{
		{managerName, right{Verb: "get", Resource: "namespaces", Name: "kube-system"}, true},
		{managerName, right{Namespace: "elsewhere", Verb: "create", Group: "batch", Resource: "jobs"}, true},
		{managerName, right{Verb: "create", Group: "batch", Resource: "jobs"}, false},
		{managerName, proxy, false},
		{v1alpha2.RunnerServiceAccount, proxy, true},
	} {
		if got := slices.Contains(rightsOf(c.account, all), c.right); got != c.want {
			t.Errorf("%s needs %+v: got %t", c.account, c.right, got)
		}
	}
}

func TestSettings(t *testing.T) {
	refusal := admission.Explain("ns", "unable to validate against any security context constraint")
	for _, c := range []struct {
		ready  *metav1.Condition
		status Status
		says   string
	}{
		{nil, Broken, "has not looked"},
		{&metav1.Condition{Status: "True", Message: "3 of 3"}, OK, "3 of 3"},
		{&metav1.Condition{Status: "False", Reason: "Progressing"}, Warning, ""},
		{&metav1.Condition{Status: "False", Reason: "NoMatchingNodes"}, Broken, `"nodeSelector":null`},
		{&metav1.Condition{Status: "False", Reason: "AdmissionDenied", Message: refusal.String()}, Broken,
			"constraint.\nLet them in:\noc adm policy add-scc-to-user privileged -z node-observability-runner -n ns --context=prod"},
	} {
		var l Link
		judgeReady(&l, Kubectl{Flags: []string{"--context=prod"}}, "ns", c.ready, refusal.Detail)
		wantLink(t, &l, c.status, c.says)
	}
}

// The first release's manager sets neither admissionRefusal, nor a problem's daemon and detail.
func TestTheFirstReleasesMessagesAreShownWhole(t *testing.T) {
	var settings, nodes Link
	refusal := admission.Explain("ns", "unable to validate against any security context constraint").String()
	judgeReady(&settings, Kubectl{}, "ns", &metav1.Condition{Status: "False", Reason: "AdmissionDenied", Message: refusal}, "")
	if f := wantLink(t, &settings, Broken, refusal, "oc adm policy"); len(f.Commands) > 0 {
		t.Errorf("got the commands %q from a message", f.Commands)
	}

	fault := protocol.Fault{Reason: v1alpha2.ReasonUploadFailed, Detail: "connection refused"}
	addByCause(&nodes, Broken, []v1alpha2.Problem{
		{Node: "a", Reason: fault.Reason, Message: fault.Explain("a")}, {Node: "b", Reason: fault.Reason, Message: fault.Explain("b")},
	})
	if f := wantLink(t, &nodes, Broken, fault.Explain("a"), "nodeCredentialsSecret"); !slices.Equal(f.Nodes, []string{"a", "b"}) {
		t.Errorf("got the nodes %q", f.Nodes)
	}
}

func TestTheTrialAndTheManagerAreWeighed(t *testing.T) {
	works, fails := &metav1.Condition{Status: "True"}, &metav1.Condition{Status: "False", Message: "no route"}
	for _, c := range []struct {
		trial   error
		verdict *metav1.Condition
		status  Status
		says    string
	}{
		{nil, works, OK, "Wrote, read and deleted"},
		{nil, fails, Broken, "works from here with the same key"},
		{nil, nil, NotChecked, "has not said"},
		{errWorkloadIdentity, works, OK, "workload identity"},
		{errWorkloadIdentity, fails, Broken, "no route"},
		{forbidden("get", "secrets"), works, NotChecked, "You may not get secrets."},
		{errors.New("AccessDenied"), works, NotChecked, "From here: AccessDenied."},
		{errors.New("AccessDenied"), fails, Broken, "least policy"},
	} {
		var l Link
		weigh(&l, "s3://profiles", c.trial, c.verdict)
		wantLink(t, &l, c.status, c.says)
	}
}

func TestOldAgentImage(t *testing.T) {
	for image, want := range map[string]Status{
		"quay.io/node-observability-operator/node-observability-agent:latest":   Broken,
		"mirror.test:5000/node-observability-operator/node-observability-agent": Broken,
		"registry.redhat.io/noo/node-observability-agent-rhel8@sha256:59bd":     Broken,
		"example.test/team/node-observability-agent:2":                          Warning,
		"example.test/node-observability-agent/node-observability-operator:2":   OK,
		"": OK,
	} {
		if got := oldAgentImage(image); got != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func TestEachNodeGetsItsOwnCommandToTurnProfilingOn(t *testing.T) {
	var problems []v1alpha2.Problem
	for i, unit := range []string{"k3s.service", "k3s-agent.service", "k3s-agent.service"} {
		setup := &artifact.Setup{Platform: artifact.PlatformK3s, File: "/a.tmpl", Change: artifact.CreateFile, Unit: unit}
		problems = append(problems, protocol.Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: artifact.Containerd, Setup: setup}.Problem(fmt.Sprint("n", i)))
	}
	var l Link
	addByCause(&l, Warning, problems)
	var got []string
	for _, f := range l.Findings {
		_, unit, _ := strings.Cut(strings.Join(f.Commands, ""), "systemctl restart ")
		got = append(got, fmt.Sprint(unit, f.Nodes))
	}
	if want := []string{"k3s.service[n0]", "k3s-agent.service[n1 n2]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFleetIsSummedUpByCause(t *testing.T) {
	run := parse[v1alpha2.NodeObservabilityRun](t, "status: {finishedTimestamp: '2026-01-01T00:00:00Z', counts: {total: 500, succeeded: 400}}")
	tasks := make([]v1alpha2.NodeObservabilityTask, 500)
	for i := range tasks {
		node := fmt.Sprint("n", i)
		problem := func(fault protocol.Fault) []v1alpha2.Problem {
			return []v1alpha2.Problem{fault.Problem(node)}
		}
		switch status := &tasks[i].Status; {
		case i < 100:
			status.Failures = problem(protocol.Fault{Reason: v1alpha2.ReasonUploadFailed, Detail: fmt.Sprintf("dial from port %d: refused", i)})
		case i < 400:
			status.Warnings = problem(protocol.Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: artifact.Containerd})
		case i < 402:
			status.Warnings = problem(protocol.Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: artifact.CRIO})
		}
	}
	var l Link
	judgeNodes(&l, run, tasks)
	if f := wantLink(t, &l, Broken, "port 0: refused.", "nodeCredentialsSecret"); strings.Contains(f.Message, "nodeobs upload") {
		t.Errorf("it advises on a Run that is gone: %s", f.Message)
	}
	var got []string
	for _, f := range l.Findings {
		got = append(got, fmt.Sprint(f.Status, " ", len(f.Nodes)))
	}
	if want := []string{"OK 0", "Warning 300", "Warning 2", "Broken 100"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNodesThatHaveNotAnsweredAreNotChecked(t *testing.T) {
	var l Link
	judgeNodes(&l, parse[v1alpha2.NodeObservabilityRun](t, "status: {counts: {total: 2, succeeded: 1, pending: 1}}"),
		*parse[[]v1alpha2.NodeObservabilityTask](t, "[{spec: {nodeName: a}, status: {finishedTimestamp: '2026-01-01T00:00:00Z'}}, {spec: {nodeName: b}}]"))
	if f := wantLink(t, &l, NotChecked, "1 pending", "--nodes-timeout"); !slices.Equal(f.Nodes, []string{"b"}) {
		t.Errorf("got the nodes %q", f.Nodes)
	}
}

func TestASlowCheckIsNotChecked(t *testing.T) {
	e := &exam{Options: Options{Timeout: time.Millisecond}, links: map[Name]*Link{}}
	wantLink(t, e.examine(t.Context(), step{check: func(_ *exam, ctx context.Context, _ *Link) error {
		<-ctx.Done()
		return ctx.Err()
	}}), NotChecked, "--timeout")
}

func TestOutsideTextStaysText(t *testing.T) {
	if got, want := sentence("a\n\x1b[2Jb http://user:p@ss@proxy:3128/x c@d"), "a [2Jb http://***@proxy:3128/x c@d"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	got, err := exec.Command("sh", "-c", Kubectl{Flags: []string{"--context=it's mine"}}.finish(`printf '%s|'`, "$(echo a); b", "", "c\nd", `\`)).Output()
	if want := `$(echo a); b||c?d|\|--context=it's mine|`; err != nil || string(got) != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
