package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// objectKind is one of the kinds whose objects a user names on the command line.
type objectKind struct {
	// title is the kind as messages have it, and shortName as kubectl does.
	title, shortName string
	gvk              schema.GroupVersionKind
	newObject        func() client.Object
}

var (
	runObjects      = &objectKind{"Run", "nobr", runKind, func() client.Object { return &v1alpha2.NodeObservabilityRun{} }}
	scheduleObjects = &objectKind{"Schedule", "nobs", scheduleKind, func() client.Object { return &v1alpha2.NodeObservabilitySchedule{} }}
	triggerObjects  = &objectKind{"Trigger", "nobtr", triggerKind, func() client.Object { return &v1alpha2.NodeObservabilityTrigger{} }}

	// runMakers are the kinds that create Runs.
	runMakers = []*objectKind{scheduleObjects, triggerObjects}
	allKinds  = []*objectKind{runObjects, scheduleObjects, triggerObjects}
)

// word is the kind as it is typed. For a kind that makes Runs, it is also the flag that picks them.
func (k *objectKind) word() string { return strings.ToLower(k.title) }

// kindCalled takes our word for a kind, or any of kubectl's. It returns nil for anything else.
func kindCalled(typed string) *objectKind {
	typed = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(typed)), "."+v1alpha2.Group)
	for _, k := range allKinds {
		if singular := strings.TrimSuffix(typed, "s"); typed == k.shortName || singular == k.word() || singular == strings.ToLower(k.gvk.Kind) {
			return k
		}
	}
	return nil
}

// titlesOf is like "Run, Schedule or Trigger".
func titlesOf(kinds []*objectKind) string {
	titles := make([]string, len(kinds))
	for i, k := range kinds {
		titles[i] = k.title
	}
	last := len(titles) - 1
	if last == 0 {
		return titles[0]
	}
	return strings.Join(titles[:last], ", ") + " or " + titles[last]
}

// reference is a name from the command line, and the kinds that it may be of.
type reference struct {
	name  string
	kinds []*objectKind
}

// parseReferences takes NAME..., KIND/NAME... or KIND NAME..., as kubectl does the last two.
func parseReferences(p *plugin, args []string, allowed []*objectKind) (references []reference, _ error) {
	var common *objectKind
	if len(args) > 1 {
		if common = kindCalled(args[0]); common != nil {
			args = args[1:]
		}
	}
	if len(args) == 0 {
		return nil, fmt.Errorf("name a %s; %s", titlesOf(allowed), whatLists(p, allowed))
	}
	for _, arg := range args {
		ref, kind := reference{name: strings.TrimSpace(arg), kinds: allowed}, common
		if prefix, name, found := strings.Cut(ref.name, "/"); found && kind == nil && kindCalled(prefix) != nil {
			ref.name, kind = name, kindCalled(prefix)
		}
		if kind != nil {
			ref.kinds = []*objectKind{kind}
		}
		switch {
		case kind != nil && !slices.Contains(allowed, kind):
			return nil, fmt.Errorf("this takes a %s, and not a %s", titlesOf(allowed), kind.title)
		case len(validation.IsDNS1123Subdomain(ref.name)) > 0:
			return nil, fmt.Errorf("%q is not the name of a %s", arg, titlesOf(ref.kinds))
		}
		references = append(references, ref)
	}
	return references, nil
}

// whatLists is like "kubectl nodeobs list schedules shows them".
func whatLists(p *plugin, kinds []*objectKind) string {
	if len(kinds) == 1 {
		return p.hints.list(kinds[0].word()+"s") + " shows them"
	}
	var plurals []string
	for _, k := range kinds[1:] {
		plurals = append(plurals, "list "+k.word()+"s")
	}
	return fmt.Sprintf("%s shows them, with %s", p.hints.list(kinds[0].word()+"s"), strings.Join(plurals, " and "))
}

// object is a Run, a Schedule or a Trigger that was read from the cluster.
type object struct {
	client.Object
	kind *objectKind
}

// String is like "Schedule nightly".
func (o object) String() string { return o.kind.title + " " + o.GetName() }

// command spells a command of the plugin that works on the object.
func (o object) command(h hints, verb string) string {
	return h.forRun(verb, o.GetNamespace(), o.kind.word()+"/"+o.GetName())
}

// runsCommand spells a command of the plugin that works on the runs of a Schedule or Trigger.
func (o object) runsCommand(h hints, verb string, flags ...string) string {
	return h.inNamespace(o.GetNamespace(), []string{verb, "--" + o.kind.word(), o.GetName()}, flags...)
}

// errNoObject is wrapped by the error for a name that nothing has.
var errNoObject = errors.New("there is no")

// find returns the one object that has the name. It does not guess between two kinds.
func (r reference) find(ctx context.Context, p *plugin) (object, error) {
	cluster, err := p.connect(ctx)
	if err != nil {
		return object{}, err
	}
	var found []object
	var forbidden error
	for _, kind := range r.kinds {
		candidate := object{kind.newObject(), kind}
		switch err := cluster.Get(ctx, client.ObjectKey{Namespace: p.namespace(), Name: r.name}, candidate.Object); {
		case err == nil:
			found = append(found, candidate)
		case apierrors.IsForbidden(err):
			forbidden = cmp.Or(forbidden, err)
		case !apierrors.IsNotFound(err):
			return object{}, err
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		a, b := found[0].kind, found[1].kind
		return object{}, fmt.Errorf("both a %s and a %s are named %s: write %s/%[3]s or %[5]s/%[3]s", a.title, b.title, r.name, a.word(), b.word())
	case forbidden != nil:
		return object{}, forbidden
	}
	return object{}, fmt.Errorf("%w %s named %s in the namespace %s; %s", errNoObject, titlesOf(r.kinds), r.name, p.namespace(), whatLists(p, r.kinds))
}

// makerNamed returns the Schedule or Trigger that a user may have meant by a name that no Run has.
func makerNamed(ctx context.Context, p *plugin, name string) (_ object, found bool) {
	for _, kind := range runMakers {
		if maker, err := (reference{name, []*objectKind{kind}}).find(ctx, p); err == nil {
			return maker, true
		}
	}
	return object{}, false
}

// forEachObject goes on past the objects that it cannot find or change, as kubectl does.
func forEachObject(ctx context.Context, p *plugin, args []string, allowed []*objectKind, ignoreMissing bool, change func(object) error) (failed error) {
	references, err := parseReferences(p, args, allowed)
	if err != nil {
		return err
	}
	for _, ref := range references {
		found, err := ref.find(ctx, p)
		if err == nil {
			err = change(found)
		}
		if !ignoreMissing || !errors.Is(err, errNoObject) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}

// objectsOf completes what parseReferences takes. A Schedule or Trigger is offered as KIND/NAME where that fits what was typed.
func (p *plugin) objectsOf(kinds []*objectKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offered []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 && slices.Contains(kinds, kindCalled(args[0])) {
			return p.namesOf(kindCalled(args[0]).gvk)(cmd, args[1:], typed)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		prefix, _, hasKind := strings.Cut(typed, "/")
		for _, kind := range kinds {
			if hasKind && kindCalled(prefix) != kind {
				continue
			}
			for _, name := range p.names(ctx, kind.gvk) {
				if hasKind {
					name = prefix + "/" + name
				} else if qualified := kind.word() + "/" + name; kind != runObjects && strings.HasPrefix(qualified, typed) {
					name = qualified
				}
				if strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
					offered = append(offered, name)
				}
			}
		}
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}
