package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	olmGroup   = "operators.coreos.com"
	olmAPI     = "/apis/" + olmGroup + "/v1alpha1"
	olmPackage = "node-observability-operator"
)

// These types hold the few fields of OLM's that tell how an installation went.

type olmCondition struct{ Type, Status, Message string }

type subscription struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Name, Source, SourceNamespace string
		Config                        struct {
			Env       []corev1.EnvVar
			Resources *corev1.ResourceRequirements
		}
	}
	Status struct {
		CurrentCSV, InstalledCSV string
		InstallPlanRef           struct{ Name string }
		Conditions               []olmCondition
	}
}

type installPlan struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Approved                   bool
		ClusterServiceVersionNames []string
	}
	Status struct {
		Phase, Message string
		Conditions     []olmCondition
	}
}

type clusterServiceVersion struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Phase, Reason, Message string
		RequirementStatus      []struct{ Kind, Name, Status string }
	}
}

// olmInstallation has nil for what does not exist.
type olmInstallation struct {
	subscription *subscription
	plan         *installPlan
	csv          *clusterServiceVersion
	// groups are the OperatorGroups beside a Subscription that has no InstallPlan.
	groups *metav1.PartialObjectMetadataList
}

func (e *exam) checkOLM(ctx context.Context, l *Link) error {
	if !e.groups.Has(olmGroup) {
		l.add(Skipped, "This cluster has no OLM.")
		return nil
	}
	var seen olmInstallation
	err := e.settle(ctx, func() (_ bool, err error) {
		seen, err = e.observeOLM(ctx)
		return seen.csv == nil || !slices.Contains([]string{"", "InstallReady", "Installing"}, seen.csv.Status.Phase), err
	})
	if err == nil {
		seen.judge(l, e.Kubectl)
	}
	return err
}

func (e *exam) observeOLM(ctx context.Context) (seen olmInstallation, err error) {
	if seen.subscription, err = e.subscription(ctx); err != nil {
		return seen, err
	}
	if s := seen.subscription; s != nil {
		if seen.plan, err = readOLM[installPlan](ctx, e, s.Namespace, "installplans", s.Status.InstallPlanRef.Name); err == nil {
			seen.csv, err = readOLM[clusterServiceVersion](ctx, e, s.Namespace, "clusterserviceversions", cmp.Or(s.Status.InstalledCSV, s.Status.CurrentCSV))
		}
		if seen.plan == nil { // Without them, the Subscription is still judged.
			seen.groups, _ = read[metav1.PartialObjectMetadataList](ctx, e, "/apis/"+olmGroup+"/v1/namespaces/"+s.Namespace+"/operatorgroups")
		}
		return seen, err
	}
	// A ClusterServiceVersion outlives its Subscription.
	deployment, err := e.deployment(ctx, managerName)
	if deployment != nil {
		seen.csv, err = readOLM[clusterServiceVersion](ctx, e, deployment.Namespace, "clusterserviceversions", deployment.Labels[olmOwnerLabel])
	}
	return seen, err
}

// subscription also looks beyond the operator's namespace, which is only a guess until
// OLM has installed something.
func (e *exam) subscription(ctx context.Context) (*subscription, error) {
	for _, scope := range []string{"/namespaces/" + url.PathEscape(e.cluster.Namespace), ""} {
		var list struct{ Items []subscription }
		err := e.cluster.Read(ctx, olmAPI+scope+"/subscriptions", &list)
		if client.IgnoreNotFound(err) != nil && (scope != "" || !apierrors.IsForbidden(err)) {
			return nil, err
		}
		if i := slices.IndexFunc(list.Items, func(s subscription) bool { return s.Spec.Name == olmPackage }); i >= 0 {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}

func readOLM[T any](ctx context.Context, e *exam, namespace, resource, name string) (*T, error) {
	if name == "" {
		return nil, nil
	}
	return read[T](ctx, e, fmt.Sprintf("%s/namespaces/%s/%s/%s", olmAPI, namespace, resource, url.PathEscape(name)))
}

func (o olmInstallation) judge(l *Link, k Kubectl) {
	if o.subscription == nil && o.csv == nil {
		l.add(Skipped, "OLM did not install the operator.")
		return
	}
	// What holds up an installation only holds up an upgrade, once a version is there.
	status := Broken
	if o.csv != nil {
		status = Warning
		o.csv.judge(l, k)
	}
	switch {
	case o.subscription == nil:
		l.add(Warning, "It has no Subscription, so it gets no upgrades.")
	case o.plan != nil && o.plan.Status.Phase != "Complete":
		o.plan.judge(l, k, status)
	case o.csv == nil && o.groups != nil && len(o.groups.Items) != 1: // OLM says so only in its own log.
		namespace, count := o.subscription.Namespace, len(o.groups.Items)
		if f := l.add(Broken, "OLM installs nothing in the namespace %s, which has %d OperatorGroups.", namespace, count); count == 0 {
			needsOperatorGroup(f, k, namespace)
		} else {
			needsOneOperatorGroup(f, k, namespace)
		}
	default:
		o.subscription.judge(l, k, status)
	}
}

func (s *subscription) judge(l *Link, k Kubectl, status Status) {
	catalog := k.in(s.Spec.SourceNamespace, "describe", "catalogsource/"+s.Spec.Source)
	has := func(condition string) (message string, ok bool) {
		i := slices.IndexFunc(s.Status.Conditions, func(c olmCondition) bool { return c.Type == condition && c.Status == "True" })
		if i < 0 {
			return "", false
		}
		return because(s.Status.Conditions[i].Message), true
	}
	unresolved, isUnresolved := has("ResolutionFailed")
	packed, isPacked := has("BundleUnpackFailed")
	_, lostPlan := has("InstallPlanMissing")
	switch {
	case isUnresolved:
		l.add(status, "OLM cannot resolve the Subscription %s/%s%s.", s.Namespace, s.Name, unresolved).
			fix("Check its channel and source, and that the catalog is READY:", catalog)
	case isPacked:
		l.add(status, "OLM cannot unpack the bundle for the Subscription %s/%s%s.", s.Namespace, s.Name, packed).
			fix("Check that the bundle's image can be pulled. Then delete the failed Job, and its ConfigMap of the same name:", k.in(s.Spec.SourceNamespace, "get", "jobs"))
	case lostPlan:
		l.add(status, "The InstallPlan of the Subscription %s/%s is gone.", s.Namespace, s.Name).fix(resubscribe)
	case status != Broken:
	case s.Status.InstalledCSV != "":
		l.add(Broken, "The ClusterServiceVersion %s, which the Subscription %s/%s installed, is gone.", s.Status.InstalledCSV, s.Namespace, s.Name).fix(resubscribe)
	default:
		l.add(Broken, "OLM has installed nothing yet for the Subscription %s/%s.", s.Namespace, s.Name).
			fix("If this lasts, read its conditions, and see that its catalog is READY:", k.in(s.Namespace, "describe", "subscriptions."+olmGroup+"/"+s.Name), catalog)
	}
}

const resubscribe = "Delete the Subscription and its ClusterServiceVersion, and subscribe again. Runs and their files stay."

func (p *installPlan) judge(l *Link, k Kubectl, status Status) {
	subject := fmt.Sprintf("The InstallPlan %s for %s", p.Name, strings.Join(p.Spec.ClusterServiceVersionNames, ", "))
	message := p.Status.Message
	for _, c := range p.Status.Conditions {
		if c.Status == "False" {
			message = cmp.Or(message, c.Message)
		}
	}
	switch {
	case p.Status.Phase == "RequiresApproval" && !p.Spec.Approved:
		l.add(status, "%s awaits approval.", subject).
			fix("Approve it:", k.in(p.Namespace, "patch", "installplan/"+p.Name, "--type=merge", "-p", `{"spec":{"approved":true}}`))
	case p.Status.Phase == "Failed":
		l.add(status, "%s failed%s.", subject, because(message)).fix("Mend that. OLM does not try a failed plan again. " + resubscribe)
	case strings.Contains(message, "no operator group found"):
		needsOperatorGroup(l.add(status, "%s waits%s.", subject, because(message)), k, p.Namespace)
	default:
		l.add(status, "%s is not complete%s.", subject, because(message)).fix("If this lasts, read its status:", k.in(p.Namespace, "describe", "installplan/"+p.Name))
	}
}

func (c *clusterServiceVersion) judge(l *Link, k Kubectl) {
	status := &c.Status
	if status.Phase == "Succeeded" || status.Phase == "Replacing" {
		l.add(OK, "The ClusterServiceVersion %s is installed.", c.Name)
		return
	}
	var unmet []string
	for _, r := range status.RequirementStatus {
		if r.Status != "Present" {
			unmet = append(unmet, r.Kind+" "+r.Name)
		}
	}
	f := l.add(Broken, "The ClusterServiceVersion %s is %s%s%s.", c.Name, cmp.Or(status.Phase, "not taken up"), because(status.Message), because(strings.Join(unmet, ", ")))
	switch status.Reason {
	case "NoOperatorGroup":
		needsOperatorGroup(f, k, c.Namespace)
	case "UnsupportedOperatorGroup", "TooManyOperatorGroups":
		needsOneOperatorGroup(f, k, c.Namespace)
	case "OwnerConflict", "InterOperatorGroupOwnerConflict":
		f.fix("Another installation owns the CRDs, perhaps the OpenShift operator. Uninstall it:", k.command("get", "clusterserviceversions", "-A", "-l", "!olm.copiedFrom"))
	default:
		f.fix("Read its status:", k.in(c.Namespace, "describe", "clusterserviceversion/"+c.Name)).mayBeSymptom()
	}
}

func needsOperatorGroup(f *Finding, k Kubectl, namespace string) {
	f.fix("Give the namespace an OperatorGroup:", k.create(fmt.Sprintf(
		`{"apiVersion":"%s/v1","kind":"OperatorGroup","metadata":{"name":%q,"namespace":%q}}`, olmGroup, olmPackage, namespace)))
}

func needsOneOperatorGroup(f *Finding, k Kubectl, namespace string) {
	f.fix("The namespace needs exactly one OperatorGroup, with no targetNamespaces or selector:", k.in(namespace, "get", "operatorgroups", "-o", "yaml"))
}
