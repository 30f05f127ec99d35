package doctor

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

const ownedDeployment = "{metadata: {namespace: ns, labels: {olm.owner: v1}}, spec: {template: {spec: {containers: " +
	"[{name: manager, resources: {requests: {cpu: 10m}, limits: {cpu: 2, memory: 512Mi}}}]}}}}"

// applyFix has a shell split a fix's one command, and applies its patch to a Subscription as the API server would.
func applyFix(t *testing.T, f *Finding, object []byte) ([]byte, error) {
	t.Helper()
	printed, err := exec.Command("sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+strings.Join(f.Commands, "\n")).Output()
	words := strings.Split(strings.TrimSpace(string(printed)), "\n")
	if err != nil || len(words) != 7 || !slices.Equal(words[:4], []string{"-n", "ns", "patch", "subscriptions.operators.coreos.com/ours"}) {
		t.Fatalf("%q is not one patch of the Subscription (error: %v)", f.Commands, err)
	}
	if words[4] == "--type=merge" {
		return jsonpatch.MergePatch(object, []byte(words[6]))
	}
	patch, err := jsonpatch.DecodePatch([]byte(words[6]))
	if err != nil {
		t.Fatal(err)
	}
	return patch.Apply(object)
}

func subscriptionWith(t *testing.T, spec string) []byte {
	t.Helper()
	object, err := yaml.YAMLToJSON([]byte("{metadata: {namespace: ns, name: ours}, spec: {channel: alpha, " + spec + "}}"))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestAFixKeepsTheRestOfTheSubscription(t *testing.T) {
	set := func(ed editor) *Finding { return ed.setVariable(&Finding{}, "Set it", "W", "a,b") }
	unset := func(ed editor) *Finding { return ed.unsetVariable(&Finding{}, "Unset it", "W") }
	raise := func(ed editor) *Finding { return ed.raiseMemory(&Finding{}, false) }
	const added = "{name: W, value: 'a,b'}"
	for name, c := range map[string]struct {
		fix           func(editor) *Finding
		before, after string
	}{
		"no config":         {set, "", "config: {env: [" + added + "]}"},
		"no variable":       {set, "config: {nodeSelector: {a: b}}", "config: {nodeSelector: {a: b}, env: [" + added + "]}"},
		"other variables":   {set, "config: {env: [{name: A}]}", "config: {env: [{name: A}, " + added + "]}"},
		"the same variable": {set, "config: {env: [{name: A}, {name: W, value: a}, {name: B}]}", "config: {env: [{name: A}, " + added + ", {name: B}]}"},
		"that one twice":    {set, "config: {env: [{name: W}, {name: W, value: a}]}", "config: {env: [{name: W}, " + added + "]}"},
		"unsetting":         {unset, "config: {env: [{name: A}, {name: W}, {name: B}]}", "config: {env: [{name: A}, {name: B}]}"},
		"no resources": {raise, "config: {env: [{name: A}]}",
			"config: {env: [{name: A}], resources: {requests: {cpu: 10m}, limits: {cpu: '2', memory: 1Gi}}}"},
		"its own resources": {raise, "config: {resources: {requests: {cpu: 50m}, limits: {memory: 512Mi}}}",
			"config: {resources: {requests: {cpu: 50m}, limits: {memory: 1Gi}}}"},
		"a higher limit on its way": {raise, "config: {resources: {limits: {memory: 4Gi}}}", "config: {resources: {limits: {memory: 4Gi}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			before, want := subscriptionWith(t, c.before), subscriptionWith(t, c.after)
			f := c.fix(editor{deployment: parse[appsv1.Deployment](t, ownedDeployment), subscription: parse[subscription](t, string(before))})
			if got, err := applyFix(t, f, before); err != nil || !jsonpatch.Equal(got, want) {
				t.Errorf("got %s (error: %v)\nwant %s", got, err, want)
			}
		})
	}
}

func TestALateFixReplacesNoOtherVariable(t *testing.T) {
	ed := editor{deployment: parse[appsv1.Deployment](t, ownedDeployment), subscription: parse[subscription](t, string(subscriptionWith(t, "config: {env: [{name: W}]}")))}
	if got, err := applyFix(t, ed.setVariable(&Finding{}, "Add it", "W", "a"), subscriptionWith(t, "config: {env: [{name: A}, {name: W}]}")); err == nil {
		t.Errorf("the patch was applied, and gave %s", got)
	}
}

func TestAFixWithNoSubscriptionChangesTheDeployment(t *testing.T) {
	for deployment, warns := range map[string]bool{ownedDeployment: true, "metadata: {namespace: ns}": false} {
		f := editor{deployment: parse[appsv1.Deployment](t, deployment)}.setVariable(&Finding{}, "Add it", "W", "a")
		want := []string{"kubectl -n ns set env deployment/" + managerName + " --containers=manager W=a"}
		if !slices.Equal(f.Commands, want) || strings.Contains(f.Fix, "OLM will undo this") != warns {
			t.Errorf("for %s: got %q and %q", deployment, f.Fix, f.Commands)
		}
	}
}
