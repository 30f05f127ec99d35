package admission

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestClassify(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New(why))
	}
	for err, want := range map[error]Refusal{
		forbidden("violates PodSecurity"):                                            RefusedForGood,
		fmt.Errorf("creating: %w", forbidden("exceeded quota")):                      RefusedForNow,
		apierrors.NewInternalError(errors.New("failed calling webhook")):             RefusedForNow,
		apierrors.NewInternalError(errors.New("add operation does not apply")):       PerhapsRefused,
		apierrors.NewInternalError(errors.New("etcdserver: request timed out")):      NotRefused,
		errors.New("getting credentials: exec: fork/exec /bin/x: permission denied"): NotRefused,
	} {
		if got := Classify(err); got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}
