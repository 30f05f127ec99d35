package controllers_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
)

// alertSender plays an Alertmanager that has a ServiceAccount, and one manager to send to.
type alertSender struct {
	*scraper
	tls *tls.Config
}

func newAlertSender(ctx context.Context) *alertSender {
	return &alertSender{newScraper(ctx), &tls.Config{InsecureSkipVerify: true}}
}

// serve is for startManager.
func (s *alertSender) serve(o *controllers.Options, _ *rest.Config) { o.AlertsAddress = s.address }

// allow binds it to the role that the operator ships, in the operator's namespace, and waits for a manager to agree.
func (s *alertSender) allow(ctx context.Context, t testTrigger) {
	GinkgoHelper()
	for _, role := range manifests("../config/rbac/users.yaml") {
		Expect(client.IgnoreAlreadyExists(api.Create(ctx, role))).To(Succeed())
	}
	create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: s.name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "node-observability-alert-sender"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: s.name}},
	})
	Eventually(ctx, s.post).WithArguments(t, s.token, groupOf()).Should(HavePrefix("200 "))
}

// post returns the status code, a space and the body.
func (s *alertSender) post(ctx context.Context, t testTrigger, token, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+s.address+"/alerts/"+t.Namespace+"/"+t.Name, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: s.tls}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, answer), err
}

var alertsBegan = time.Now().UTC().Format(time.RFC3339)

func alertOf(status, name, instance string) string {
	return fmt.Sprintf(`{"status":%q,"labels":{"alertname":%q,"instance":%q},"annotations":{"summary":"Theirs."},"startsAt":%q}`, status, name, instance, alertsBegan)
}

func groupOf(alerts ...string) string {
	return `{"version":"4","status":"firing","alerts":[` + strings.Join(alerts, ",") + "]}"
}

var _ = Describe("A Trigger on alerts", func() {
	const whenSlow = "when: [{alert: {names: [Slow], nodeLabel: instance}}], peers: 0"

	BeforeEach(func(ctx context.Context) {
		sweep()
		addNodes(ctx, "a", "b", "c", "d", "e", "f")
	})

	It("admits only whom Kubernetes allows, and fires once for each known node of a group", func(ctx context.Context) {
		Expect(api.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b"}},
			mergePatch("status: {addresses: [{type: InternalIP, address: 192.0.2.2}]}"))).To(Succeed())
		t, s, dir := createTrigger(ctx, whenSlow+", maxRunsPerHour: 2"), newAlertSender(ctx), GinkgoT().TempDir()
		cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect([]error{os.WriteFile(filepath.Join(dir, "tls.crt"), cert, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)}).To(HaveEach(Succeed()))
		s.tls = &tls.Config{}
		s.tls.RootCAs, err = certutil.NewPoolFromBytes(cert)
		Expect(err).NotTo(HaveOccurred())
		startManager(s.serve, func(o *controllers.Options, _ *rest.Config) { o.AlertsCertDir = dir })
		t.is(ctx, "True/Ready")

		slow := groupOf(alertOf("firing", "Slow", "a"))
		Eventually(ctx, s.post).WithArguments(t, "mistyped", slow).Should(HavePrefix("401 "))
		Expect(s.post(ctx, t, s.token, slow)).To(And(HavePrefix("403 "), ContainSubstring("node-observability-alert-sender")))
		s.allow(ctx, t)
		Expect(s.post(ctx, testTrigger{Namespace: "default", Name: t.Name}, s.token, slow)).To(HavePrefix("403 "))
		Expect(s.post(ctx, testTrigger{Namespace: namespace, Name: "none"}, s.token, slow)).To(And(HavePrefix("404 "), ContainSubstring("no Trigger")))
		Expect(s.post(ctx, t, s.token, "{}")).To(HavePrefix("400 "))
		Expect(s.post(ctx, t, s.token, strings.Repeat(" ", 1<<20)+slow)).To(HavePrefix("413 "))
		Expect(t.runs(ctx)).To(BeEmpty())

		Expect(s.post(ctx, t, s.token, groupOf(
			alertOf("firing", "Slow", "A:10250"), alertOf("firing", "Slow", "a"), alertOf("firing", "Slow", "192.0.2.2:9100"),
			alertOf("resolved", "Slow", "c"), alertOf("firing", "Other", "d"), alertOf("firing", "Slow", "unknown"),
		))).To(HavePrefix("200 "))
		Expect(t.firedFor(ctx)).To(ConsistOf("a", "b"))
		Expect(t.runs(ctx)[0].Firing()).To(And(HaveField("Source", v1alpha2.SourceAlert), HaveField("Reason", "The alert Slow is firing")))
		for range 2 {
			Expect(s.post(ctx, t, s.token, groupOf(alertOf("firing", "Slow", "a"), alertOf("firing", "Slow", "c")))).To(HavePrefix("200 "))
		}
		Expect(t.get(ctx).Status).To(And(HaveField("Fired", int64(2)), HaveField("Suppressed", int64(1))))
	})

	It("keeps to its limits when standbys get alerts at once, with no leader", func(ctx context.Context) {
		t := createTrigger(ctx, whenSlow+", maxRunsPerHour: 5")
		create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "node-observability-operator"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("dead"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
		})
		senders := map[*alertSender][]string{newAlertSender(ctx): {"a", "b", "c", "d"}, newAlertSender(ctx): {"c", "d", "e", "f"}}
		for s := range senders {
			startManager(s.serve, func(o *controllers.Options, _ *rest.Config) { o.LeaderElect = true })
			s.allow(ctx, t)
		}
		var all sync.WaitGroup
		for s, nodes := range senders {
			for _, node := range nodes {
				all.Go(func() {
					defer GinkgoRecover()
					Eventually(ctx, s.post).WithArguments(t, s.token, groupOf(alertOf("firing", "Slow", node))).Should(HavePrefix("200 "))
				})
			}
		}
		all.Wait()
		fired := map[string]bool{}
		for _, node := range t.firedFor(ctx) {
			fired[node] = true
		}
		Expect([]int{len(fired), len(t.runs(ctx)), int(t.get(ctx).Status.Fired)}).To(HaveEach(5))
	})
})
