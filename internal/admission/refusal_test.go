package admission

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func forbidden(why string) error {
	return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New(why))
}

func TestClassify(t *testing.T) {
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

func TestOnlyACertainRefusalOfThePodIsAVerdict(t *testing.T) {
	for err, want := range map[error]bool{
		forbidden("violates PodSecurity"):                                             true,
		apierrors.NewInternalError(errors.New("failed calling webhook")):              true,
		forbidden(`User "ann" cannot create resource "pods"`):                         false,
		apierrors.NewInternalError(errors.New("resource quota evaluation timed out")): false,
		apierrors.NewInternalError(errors.New("etcdserver: request timed out")):       false,
	} {
		if got := fromAdmission(err); got != want {
			t.Errorf("%v: got %t, want %t", err, got, want)
		}
	}
}
