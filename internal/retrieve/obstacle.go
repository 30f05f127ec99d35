package retrieve

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// askForDoctor is the remedy for a fault in what the administrator has set up.
const askForDoctor = "An administrator can find the fault with kubectl nodeobs doctor."

// Obstacle is why files cannot be fetched.
type Obstacle struct {
	Cause string
	// Remedy is whole sentences, or empty.
	Remedy string
	// Lasting says that it will not pass by itself, as an outage may.
	Lasting bool
}

// unreadableError is the error of a bucket that no key opened.
type unreadableError struct {
	Obstacle
	failures []failure
}

// tried reports whether the user could read one of the cluster's keys, and it did not open the bucket.
func (e *unreadableError) tried(kind keyKind) bool {
	return slices.ContainsFunc(e.failures, func(f failure) bool {
		_, inSecret := errors.AsType[*bucket.ObjectError](f.err)
		return f.kind == kind && !inSecret
	})
}

func (e *unreadableError) Error() string {
	if e.Remedy == "" {
		return e.Cause
	}
	return e.Cause + ". " + e.Remedy
}

// unreadable sums up why no key opened a bucket. cluster may be nil.
func unreadable(destination artifact.Destination, cluster *kube.Cluster, failures []failure) error {
	var causes []string
	for _, f := range failures {
		causes = append(causes, f.err.Error())
	}
	obstacle := Obstacle{
		Cause:   fmt.Sprintf("the bucket %s at %s cannot be read: %s", destination.Bucket, WithoutUser(destination.Endpoint), strings.Join(causes, "; ")),
		Lasting: !slices.ContainsFunc(failures, func(f failure) bool { return !lasting(f.err) }),
	}
	// Someone who may read the writing key needs no other, and has been told what is wrong with it.
	isAdministrator := slices.ContainsFunc(failures, func(f failure) bool { return f.kind == writingKey && !deniedObject(f.err) })
	if i := slices.IndexFunc(failures, func(f failure) bool { return f.kind == readKey }); i >= 0 && !isAdministrator {
		obstacle.Remedy = readKeyRemedy(cluster.Namespace, failures[i].err)
	}
	return &unreadableError{obstacle, failures}
}

// lasting reports whether err is a refusal or a missing thing. What is not known to be one may pass.
func lasting(err error) bool {
	if object, ok := errors.AsType[*bucket.ObjectError](err); ok && object.InContent {
		return true
	}
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || errors.Is(err, bucket.ErrNoUserCredentials) ||
		errors.Is(err, fs.ErrNotExist) || bucket.FromStore(err) && !bucket.Transient(err)
}

// deniedObject reports whether err says that the user may not read a Secret or ConfigMap.
func deniedObject(err error) bool {
	_, ok := errors.AsType[*bucket.ObjectError](err)
	return ok && apierrors.IsForbidden(err)
}

func readKeyRemedy(namespace string, err error) string {
	proxy, viaProxy := errors.AsType[*kube.StoreProxyError](err)
	_, inSecret := errors.AsType[*bucket.ObjectError](err)
	switch {
	case deniedObject(err):
		return fmt.Sprintf("Ask an administrator for the Role %s in the namespace %s, which exposes every run in the bucket, or set AWS credentials of your own.",
			v1alpha2.AllRunsReaderRole, namespace)
	case inSecret && apierrors.IsNotFound(err):
		return fmt.Sprintf("Ask an administrator to put a read-only key in the Secret %s/%s, or set AWS credentials of your own.", namespace, v1alpha2.ReadKeySecret)
	case viaProxy && apierrors.IsForbidden(err):
		return fmt.Sprintf("The store is inside the cluster, so ask an administrator for the ClusterRole %s in the namespace %s.", v1alpha2.StoreProxyRole, proxy.Namespace)
	case viaProxy && apierrors.IsNotFound(err):
		return fmt.Sprintf("The store is inside the cluster, so ask an administrator to create the Service %s/%s. kubectl nodeobs doctor prints the command.",
			proxy.Namespace, v1alpha2.StoreService)
	default:
		return askForDoctor
	}
}
