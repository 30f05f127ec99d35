package trigger

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// symptomLifetime is for how long after it was last seen a symptom can get a Run. It outlasts a change of leader.
const symptomLifetime = time.Minute

// source watches for one kind of sign. To add one, write a file and add it to the list in start.
//
// A source says what is so, each time that it is asked, and knows nothing of limits or Runs. When it
// learns something between two looks, it calls Reconciler.wake. It may be asked about several Triggers at once.
type source interface {
	kind() v1alpha2.SourceKind
	// look is called for a Trigger that is armed and has this kind in its spec.when. It must not wait long.
	look(ctx context.Context, seen *observation) sighting
	// forget is called for any other Trigger, and for one that has gone.
	forget(trigger client.ObjectKey)
}

// sighting is what sources see for one Trigger.
type sighting struct {
	symptoms []symptom
	// recheck is when time alone will change what is seen, or zero.
	recheck time.Time
	// problems are why a source cannot work. They make the Trigger not Ready, and its other sources go on.
	problems []v1alpha2.Problem
	// notes are sentences for the Ready condition, about what may be a mistake.
	notes []string
}

// symptom is a node that meets an entry of spec.when. One of a node that the Trigger does not cover is ignored.
type symptom struct {
	node   string
	source v1alpha2.SourceKind
	// reason says what was seen. It is shown to all who can read a Run, so it holds no tenant's text.
	reason string
	// began is since when the node has met the entry. It stays the same while the trouble lasts, which
	// is how one long fault is told from many short ones. last is when it was last known to: now, if it still does.
	began, last time.Time
}

// look asks the sources that a Trigger needs, and has the others let go of it.
func (r *Reconciler) look(ctx context.Context, seen *observation) (all sighting) {
	for _, s := range r.sources {
		needed := slices.ContainsFunc(seen.trigger.Spec.When, func(w v1alpha2.TriggerSource) bool { return w.Kind() == s.kind() })
		if !needed || !seen.armed() {
			s.forget(client.ObjectKeyFromObject(seen.trigger))
			continue
		}
		found := s.look(ctx, seen)
		all.symptoms = append(all.symptoms, found.symptoms...)
		all.problems = append(all.problems, found.problems...)
		all.notes = append(all.notes, found.notes...)
		all.recheck = earliest(all.recheck, found.recheck)
	}
	return all
}
