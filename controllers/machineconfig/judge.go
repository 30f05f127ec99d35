package machineconfig

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/conditions"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// sample is the MachineConfig that turns profiling on, as a path in the operator's source.
const sample = "config/samples/openshift/machineconfig-crio-profiling.yaml"

// machine is what a node's machine configuration says.
type machine struct {
	node string
	// pool is nil if the node has no one pool with a rendered config.
	pool *pool
	// on is the state of CRI-O's profiling, and willBeOn that after the pool's rollout.
	on, willBeOn bool
}

// finding is the condition DebugEnabled.
type finding struct {
	status  metav1.ConditionStatus
	reason  v1alpha2.Reason
	message string
}

var notOpenShift = finding{metav1.ConditionUnknown, v1alpha2.ReasonNotOpenShift,
	"This cluster has no MachineConfigPools: it is not OpenShift, or its control plane is hosted. Runs do not need this object. " +
		"To learn whether profiling is on, run kubectl nodeobs doctor --nodes."}

func invalidSelector(err error) finding {
	return finding{metav1.ConditionUnknown, v1alpha2.ReasonInvalid, fmt.Sprintf("Correct spec.nodeSelector: %s.", protocol.Detail(err.Error()))}
}

func unreadable(err error) finding {
	return finding{metav1.ConditionUnknown, v1alpha2.ReasonPoolUnknown,
		fmt.Sprintf("The manager failed in %s. It keeps trying; see oc get machineconfigpools.", protocol.Detail(err.Error()))}
}

// judge sums up the selected nodes. What needs a person comes first.
func judge(machines []machine, selector labels.Selector) finding {
	var off, strays, changing []machine
	for _, m := range machines {
		switch {
		case m.pool == nil:
			strays = append(strays, m)
		case m.on != m.willBeOn:
			changing = append(changing, m)
		case !m.on:
			off = append(off, m)
		}
	}
	share := func(some []machine) string { return fmt.Sprintf("%d of %d nodes", len(some), len(machines)) }

	switch {
	case len(machines) == 0:
		return finding{metav1.ConditionUnknown, v1alpha2.ReasonNoMatchingNodes, fmt.Sprintf(
			"No Linux node matches %q. Compare spec.nodeSelector with kubectl get nodes --show-labels.", protocol.Detail(selector.String()))}
	case len(off) > 0:
		return finding{metav1.ConditionFalse, v1alpha2.ReasonDisabled, fmt.Sprintf(
			"CRI-O's profiling is off on %s, in %s. The operator changes no node. To turn it on, apply %s from the operator's source, "+
				"with the pool's role. That reboots the pool's nodes, so collect Stacks first.", share(off), poolsOf(off), sample)}
	case len(strays) > 0:
		first := slices.MinFunc(strays, func(a, b machine) int { return strings.Compare(a.node, b.node) })
		return finding{metav1.ConditionUnknown, v1alpha2.ReasonPoolUnknown, fmt.Sprintf(
			"No single MachineConfigPool has a rendered config for %s, such as %s. Compare its labels with oc get machineconfigpools -o yaml.",
			share(strays), first.node)}
	case len(changing) > 0:
		direction := "on"
		if slices.ContainsFunc(changing, func(m machine) bool { return m.on }) {
			direction = "off"
		}
		return finding{metav1.ConditionFalse, v1alpha2.ReasonProgressing, fmt.Sprintf(
			"A rollout that turns CRI-O's profiling %s has yet to reach %s, in %s. If this lasts, see oc get machineconfigpools.",
			direction, share(changing), poolsOf(changing))}
	default:
		return finding{metav1.ConditionTrue, v1alpha2.ReasonEnabled, fmt.Sprintf("CRI-O's profiling is on for %s, in %s.", share(machines), poolsOf(machines))}
	}
}

// poolsOf gives "the pool worker", or "the pools infra (paused), worker".
func poolsOf(machines []machine) string {
	names := sets.New[string]()
	for _, m := range machines {
		if m.pool.Spec.Paused {
			names.Insert(m.pool.Name + " (paused)")
		} else {
			names.Insert(m.pool.Name)
		}
	}
	if len(names) == 1 {
		return "the pool " + sets.List(names)[0]
	}
	return "the pools " + strings.Join(sets.List(names), ", ")
}

func statusOf(report *v1alpha2.NodeObservabilityMachineConfig, found finding, now time.Time) *v1alpha2.MachineConfigStatus {
	status, on := report.Status.DeepCopy(), found.status == metav1.ConditionTrue
	write := conditions.For(&status.Conditions, report.Generation, now)
	if found.status == metav1.ConditionUnknown {
		write.SetUnknown(v1alpha2.ConditionDebugEnabled, found.reason, found.message)
		write.Set(v1alpha2.ConditionReady, false, found.reason, found.message)
		return status
	}
	write.Set(v1alpha2.ConditionDebugEnabled, on, found.reason, found.message)
	switch {
	case !report.Spec.Debug.EnableCrioProfiling:
		write.Set(v1alpha2.ConditionReady, false, v1alpha2.ReasonDisabled,
			"spec.debug.enableCrioProfiling is not set. That turns nothing off: DebugEnabled tells how the nodes are.")
	case on:
		write.Set(v1alpha2.ConditionReady, true, v1alpha2.ReasonReady, found.message)
	default:
		write.Set(v1alpha2.ConditionReady, false, found.reason, found.message)
	}
	return status
}
