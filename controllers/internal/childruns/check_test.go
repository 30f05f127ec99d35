package childruns

import (
	"errors"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnErrorOfEtcdIsNoRefusal(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Refused(apierrors.NewInternalError(errors.New("add operation does not apply")))).To(BeTrue())
	g.Expect(Refused(apierrors.NewInternalError(errors.New("etcdserver: leader changed")))).To(BeFalse())
	g.Expect(Refused(&apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusInternalServerError, Message: "rpc error: code = Unavailable"}})).To(BeFalse())
}
