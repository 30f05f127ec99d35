package doctor

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// crd holds the fields of a CustomResourceDefinition that tell whose it is, and whether it works.
type crd struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Conversion struct{ Strategy string }
		Versions   []struct {
			Name   string
			Served bool
			Schema struct{ OpenAPIV3Schema schema }
		}
	}
	Status struct{ Conditions []metav1.Condition }
}

type schema struct {
	Type       string
	Properties map[string]schema
}

// resources returns the plural of each of the operator's kinds.
func resources() (plurals []string, _ error) {
	scheme := runtime.NewScheme()
	err := v1alpha2.AddToScheme(scheme)
	for kind := range scheme.KnownTypes(v1alpha2.GroupVersion) {
		if scheme.Recognizes(v1alpha2.GroupVersion.WithKind(kind + "List")) {
			plural, _ := meta.UnsafeGuessKindToResource(v1alpha2.GroupVersion.WithKind(kind))
			plurals = append(plurals, plural.Resource)
		}
	}
	slices.Sort(plurals)
	return plurals, err
}

func (e *exam) checkCRDs(ctx context.Context, l *Link) error {
	plurals, err := resources()
	if err != nil {
		return err
	}
	found := map[string]*crd{}
	err = e.settle(ctx, func() (settled bool, err error) {
		settled = true
		for _, plural := range plurals {
			if found[plural], err = read[crd](ctx, e, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+plural+"."+v1alpha2.Group); err != nil {
				return false, err
			}
			settled = settled && (found[plural] == nil || found[plural].settled())
		}
		return settled, nil
	})
	if apierrors.IsForbidden(err) {
		return e.checkServed(ctx, l, plurals, err)
	} else if err == nil {
		judgeCRDs(l, e.Kubectl, plurals, found)
	}
	return err
}

// checkServed is for a caller who may not read CRDs. Discovery still shows one that is missing.
func (e *exam) checkServed(ctx context.Context, l *Link, plurals []string, forbidden error) error {
	served, err := read[metav1.APIResourceList](ctx, e, "/apis/"+v1alpha2.GroupVersion.String())
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(plurals), func(plural string) bool {
		return served != nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == plural })
	})
	if len(missing) == 0 {
		return forbidden
	}
	reportMissing(l, e.Kubectl, missing, len(plurals))
	return nil
}

func (c *crd) settled() bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, "Established") || meta.IsStatusConditionFalse(c.Status.Conditions, "NamesAccepted")
}

// foreign goes by the OpenShift operator's conditions, which are nested in an object.
func (c *crd) foreign() bool {
	for _, version := range c.Spec.Versions {
		if version.Name == v1alpha2.GroupVersion.Version && version.Served {
			return version.Schema.OpenAPIV3Schema.Properties["status"].Properties["conditions"].Type == "object"
		}
	}
	return true
}

func judgeCRDs(l *Link, k Kubectl, plurals []string, found map[string]*crd) {
	var missing, foreign []string
	for _, plural := range plurals {
		switch c := found[plural]; {
		case c == nil:
			missing = append(missing, plural)
		case c.DeletionTimestamp != nil:
			l.add(Broken, "The CRD %s is being deleted.", plural).
				fix("Install it again once it has gone. It waits for these, which a finalizer may hold:", k.command("get", c.Name, "-A")).mayBeSymptom().showsIn(OLM)
		case c.foreign():
			foreign = append(foreign, plural)
		case !meta.IsStatusConditionTrue(c.Status.Conditions, "Established"):
			var why string
			if names := meta.FindStatusCondition(c.Status.Conditions, "NamesAccepted"); names != nil && names.Status == metav1.ConditionFalse {
				why = names.Message
			}
			l.add(Broken, "The CRD %s is not established%s.", plural, because(why)).
				fix("Remove what its conditions say is in the way:", k.command("describe", "crd/"+c.Name)).showsIn(OLM)
		case c.Spec.Conversion.Strategy == "Webhook":
			l.add(Broken, "The CRD %s still calls the OpenShift operator's conversion webhook.", plural).fix("This operator needs none:",
				k.command("patch", "crd/"+c.Name, "--type=merge", "-p", `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`))
		}
	}
	switch {
	case len(foreign) > 0:
		l.add(Broken, "These CRDs are still the OpenShift operator's: %s.", strings.Join(foreign, ", ")).
			fix("Uninstall that operator as docs/migrating.md says. Then, in a checkout of this one:", applyCRDs(k)).showsIn(OLM)
	case len(missing) > 0:
		reportMissing(l, k, missing, len(plurals))
	case len(l.Findings) == 0:
		l.add(OK, "All %d are established.", len(plurals))
	}
}

func reportMissing(l *Link, k Kubectl, missing []string, of int) {
	if len(missing) == of {
		l.add(Broken, "The operator is not installed: none of its CRDs is here.").
			fix("Install it as docs/install.md says, or choose another context.").showsIn(OLM)
		return
	}
	l.add(Broken, "Missing: %s.", strings.Join(missing, ", ")).
		fix("Upgrade the operator if it is older than this plugin. Else, in a checkout of its version:", applyCRDs(k)).showsIn(OLM)
}

func applyCRDs(k Kubectl) string {
	return k.command("apply", "--server-side", "--force-conflicts", "-k", "config/crd")
}
