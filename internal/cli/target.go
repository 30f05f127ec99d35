package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// runtimeNames are the other words of --target for the target Runtime.
var runtimeNames = map[string]artifact.Daemon{"containerd": artifact.Containerd, "crio": artifact.CRIO, "cri-o": artifact.CRIO}

var completeTargets = oneOf("kubelet", "runtime", "containerd", "crio")

// parseTargets reads the values of --target. It also returns the runtimes that were named.
func parseTargets(values []string) (targets []v1alpha2.Target, runtimes []artifact.Daemon, _ error) {
	for _, typed := range values {
		if runtime, named := runtimeNames[strings.ToLower(strings.TrimSpace(typed))]; named {
			targets, runtimes = append(targets, v1alpha2.TargetRuntime), append(runtimes, runtime)
			continue
		}
		target, err := v1alpha2.ParseTargets([]string{typed})
		if err != nil {
			return nil, nil, fmt.Errorf("%q is not kubelet, runtime, containerd or crio", typed)
		}
		targets = append(targets, target...)
	}
	return targets, runtimes, nil
}

// daemonsOfTarget returns those that one value of --target can mean.
func daemonsOfTarget(typed string) ([]artifact.Daemon, error) {
	switch targets, runtimes, err := parseTargets([]string{typed}); {
	case err != nil:
		return nil, err
	case len(runtimes) > 0:
		return runtimes, nil
	case targets[0] == v1alpha2.TargetRuntime:
		return []artifact.Daemon{artifact.Containerd, artifact.CRIO}, nil
	}
	return []artifact.Daemon{artifact.Kubelet}, nil
}

// warnOfOtherRuntimes names the nodes whose runtime is not one that --target named. A Run cannot ask
// for one by name, so it takes whichever a node has.
func warnOfOtherRuntimes(p *plugin, result *runResult, named []artifact.Daemon) {
	if len(named) == 0 {
		return
	}
	nodesWith := map[artifact.Daemon][]string{}
	for _, node := range result.Nodes {
		for _, file := range node.Files {
			if _, key := artifact.Identify(file.Path); key.Daemon != "" && key.Daemon != artifact.Kubelet && !slices.Contains(named, key.Daemon) {
				nodesWith[key.Daemon] = append(nodesWith[key.Daemon], node.Name)
				break
			}
		}
	}
	for _, runtime := range slices.Sorted(maps.Keys(nodesWith)) {
		p.notef("Warning: the runtime of %s is %s, so that was profiled in place of %s.", words.SomeOf(nodesWith[runtime]), runtime, named[0])
	}
}
