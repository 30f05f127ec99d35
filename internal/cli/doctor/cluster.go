package doctor

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (e *exam) checkCluster(ctx context.Context, l *Link) (err error) {
	// Whoever is logged in may list the API groups.
	var served metav1.APIGroupList
	if e.cluster, err = e.Connect(ctx); err == nil {
		err = e.cluster.Read(ctx, "/apis", &served)
	}
	contexts := e.Kubectl.command("config", "get-contexts")
	switch {
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		l.add(Broken, "The cluster does not accept your credentials.").fix("Log in again, or choose another context:", contexts)
	case errors.Is(err, context.DeadlineExceeded):
		l.add(Broken, "The API server did not answer within %s.", e.Timeout).fix("Check your network, and that the context is the right one:", contexts)
	case err != nil:
		l.add(Broken, "No connection: %s.", quote(err.Error())).fix("Check your network, and that the context is the right one:", contexts)
	default:
		e.groups = sets.New[string]("")
		for _, group := range served.Groups {
			e.groups.Insert(group.Name)
		}
		l.add(OK, "%s answers. The operator's namespace is %s.", e.cluster.Server(), e.cluster.Namespace)
	}
	return nil
}
