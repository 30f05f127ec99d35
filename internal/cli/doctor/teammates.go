package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

const teammatesPage = "docs/teammates.md"

// checkTeammates sees that the shipped roles are enough to fetch files, and give no way to change them.
// Runs succeed whether or not teammates can fetch, so only a key that can write is broken.
func (e *exam) checkTeammates(ctx context.Context, l *Link) error {
	config, err := e.settings(ctx)
	if err != nil {
		return err
	}
	if config == nil || config.Spec.Storage.S3 == nil {
		l.add(Skipped, "With no bucket, only an administrator can fetch files.")
		return nil
	}
	s3, secret := config.Spec.Storage.S3, e.cluster.Namespace+"/"+v1alpha2.ReadKeySecret
	if s3.CredentialsSecret == v1alpha2.ReadKeySecret || s3.NodeCredentialsSecret == v1alpha2.ReadKeySecret {
		l.add(Broken, "The settings upload with the Secret %s, which the Role %s gives out.", secret, v1alpha2.AllRunsReaderRole).
			fix("Replace that key, and keep the new one in a Secret of another name:", e.Kubectl.command("edit", settingsObject))
		return nil
	}
	key, err := bucket.LoadReadKey(ctx, e.cluster.BucketObjects())
	switch object, inObject := errors.AsType[*bucket.ObjectError](err); {
	case apierrors.IsNotFound(err):
		l.add(Skipped, "There is no Secret %s, so teammates need bucket keys of their own. See %s.", secret, teammatesPage)
		return nil
	case inObject && object.InContent:
		l.add(Warning, "The Secret %s cannot be used: %s.", secret, quote(err.Error())).fix("Correct it, as " + teammatesPage + " shows.")
		return nil
	case err != nil:
		return err
	}

	trial, cancel := context.WithTimeout(ctx, e.Timeout/3)
	route := &kube.TeammateRoute{Cluster: e.cluster}
	opened, err := e.readAsTeammate(trial, s3, key, route)
	cancel()
	if e.judgeReading(ctx, l, secret, opened, err); !bucket.WrongKey(err) {
		e.checkOnlyReads(ctx, l, s3, key)
	}
	if err := e.checkReaders(ctx, l); err != nil || route.ProxyNamespace == "" {
		return err
	}
	return e.checkProxyRole(ctx, l, route.ProxyNamespace)
}

// readAsTeammate uses only what the shipped roles give: no port-forward, and no CA that they may not read.
func (e *exam) readAsTeammate(ctx context.Context, s3 *v1alpha2.S3Storage, key bucket.ReadKey, route *kube.TeammateRoute) (opened bool, _ error) {
	access := bucket.Access{Objects: e.cluster.BucketObjects(), Credentials: key.Credentials, CA: key.CA}
	if !key.Direct() {
		access.Route = route.To
	}
	if readable, err := readerMayGet(s3.CAConfigMap); err != nil {
		return false, err
	} else if readable {
		access.CAConfigMap = s3.CAConfigMap
	}
	destination := protocol.DestinationOf(s3)
	destination.Endpoint = cmp.Or(key.Endpoint, destination.Endpoint)
	store, err := bucket.Connect(ctx, destination, access)
	if err != nil {
		return false, err
	}
	defer store.Close()
	return store.CheckRead(ctx, e.runNamespace())
}

// readerMayGet reports whether the shipped Role gives a ConfigMap.
func readerMayGet(configMap v1alpha2.ObjectName) (bool, error) {
	manifests, err := readManifests()
	return slices.ContainsFunc(manifests, func(m manifest) bool {
		return m.Name == v1alpha2.AllRunsReaderRole && slices.ContainsFunc(m.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "configmaps") && slices.Contains(rule.ResourceNames, string(configMap))
		})
	}), err
}

func (e *exam) judgeReading(ctx context.Context, l *Link, secret string, opened bool, err error) {
	proxy, viaProxy := errors.AsType[*kube.StoreProxyError](err)
	otherAddress := fmt.Sprintf("an address that teammates can reach in the Secret %s, as %s", secret, bucket.EndpointURL)
	switch {
	case err == nil && opened:
		l.add(OK, "The key in the Secret %s lists and reads runs, by a teammate's way to the store.", secret)
	case err == nil:
		l.add(OK, "The key in the Secret %s lists the bucket, by a teammate's way to the store. There is no run to try it on.", secret)
	case lackedRight(err) != "":
		l.couldNotCheck(err)
	case viaProxy && apierrors.IsNotFound(err):
		l.add(Warning, "The store is inside the cluster, and teammates have no way to it: %s.", quote(err.Error())).
			fix(fmt.Sprintf("Give its S3 port a Service of that name, and bind the ClusterRole %s to teammates in that namespace.", v1alpha2.StoreProxyRole),
				e.exposeStore(ctx, proxy)...)
	case viaProxy:
		l.add(Warning, "Teammates have no way to the store: %s.", quote(err.Error())).
			fix("The Service needs one port, with no name, that leads to the store's S3 port, and the API server must reach the store's pods. Or put " + otherAddress + ".")
	case errors.Is(err, kube.ErrClusterIP):
		l.add(Warning, "Teammates cannot use the store's endpoint: %s.", quote(err.Error())).fix("Use the Service's name instead, or put " + otherAddress + ".")
	case errors.Is(err, kube.ErrLikeClusterIP):
		l.add(Warning, "Teammates cannot use the store's endpoint: %s.", quote(err.Error())).
			fix(fmt.Sprintf("If the store is outside the cluster, repeat its address in the Secret %s, as %s.", secret, bucket.EndpointURL))
	case bucket.WrongKey(err):
		l.add(Warning, "The store refuses the key in the Secret %s: %s.", secret, quote(err.Error())).fix(withKeys, e.putKeys(v1alpha2.ReadKeySecret))
	case bucket.Untrusted(err):
		l.add(Warning, "Teammates cannot verify the store: %s.", quote(err.Error())).
			fix(fmt.Sprintf("They may not read every ConfigMap, so add the store's CA to the Secret %s, as ca.crt.", secret))
	case bucket.FromStore(err) && !bucket.Transient(err):
		l.add(Warning, "The key in the Secret %s cannot read the runs: %s.", secret, quote(err.Error())).
			fix(teammatesPage + " has its policy. Only the oldest run was tried, which may be under an earlier KMS key.")
	default:
		l.add(NotChecked, "The key in the Secret %s could not be tried from here: %s.", secret, quote(err.Error())).
			fix("If teammates cannot reach the store either, put " + otherAddress + ".")
	}
}

// exposeStore spells the command that makes the Service for teammates, or none if the store's own does not show its port.
func (e *exam) exposeStore(ctx context.Context, proxy *kube.StoreProxyError) []string {
	var service corev1.Service
	if e.cluster.Get(ctx, client.ObjectKey{Namespace: proxy.Namespace, Name: proxy.Service()}, &service) != nil {
		return nil
	}
	port, found := kube.EndpointPort(&service, proxy.Endpoint)
	if !found {
		return nil
	}
	return []string{e.Kubectl.in(service.Namespace, "expose", "service", service.Name, "--name="+v1alpha2.StoreService, "--type=ClusterIP",
		"--port="+strconv.Itoa(int(port.Port)), "--target-port="+port.TargetPort.String())}
}

// checkOnlyReads goes by the caller's own way to the store. A teammate's way may let no write
// through, but a teammate can take the key to another.
func (e *exam) checkOnlyReads(ctx context.Context, l *Link, s3 *v1alpha2.S3Storage, key bucket.ReadKey) {
	route := e.cluster.NewRoute()
	defer route.Close()
	destination := protocol.DestinationOf(s3)
	try := func(endpoint string, direct bool) ([]bucket.Change, error) {
		ctx, cancel := withCleanupTime(ctx, e.Timeout/4)
		defer cancel()
		ca, _ := bucket.ReadCA(ctx, e.cluster.BucketObjects(), s3.CAConfigMap) // The link before this one tells of an error.
		at := destination
		at.Endpoint = endpoint
		access := bucket.Access{Credentials: key.Credentials, CA: append(ca, key.CA...)}
		if !direct {
			access.Route = route.To
		}
		store, err := bucket.Connect(ctx, at, access)
		if err != nil {
			return nil, err
		}
		defer store.Close()
		return store.AllowedChanges(ctx)
	}
	allowed, err := try(destination.Endpoint, false)
	if len(allowed) == 0 && err != nil && key.Endpoint != "" {
		allowed, err = try(key.Endpoint, key.Direct())
	}

	switch {
	case len(allowed) > 0:
		var changes []string
		for _, change := range allowed {
			changes = append(changes, string(change))
		}
		l.add(Broken, "The key in the Secret %s/%s can %s in %s, and the Role %s gives it out.",
			e.cluster.Namespace, v1alpha2.ReadKeySecret, strings.Join(changes, " and "), bucket.URL(destination, ""), v1alpha2.AllRunsReaderRole).
			fix("Revoke it, and make one with the policy in "+teammatesPage+". "+withKeys, e.putKeys(v1alpha2.ReadKeySecret))
	case err != nil:
		l.add(NotChecked, "It is not known whether that key can write: %s.", quote(err.Error()))
	default:
		l.add(OK, "The store lets that key neither write nor delete.")
	}
}

// checkReaders says who has been given every run.
func (e *exam) checkReaders(ctx context.Context, l *Link) error {
	role, err := get[rbacv1.Role](ctx, e, v1alpha2.AllRunsReaderRole)
	if err != nil {
		return err
	}
	if role == nil {
		l.add(Warning, "The Role %s does not exist.", v1alpha2.AllRunsReaderRole).fix("Install or upgrade the operator again.")
		return nil
	}
	var bindings rbacv1.RoleBindingList
	if err := e.cluster.List(ctx, &bindings, client.InNamespace(e.cluster.Namespace)); err != nil {
		return err
	}
	var readers []string
	for _, binding := range bindings.Items {
		if binding.RoleRef.Kind != "Role" || binding.RoleRef.Name != role.Name {
			continue
		}
		for _, subject := range binding.Subjects {
			readers = append(readers, subject.Kind+" "+strings.TrimPrefix(subject.Namespace+"/"+subject.Name, "/"))
		}
	}
	if slices.Sort(readers); len(readers) == 0 {
		l.add(Warning, "Nobody has the Role %s, which gives out that key.", role.Name).fix("It exposes every run in the bucket. " + teammatesPage + " shows how to bind it.")
	} else {
		l.add(OK, "The Role %s exposes every run to: %s.", role.Name, words.SomeOf(slices.Compact(readers)))
	}
	return nil
}

// checkProxyRole sees that someone may use the API server's proxy, which the caller has passed with rights of their own.
func (e *exam) checkProxyRole(ctx context.Context, l *Link, namespace string) error {
	gives := func(role rbacv1.RoleRef, subjects []rbacv1.Subject) bool {
		return role.Kind == "ClusterRole" && role.Name == v1alpha2.StoreProxyRole && len(subjects) > 0
	}
	var local rbacv1.RoleBindingList
	if err := e.cluster.List(ctx, &local, client.InNamespace(namespace)); err != nil {
		return err
	}
	if slices.ContainsFunc(local.Items, func(b rbacv1.RoleBinding) bool { return gives(b.RoleRef, b.Subjects) }) {
		return nil
	}
	var global rbacv1.ClusterRoleBindingList
	if err := e.cluster.List(ctx, &global); err != nil {
		return err
	}
	if !slices.ContainsFunc(global.Items, func(b rbacv1.ClusterRoleBinding) bool { return gives(b.RoleRef, b.Subjects) }) {
		l.add(Warning, "The store is inside the cluster, and nobody has the ClusterRole %s in the namespace %s.", v1alpha2.StoreProxyRole, namespace).
			fix("Teammates need it to reach the store. " + teammatesPage + " shows how to bind it.")
	}
	return nil
}
