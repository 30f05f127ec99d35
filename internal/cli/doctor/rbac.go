package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	parallelReviews = 8
	// maxShownResources keeps a lost binding to a few lines.
	maxShownResources = 4
)

// checkRBAC asks the API server about each right, as the names of roles differ between
// ways of installing.
func (e *exam) checkRBAC(ctx context.Context, l *Link) error {
	all, err := grants(e.cluster.Namespace)
	if err != nil {
		return err
	}
	managerAccount := managerName
	if deployment, _ := e.deployment(ctx, managerName); deployment != nil { // The manager's link tells of an error.
		managerAccount = cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default")
	}

	var problems, commands []string
	var checked int
	var lacking bool
	shows := []Name{OLM}
	for _, who := range []struct{ title, shipped, account string }{
		{"manager", managerName, managerAccount},
		{"runner", v1alpha2.RunnerServiceAccount, v1alpha2.RunnerServiceAccount},
	} {
		// Off OpenShift, nobody needs an SCC. The operator's own group is needed, served or not.
		needed := slices.DeleteFunc(rightsOf(who.shipped, all), func(r right) bool { return !e.groups.Has(r.Group) && r.Group != v1alpha2.Group })
		missing, err := e.missingRights(ctx, who.account, needed)
		if err != nil {
			return err
		}
		before := len(problems)
		if account, err := get[corev1.ServiceAccount](ctx, e, who.account); err != nil {
			l.couldNotCheck(err)
		} else if account == nil {
			problems = append(problems, fmt.Sprintf("The %s's ServiceAccount %s does not exist.", who.title, who.account))
			commands = append(commands, e.Kubectl.in(e.cluster.Namespace, "create", "serviceaccount", who.account))
		}
		if checked += len(needed); len(missing) > 0 {
			lacking = true
			problems = append(problems, fmt.Sprintf("The %s may not %s.", who.title, describeRights(missing)))
		}
		if who.shipped == managerName && len(problems) > before {
			shows = append(shows, Manager)
		}
	}
	if len(problems) == 0 {
		l.add(OK, "The manager and the runner have all %d rights.", checked)
		return nil
	}
	if lacking {
		commands = append(commands, e.Kubectl.command("nodeobs", "doctor", "--print-rbac", "--operator-namespace="+e.cluster.Namespace)+
			" | "+e.Kubectl.command("auth", "reconcile", "-f", "-"))
	}
	l.add(Broken, "%s", strings.Join(problems, " ")).fix("Install the operator again, or add only what is missing:", commands...).showsIn(shows...)
	return nil
}

func (e *exam) missingRights(ctx context.Context, account string, rights []right) (missing []right, _ error) {
	namespace := e.cluster.Namespace
	allowed := make([]bool, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i := range rights {
		group.Go(func() (err error) {
			allowed[i], err = e.cluster.Allows(ctx, authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + namespace + ":" + account,
				Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
				ResourceAttributes: &rights[i],
			})
			return err
		})
	}
	err := group.Wait()
	for i, r := range rights {
		if !allowed[i] {
			missing = append(missing, r)
		}
	}
	return missing, err
}

// describeRights is like "get, list nodes; create jobs".
func describeRights(rights []right) string {
	var objects []string
	verbs := map[string][]string{}
	for _, r := range rights {
		object := strings.TrimSpace(path.Join(r.Resource, r.Subresource) + " " + r.Name)
		if verbs[object] == nil {
			objects = append(objects, object)
		}
		if !slices.Contains(verbs[object], r.Verb) {
			verbs[object] = append(verbs[object], r.Verb)
		}
	}
	var parts []string
	for _, object := range objects[:min(len(objects), maxShownResources)] {
		parts = append(parts, strings.Join(verbs[object], ", ")+" "+object)
	}
	if more := len(objects) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("or use %d more of its resources", more))
	}
	return strings.Join(parts, "; ")
}
