package cli_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestFlagsMakeTheSpec(t *testing.T) {
	for args, want := range map[string]string{
		"worker-1":                                       "{nodes: {names: [worker-1]}}",
		"node/Worker-1 b,c b":                            "{nodes: {names: [worker-1, b, c]}}",
		"--all-nodes --duration 90":                      "{duration: 1m30s}",
		"--sample 3 --preset HANG":                       "{nodes: {sample: 3}, profiles: [Stacks, Goroutine]}",
		"--all-nodes --preset cpu":                       "{profiles: [CPU]}",
		"--all-nodes --preset memory":                    "{profiles: [Heap, Allocs, Goroutine]}",
		"--all-nodes --preset cpu --profile trace":       "{profiles: [CPU, Trace]}",
		"--all-nodes --profile cpu,CPU --target kubelet": "{profiles: [CPU], targets: [Kubelet]}",
		"a --script Metrics --script mine":               "{nodes: {names: [a]}, scripts: [metrics, mine]}",
		"a --target CRIO,kubelet":                        "{nodes: {names: [a]}, targets: [Runtime, Kubelet]}",
		"a --target containerd,cri-o,runtime":            "{nodes: {names: [a]}, targets: [Runtime]}",
		"a --executor RELAY":                             "{nodes: {names: [a]}, executor: Relay}",
		"-l a=b,c!=d,!e": `{nodes: {selector: {matchExpressions: [
			{key: a, operator: In, values: [b]}, {key: c, operator: NotIn, values: [d]}, {key: e, operator: DoesNotExist}]}}}`,
	} {
		t.Run(args, func(t *testing.T) {
			var run v1alpha2.NodeObservabilityRun
			var spec v1alpha2.RunSpec
			must(t, yaml.UnmarshalStrict([]byte(nodeobs(t, strings.Fields("run --dry-run "+args)...).exits(t, 0)), &run))
			must(t, yaml.UnmarshalStrict([]byte(want), &spec))
			if asJSON(run.Spec) != asJSON(spec) || run.Kind != "NodeObservabilityRun" || run.Namespace != v1alpha2.DefaultNamespace {
				t.Errorf("got %s, want the spec %s", asJSON(run), asJSON(spec))
			}
		})
	}
}

func TestBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"run":                                               "name them, or give -l SELECTOR, --sample N or --all-nodes",
		"run --selector=":                                   "say which nodes",
		"run a --all-nodes":                                 "drop one or the other",
		"run --sample -1":                                   "at least 1",
		"run -l a>1":                                        "compares numbers",
		"run a --duration 1.5s":                             "whole seconds from 1s to 4h",
		"run a --duration 0":                                "whole seconds from 1s to 4h",
		"run a --duration soon":                             "such as 30s",
		"run a --preset slow":                               "[cpu hang memory]",
		"run a --profile disk":                              "--profile",
		"run a --executor ssh":                              "--executor",
		"run a --direct --script metrics":                   "drop --script",
		"run a --direct --executor job":                     "drop --executor",
		"run a --direct --profile nodecpu":                  "cannot sample",
		"run a --direct --target runtime":                   "reaches only kubelets",
		"run a --direct --target crio":                      "reaches only kubelets",
		"run a --target docker":                             "is not kubelet, runtime, containerd or crio",
		"run a --timeout soon":                              "90s or 5m",
		"run a --timeout -1s":                               "90s or 5m",
		"run a --script ./absent.sh":                        "--script: stat ./absent.sh",
		"run a --script ./testdata":                         "not a regular file",
		"run a --script a:b":                                "is not a script's name",
		"run a --script mine --restart-agents":              "needs a file",
		"run a --script mine --replace-script":              "needs a file",
		"run --sample 2 --keep-sample":                      "needs --schedule and --sample",
		"run a --schedule @daily --keep-sample":             "needs --schedule and --sample",
		"run --sample 1001 --schedule @daily --keep-sample": "at most 1000",
		"list schedules --since 1h":                         "picks runs",
		"suspend":                                           "name a Schedule or Trigger",
		"resume run/a":                                      "and not a Run",
		"delete":                                            "name a Run, Schedule or Trigger",
		"delete pod/a":                                      "is not the name of",
		"delete schedule/":                                  "is not the name of a Schedule",
		"delete a --cascade maybe":                          "or orphan",
		"diff a b --since 1d":                               "add --schedule",
		"diff a b --schedule nightly":                       "pick both runs",
		"run a -o wide":                                     "write json or yaml",
		"run a --time-zone UTC":                             "needs --schedule",
		"run a --schedule=":                                 "--schedule is empty",
		"run a --schedule @hourly":                          "needs --name",
		"run a --schedule TZ=UTC --name n":                  "--schedule:",
		"run a --schedule @daily --time-zone Mars/Olympus":  "--time-zone:",
		"run --from-schedule n --sample 1":                  "drop --sample",
		"run a":                                             "there is no kubeconfig",
		"run a --detach --fail-on cause":                    "this prints none",
		"run a --ignore NoSuchKind":                         "is no kind of cause or finding",
		"diagnose --fail-on all":                            "write cause or finding",
		"diagnose --peers -1":                               "0 or more",
		"diagnose --direct --executor job":                  "drop --executor",
		"diagnose a --all-nodes":                            "drop one or the other",
		"diagnose ,":                                        "say which nodes",
		"diagnose --selector=":                              "say which nodes",
		"diagnose --duration 0":                             "whole seconds from 1s to 4h",
		"diagnose":                                          "there is no kubeconfig",
		"get":                                               "name a run",
		"get a b":                                           "one run at a time",
		"get ..":                                            "not the name of a run",
		"get https://store.test/bucket":                     "s3://BUCKET/PREFIX",
		"get s3://bucket --from-nodes":                      "reads no bucket",
		"get a --archive a.zip":                             ".tar.gz",
		"list --since 24":                                   "24h or 7d",
		"status":                                            "name one Run",
		"cancel":                                            "name one Run",
		"doctor worker-1":                                   "narrow down --nodes",
		"doctor --sample 2":                                 "narrow down --nodes",
		"doctor --nodes -l a>1":                             "compares numbers",
		"doctor --timeout 0":                                "at least 1s",
		"doctor --print-rbac --nodes":                       "none of the others",
		"gte":                                               "Did you mean",
	} {
		t.Run(args, func(t *testing.T) { nodeobs(t, strings.Fields(args)...).exits(t, 1, want) })
	}
}
