package paged_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
)

func TestEachReadsEveryPageWithTheCallersOptions(t *testing.T) {
	const total = 2*paged.Size + 1
	var asked []client.ListOptions
	live := interceptor.NewClient(nil, interceptor.Funcs{List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, only ...client.ListOption) error {
		options, page := new(client.ListOptions).ApplyOptions(only), list.(*corev1.PodList)
		asked = append(asked, *options)
		first, _ := strconv.Atoi(options.Continue)
		end := min(first+int(options.Limit), total)
		for i := first; i < end; i++ {
			page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}})
		}
		if end < total {
			page.Continue = strconv.Itoa(end)
		}
		return nil
	}})

	g, seen := NewWithT(t), 0
	g.Expect(paged.Each(t.Context(), live, &corev1.PodList{}, func(pod *corev1.Pod) {
		g.Expect(pod.Name).To(Equal(fmt.Sprint(seen)))
		seen++
	}, client.InNamespace("ours"))).To(Succeed())
	g.Expect(seen).To(Equal(total))
	g.Expect(asked).To(And(HaveLen(3), HaveEach(HaveField("Namespace", "ours"))))
}
