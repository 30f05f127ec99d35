// Package triage chooses the nodes of a diagnosis: those that look unwell to the API
// server, and healthy peers to compare a single node with.
package triage

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/clusterfacts"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// MaxNodes is the most nodes that are chosen for a user who names none.
const MaxNodes = 10

// Request is what the user asked for.
type Request struct {
	// Nodes is nil to take those that look unwell.
	Nodes *v1alpha2.NodeSelection
	// Peers is how many healthy nodes a single node gets.
	Peers int
	// Direct says that the operator is not used, so its settings do not apply.
	Direct bool
}

// Choice is the nodes to collect from.
type Choice struct {
	// Nodes includes the peers.
	Nodes v1alpha2.NodeSelection
	// Peers are there only for comparison.
	Peers []string
	// NotReady are the cluster's nodes that are not Ready, as far as the user may know.
	NotReady []string
	// Notes tell the user what was chosen, and why.
	Notes []string
}

// Choose reads the cluster's nodes. It fails only if the request names none and none can be found.
func Choose(ctx context.Context, cluster client.Reader, request Request, now time.Time) (Choice, error) {
	var list corev1.NodeList
	if err := cluster.List(ctx, &list); err != nil {
		return withoutList(request, err)
	}
	f := fleet{all: list.Items, now: now}
	var settings v1alpha2.NodeObservability
	if !request.Direct {
		// Without the settings, a node beyond their reach may be chosen. The manager then refuses it.
		_ = cluster.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &settings)
	}
	f.allowed = allowedBy(&settings.Spec, f.all)
	if request.Nodes == nil {
		f.events = clusterfacts.ListEvents(ctx, cluster, now)
	}
	return f.choose(request)
}

func withoutList(request Request, err error) (Choice, error) {
	if request.Nodes == nil {
		return Choice{}, fmt.Errorf("name a node, as those that look unwell cannot be found: %w", err)
	}
	choice := Choice{Nodes: *request.Nodes}
	if request.Peers > 0 && len(request.Nodes.Names) == 1 {
		why := "the nodes cannot be listed: " + err.Error()
		if apierrors.IsForbidden(err) {
			why = "you may not list nodes"
		}
		choice.Notes = []string{fmt.Sprintf("No peers are added, as %s. To compare it with healthy nodes, name those too.", why)}
	}
	return choice, nil
}

// fleet is what is known of a cluster's nodes.
type fleet struct {
	all []corev1.Node
	// allowed are those that a Run can reach.
	allowed []*corev1.Node
	events  clusterfacts.Events
	now     time.Time
}

func allowedBy(settings *v1alpha2.NodeObservabilitySpec, all []corev1.Node) (allowed []*corev1.Node) {
	selector, older := labels.SelectorFromSet(settings.NodeSelector), labels.SelectorFromSet(settings.Labels)
	for i := range all {
		if node := &all[i]; nodepod.Unsupported(node) == "" && selector.Matches(labels.Set(node.Labels)) && older.Matches(labels.Set(node.Labels)) {
			allowed = append(allowed, node)
		}
	}
	return allowed
}

func (f *fleet) choose(request Request) (choice Choice, _ error) {
	switch {
	case request.Nodes != nil:
		choice.Nodes = *request.Nodes
	case len(f.allowed) == 0:
		return choice, fmt.Errorf("none of the cluster's %d nodes is a Linux node within the NodeObservability's nodeSelector", len(f.all))
	default:
		choice.Nodes.Names, choice.Notes = f.unwellOrSample()
	}
	for i := range f.all {
		if !ready(&f.all[i]) {
			choice.NotReady = append(choice.NotReady, f.all[i].Name)
		}
	}
	subject := f.onlyNode(choice.Nodes)
	if subject == nil || request.Peers == 0 || len(f.all) == 1 {
		return choice, nil
	}
	if choice.Peers = PeersOf(subject, f.allowed, request.Peers); len(choice.Peers) == 0 {
		choice.Notes = append(choice.Notes, fmt.Sprintf("No peers are added, as no healthy node within reach has the roles and the runtime of %s.", subject.Name))
		return choice, nil
	}
	choice.Nodes = v1alpha2.NodeSelection{Names: append([]string{subject.Name}, choice.Peers...)}
	choice.Notes = append(choice.Notes, fmt.Sprintf("Comparing %s with %s.", subject.Name, words.SomeOf(choice.Peers)))
	return choice, nil
}

// onlyNode returns the node of a selection that picks exactly one, or else nil.
func (f *fleet) onlyNode(selection v1alpha2.NodeSelection) *corev1.Node {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(selection.Selector, &metav1.LabelSelector{}))
	if err != nil || len(selection.Names) > 1 {
		return nil
	}
	picked := slices.DeleteFunc(slices.Clone(f.allowed), func(node *corev1.Node) bool {
		return len(selection.Names) > 0 && node.Name != selection.Names[0] || !selector.Matches(labels.Set(node.Labels))
	})
	if len(picked) == 0 || len(picked) > 1 && selection.Sample != 1 {
		return nil
	}
	return picked[rand.N(len(picked))]
}

// unwellOrSample takes the nodes that look worst. If none looks unwell, it takes a small fleet whole and samples a large one.
func (f *fleet) unwellOrSample() (names, notes []string) {
	type patient struct {
		name  string
		signs []sign
	}
	var unwell []patient
	for _, node := range f.allowed {
		if signs := signsOf(clusterfacts.Of(node, f.events), f.now); len(signs) > 0 {
			unwell = append(unwell, patient{node.Name, signs})
		}
	}
	slices.SortFunc(unwell, func(a, b patient) int {
		return cmp.Or(cmp.Compare(a.signs[0].rank, b.signs[0].rank), cmp.Compare(len(b.signs), len(a.signs)), cmp.Compare(a.name, b.name))
	})
	for _, p := range unwell[:min(len(unwell), MaxNodes)] {
		var why []string
		for _, s := range p.signs {
			why = append(why, s.says)
		}
		names, notes = append(names, p.name), append(notes, fmt.Sprintf("%s looks unwell: %s.", p.name, strings.Join(why, "; ")))
	}
	if missing := clusterfacts.Of(f.allowed[0], f.events).EventsMissing; missing != "" {
		notes = append(notes, "Not all Events could be read, so an unwell node may be missed: "+missing)
	}
	switch {
	case len(unwell) > MaxNodes:
		return names, append(notes, fmt.Sprintf("%d more look unwell, and are left out. Name them, or give -l SELECTOR.", len(unwell)-MaxNodes))
	case len(unwell) > 0:
		return names, notes
	}

	for _, i := range rand.Perm(len(f.allowed))[:min(len(f.allowed), MaxNodes)] {
		names = append(names, f.allowed[i].Name)
	}
	slices.Sort(names)
	if len(f.allowed) > MaxNodes {
		return names, append(notes, fmt.Sprintf("No node looks unwell, so %d of the %d are taken at random. --all-nodes takes them all.", MaxNodes, len(f.allowed)))
	}
	return names, append(notes, "No node looks unwell, so all are taken.")
}
