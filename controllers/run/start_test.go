package run

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

func TestGivesUpOnCreatingTasks(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(v1alpha2.GroupVersion.WithResource("nodeobservabilitytasks").GroupResource(), "t", errors.New(why))
	}
	run := &v1alpha2.NodeObservabilityRun{}
	run.Spec.StartTimeout.Duration = time.Minute
	for name, c := range map[string]struct {
		err            error
		atOnce, atLast bool
	}{
		"a policy":                  {forbidden("no Tasks here"), true, true},
		"a quota":                   {forbidden("exceeded quota"), false, true},
		"roles that are not read":   {forbidden(`User "manager" cannot create resource "nodeobservabilitytasks"`), false, true},
		"a webhook that is down":    {apierrors.NewInternalError(errors.New(`failed calling webhook "w"`)), false, true},
		"etcd, when it is away":     {apierrors.NewInternalError(errors.New("etcdserver: request timed out")), false, false},
		"the API server, when away": {errors.New("connection refused"), false, false},
	} {
		atOnce, atLast := givesUp(run, c.err, run.CreationTimestamp.Time), givesUp(run, c.err, run.CreationTimestamp.Add(time.Hour))
		if atOnce != c.atOnce || atLast != c.atLast {
			t.Errorf("%s: gives up at once: %t, and after startTimeout: %t; want %t and %t", name, atOnce, atLast, c.atOnce, c.atLast)
		}
	}
}
