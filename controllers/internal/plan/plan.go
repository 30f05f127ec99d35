// Package plan works out what a Run is to do: its settings, and its nodes.
package plan

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// AwaitsConfigUntil returns how long a Run waits for a NodeObservability that it
// names, or the zero time if it does not wait.
func AwaitsConfigUntil(run *v1alpha2.NodeObservabilityRun, config settings.Settings) time.Time {
	ref := run.Spec.NodeObservabilityRef
	if ref == nil || ref.Name != v1alpha2.ConfigName || config.Found || run.Spec.Cancel {
		return time.Time{}
	}
	return run.CreationTimestamp.Add(run.Spec.StartTimeout.Duration)
}

// Resolve joins a Run's spec with the settings, or says why it may not start.
func Resolve(run *v1alpha2.NodeObservabilityRun, config settings.Settings, namespace, image string) (*v1alpha2.Plan, *v1alpha2.Problem) {
	spec, ref := &run.Spec, run.Spec.NodeObservabilityRef
	switch {
	case spec.Cancel:
		return nil, new(v1alpha2.ReasonCancelled.Problemf("The Run was cancelled before it started. Create a new Run to collect."))
	case ref != nil && ref.Name != v1alpha2.ConfigName:
		return nil, new(v1alpha2.ReasonConfigNotFound.Problemf(
			"spec.nodeObservabilityRef names %q, but the one NodeObservability is called %s. Name that, or leave the field out.",
			ref.Name, v1alpha2.ConfigName))
	case ref != nil && !config.Found:
		return nil, new(v1alpha2.ReasonConfigNotFound.Problemf(
			"The NodeObservability %s did not appear within %s. Create it, or leave out spec.nodeObservabilityRef to use the defaults.",
			ref.Name, spec.StartTimeout.Duration))
	case run.Namespace != namespace && !slices.Contains(config.AllowedNamespaces, run.Namespace):
		return nil, new(v1alpha2.ReasonNamespaceNotAllowed.Problemf(
			"Runs are not allowed in the namespace %s. Create the Run in %s, or have an administrator run: %s",
			run.Namespace, namespace, allowCommand(run.Namespace, config)))
	case spec.Duration.Duration > config.Limits.MaxDuration.Duration:
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf(
			"spec.duration %s is over the NodeObservability's limits.maxDuration of %s. Ask for less, or have an administrator raise it.",
			spec.Duration.Duration, config.Limits.MaxDuration.Duration))
	case config.Sampling.Disabled && slices.Contains(spec.Profiles, v1alpha2.ProfileNodeCPU):
		return nil, new(v1alpha2.ReasonInvalidSpec.Problemf(
			"spec.profiles has NodeCPU, but sampling is off. Leave it out, or have an administrator unset the NodeObservability's sampling.disabled."))
	}

	plan := &v1alpha2.Plan{
		Folder:       protocol.RunOf(new(run.Reference())).Folder(),
		Collection:   spec.Collection(config.Type),
		Executor:     spec.Executor,
		Parallelism:  spec.Parallelism,
		StartTimeout: spec.StartTimeout,
		QueueTimeout: spec.QueueTimeout,
		PreserveJobs: spec.PreserveJobs,
		Image:        image,
		Storage:      config.Storage,
		Runtime:      config.Runtime,
		Sampling:     config.Sampling,
		Pod:          config.Pod,
	}
	for _, name := range plan.Collection.Scripts {
		if i := slices.IndexFunc(config.Scripts, func(s v1alpha2.Script) bool { return s.Name == name }); i >= 0 {
			plan.Scripts = append(plan.Scripts, config.Scripts[i])
		} else if !name.BuiltIn() {
			return nil, new(v1alpha2.ReasonScriptNotFound.Problemf(
				"There is no script called %s. Ask for %s or %s, or have an administrator add it to the NodeObservability's spec.scripts.",
				name, v1alpha2.ScriptMetrics, v1alpha2.ScriptNetworkMetrics))
		}
	}
	if problem := fitExecutor(plan, config); problem != nil {
		return nil, problem
	}
	plan.Collection.NodeCPUImplied = impliesNodeCPU(plan, run.Reference())
	plan.Storage.HostPath.Path = path.Clean(plan.Storage.HostPath.Path)
	return plan, nil
}

// impliesNodeCPU reports whether a Run is a diagnosis that looks at CPU, and may sample the whole node's without naming it.
func impliesNodeCPU(plan *v1alpha2.Plan, run v1alpha2.RunReference) bool {
	c := &plan.Collection
	wanted := run.Schedule == "" && c.NamesCensus() && slices.Contains(c.Profiles, v1alpha2.ProfileCPU) && !c.NamesNodeCPU()
	return wanted && !plan.Sampling.Disabled && plan.Executor != v1alpha2.ExecutorRelay
}

// fitExecutor checks that the executor that was asked for can do what was asked for.
func fitExecutor(plan *v1alpha2.Plan, config settings.Settings) *v1alpha2.Problem {
	c := &plan.Collection
	switch {
	case plan.Executor == v1alpha2.ExecutorAgent && !config.Agent.Enabled:
		return new(v1alpha2.ReasonAgentUnavailable.Problemf(
			"spec.executor is Agent, but the agent is off. Use Auto, or have an administrator set the NodeObservability's agent.enabled."))
	case plan.Executor != v1alpha2.ExecutorRelay:
	case len(c.Scripts) > 0 || !c.RuntimeOptional && slices.Contains(c.Targets, v1alpha2.TargetRuntime):
		return new(v1alpha2.ReasonInvalidSpec.Problemf(
			"A relay reaches only the kubelet. Leave out spec.scripts and the target Runtime, or use another spec.executor."))
	case c.NamesNodeCPU():
		return new(v1alpha2.ReasonInvalidSpec.Problemf(
			"A relay cannot sample a node's CPUs. Leave out the profile NodeCPU, or use another spec.executor."))
	default:
		c.Targets = []v1alpha2.Target{v1alpha2.TargetKubelet}
	}
	return nil
}

// allowCommand returns the shell command that allows a namespace and keeps the other settings.
func allowCommand(namespace string, config settings.Settings) string {
	const patch = "kubectl patch nodeobservability " + v1alpha2.ConfigName
	spec := fmt.Sprintf(`"spec":{"allowedNamespaces":[%q]}`, namespace)
	switch {
	case !config.Found:
		return fmt.Sprintf(`echo '{"apiVersion":%q,"kind":"NodeObservability","metadata":{"name":%q},%s}' | kubectl create -f -`,
			v1alpha2.GroupVersion, v1alpha2.ConfigName, spec)
	case len(config.AllowedNamespaces) == 0:
		return fmt.Sprintf(`%s --type=merge -p '{%s}'`, patch, spec)
	default:
		return fmt.Sprintf(`%s --type=json -p '[{"op":"add","path":"/spec/allowedNamespaces/-","value":%q}]'`, patch, namespace)
	}
}
