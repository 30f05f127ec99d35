package trigger

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/trigger/internal/webhook"
	"github.com/nodeobs/node-observability-operator/internal/excerpt"
)

// alertSource only says when no alert can come. Those that do come are fired for by receive.
type alertSource struct{ served bool }

func (alertSource) kind() v1alpha2.SourceKind { return v1alpha2.SourceAlert }

func (alertSource) forget(client.ObjectKey) {}

func (s alertSource) look(context.Context, *observation) (found sighting) {
	if !s.served {
		found.problems = []v1alpha2.Problem{v1alpha2.ReasonAlertsDisabled.Problemf(
			"The manager's endpoint for alerts is off. Have an administrator set the chart's alerts.enabled, or the manager's ALERTS_BIND_ADDRESS.")}
	}
	return found
}

// receive fires a Trigger for the alerts that were sent to it. It runs in whichever manager got them, leader
// or not, and returns once the Runs exist. So no alert is held in memory, to be lost when the leader changes:
// until Alertmanager has its answer, it tries again.
func (r *Reconciler) receive(ctx context.Context, key client.ObjectKey, alerts []webhook.Alert) error {
	if len(r.Watched) > 0 && !slices.Contains(r.Watched, key.Namespace) {
		return fmt.Errorf("%w: the manager does not watch the namespace %s", webhook.ErrNotFound, key.Namespace)
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		seen, err := r.observe(ctx, r.Live, key)
		switch {
		case apierrors.IsNotFound(err):
			r.memories.forget(key)
			return fmt.Errorf("%w: there is no Trigger %s", webhook.ErrNotFound, key)
		case err != nil:
			return err
		case !slices.ContainsFunc(seen.trigger.Spec.When, func(w v1alpha2.TriggerSource) bool { return w.Alert != nil }):
			return fmt.Errorf("%w: the Trigger %s has no alert in its spec.when", webhook.ErrNotFound, key)
		case seen.obstacle != nil:
			return fmt.Errorf("%w: %s", webhook.ErrCannotFire, seen.obstacle.Message)
		}
		return r.fireForAlerts(ctx, seen, alerts)
	})
}

func (r *Reconciler) fireForAlerts(ctx context.Context, seen *observation, alerts []webhook.Alert) error {
	symptoms, strays := symptomsOf(seen, alerts)
	if len(strays) > 0 { // The recorder would fold several Events into one, and keep only the first note.
		r.Recorder.Eventf(seen.trigger, nil, corev1.EventTypeWarning, "UnknownNode", eventAction, "%s", excerpt.Of(strings.Join(strays, " "), maxNote))
	}
	known := r.memories.lock(seen.trigger)
	defer known.Unlock()
	if err := r.tryAdmission(ctx, seen, known); err != nil {
		return err
	}
	next, err := r.fire(ctx, seen, known, symptoms)
	if err != nil {
		return err
	}
	if err := r.record(ctx, seen, known, next.status); err != nil {
		return err
	}
	if seen.refusal != nil {
		r.wake(client.ObjectKeyFromObject(seen.trigger))
		return fmt.Errorf("%w: %s", webhook.ErrCannotFire, seen.refusal.Message)
	}
	return nil
}

// symptomsOf returns the alerts that the Trigger names, and a sentence for each name of which one had no known node.
// A payload's text is only compared. None of it is in either result.
func symptomsOf(seen *observation, alerts []webhook.Alert) (symptoms []symptom, strays []string) {
	directory := directoryOf(seen.all)
	for _, alert := range alerts {
		var stray string
		for _, entry := range seen.trigger.Spec.When {
			if entry.Alert == nil {
				continue
			}
			i := slices.Index(entry.Alert.Names, alert.Labels["alertname"])
			if i < 0 {
				continue
			}
			name, node := entry.Alert.Names[i], directory[hostOf(alert.Labels[entry.Alert.NodeLabel])]
			if node == "" {
				stray = fmt.Sprintf("An alert %s had no node's name or address in its label %s. Correct nodeLabel, or the alert's rule.", name, entry.Alert.NodeLabel)
				continue
			}
			// A repeat has the same start, and so is not counted as suppressed again.
			began := earliest(alert.StartsAt, seen.now)
			symptoms, stray = append(symptoms, symptom{node, v1alpha2.SourceAlert, "The alert " + name + " is firing", began, seen.now}), ""
			break
		}
		if stray != "" && !slices.Contains(strays, stray) {
			strays = append(strays, stray)
		}
	}
	return symptoms, strays
}

// directoryOf maps each node's name and addresses to its name. An address that two nodes have maps to none.
func directoryOf(all []corev1.Node) map[string]string {
	directory := make(map[string]string, 2*len(all))
	for i := range all {
		for _, address := range all[i].Status.Addresses {
			host, name := hostOf(address.Address), all[i].Name
			if other, taken := directory[host]; host == "" || taken && other != name {
				name = ""
			}
			directory[host] = name
		}
	}
	for i := range all { // A node reports its own addresses, and must not take another's name that way.
		directory[all[i].Name] = all[i].Name
	}
	return directory
}

// hostOf drops a port, and spells a host name or an address in one way.
func hostOf(instance string) string {
	if host, _, err := net.SplitHostPort(instance); err == nil {
		instance = host
	}
	if address, err := netip.ParseAddr(strings.Trim(instance, "[]")); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(instance), ".")
}
