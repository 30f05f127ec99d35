package controllers

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nodeobs/node-observability-operator/controllers/internal/paged"
)

func TestAListIsTrimmedBeforeItsNextPageIsRead(t *testing.T) {
	const total = 2*paged.Size + 1
	g, trimmed := NewWithT(t), 0
	source := &toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
		first, _ := strconv.Atoi(options.Continue)
		g.Expect(trimmed).To(Equal(first))
		g.Expect(options.ResourceVersion).To(BeEmpty())
		page, end := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}, min(first+int(options.Limit), total)
		for i := first; i < end; i++ {
			page.Items = append(page.Items, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}})
		}
		if end < total {
			page.Continue = strconv.Itoa(end)
		}
		return page, nil
	}}
	informer := newPagingInformer(source, &corev1.Node{}, 0, nil).(*pagingInformer)
	g.Expect(informer.SetTransform(func(any) (any, error) {
		trimmed++
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "trimmed"}}, nil
	})).To(Succeed())

	list, err := informer.list(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(list).To(HaveField("ResourceVersion", "7"))
	g.Expect(meta.ExtractList(list)).To(And(HaveLen(total), HaveEach(HaveField("Name", "trimmed"))))
}
