package controllers_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/admission"
)

// runCommandsIn runs what follows "Run: " in a message, as an administrator would.
func runCommandsIn(ctx context.Context, message string) {
	GinkgoHelper()
	_, commands, found := strings.Cut(message, "Run: ")
	Expect(found).To(BeTrue(), message)
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", commands)
	shell.Env = []string{"PATH=" + os.Getenv("KUBEBUILDER_ASSETS"), "KUBECONFIG=" + kubeconfig, "HOME=" + GinkgoT().TempDir()}
	output, err := shell.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s: %s", commands, output)
}

var _ = Describe("Admission, in a namespace of any name", func() {
	var home string
	atHome := func(o *controllers.Options, _ *rest.Config) { o.Namespace = home }
	patchHome := func(ctx context.Context, metadata string) {
		GinkgoHelper()
		Expect(api.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home}}, mergePatch("metadata: "+metadata))).To(Succeed())
	}
	check := func(ctx context.Context) (admission.Verdict, error) {
		config := currentConfig(ctx)
		return admission.Check(ctx, api, home, image, &config.Spec)
	}

	BeforeEach(func(ctx context.Context) {
		home = newNamespace(ctx)
		installIn(ctx, home)
		addNodes(ctx, "a")
	})

	It("gives the commands for Pod Security and a default node selector, and is Ready once they have run", func(ctx context.Context) {
		patchHome(ctx, "{labels: {pod-security.kubernetes.io/enforce: baseline}, annotations: {scheduler.alpha.kubernetes.io/node-selector: pool=apps}}")
		create(ctx, typedConfig("{}"))
		Eventually(ctx, check).Should(HaveField("Cause", admission.PodSecurity))
		startManager(atHome)
		for _, cause := range []string{`violates PodSecurity "baseline:latest". Run: kubectl label`, `node selector "pool=apps"`} {
			Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "False/AdmissionDenied", cause))
			status := currentConfig(ctx).Status
			message := meta.FindStatusCondition(status.Conditions, v1alpha2.ConditionReady).Message
			Expect(message).To(ContainSubstring("refused: " + status.AdmissionRefusal + ". "))
			runCommandsIn(ctx, message)
		}
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "True/"))
		Expect(currentConfig(ctx).Status.AdmissionRefusal).To(BeEmpty())
	})

	It("makes no write while all is well, and checks again when its Namespace or settings change", func(ctx context.Context) {
		var dryRuns, others atomic.Int32
		config := create(ctx, typedConfig("{}"))
		startManager(atHome, onWrite(func(r *http.Request) bool {
			if r.URL.Query().Has("dryRun") {
				dryRuns.Add(1)
			} else {
				others.Add(1)
			}
			return true
		}))
		Eventually(ctx, currentConfig).Should(And(haveCondition(v1alpha2.ConditionReady, "True/"), haveCondition(v1alpha2.ConditionStorageReady, "True/")))
		addNodes(ctx, "b")
		newNamespace(ctx)
		Eventually(ctx, currentConfig).Should(HaveField("Status.Count", int32(2)))
		Consistently(ctx, others.Load).WithTimeout(time.Second).Should(Equal(others.Load()))
		Expect(dryRuns.Load()).To(BeEquivalentTo(1))

		Expect(api.Patch(ctx, config, mergePatch("spec: {pod: {priorityClassName: missing}}"))).To(Succeed())
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "False/AdmissionDenied", "no PriorityClass with name missing"))
		runCommandsIn(ctx, meta.FindStatusCondition(currentConfig(ctx).Status.Conditions, v1alpha2.ConditionReady).Message)
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "True/"))

		patchHome(ctx, "{labels: {pod-security.kubernetes.io/enforce: restricted}}")
		Eventually(ctx, currentConfig).Should(haveCondition(v1alpha2.ConditionReady, "False/AdmissionDenied", "PodSecurity"))
	})

	It("names a missing ServiceAccount, with the command that makes it", func(ctx context.Context) {
		create(ctx, typedConfig("{}"))
		Expect(api.Delete(ctx, runnerAccount(home))).To(Succeed())
		Eventually(ctx, check).Should(HaveField("Cause", admission.ServiceAccount))
		verdict, _ := check(ctx)
		runCommandsIn(ctx, verdict.String())
		Eventually(ctx, check).Should(BeZero())
	})

	It("names a limit, a quota and a policy", func(ctx context.Context) {
		create(ctx, typedConfig("{}"))
		named := metav1.ObjectMeta{Namespace: home, Name: home}
		refusedBy := func(cause admission.Cause, detail string) {
			GinkgoHelper()
			Eventually(ctx, check).Should(And(HaveField("Cause", cause), HaveField("Detail", ContainSubstring(detail))))
		}
		// Each is reached before the one above it.
		none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
		quota := create(ctx, &corev1.ResourceQuota{ObjectMeta: named, Spec: corev1.ResourceQuotaSpec{Hard: none}})
		quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
		Expect(api.Status().Update(ctx, quota)).To(Succeed())
		refusedBy(admission.Quota, "exceeded quota")

		policy := create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}}},
			Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("request.namespace != %q || !object.spec.hostPID", home), Message: "no quota for hostPID"}},
		}})
		create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
		refusedBy(admission.Webhook, "no quota for hostPID")

		create(ctx, &corev1.LimitRange{ObjectMeta: named, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, Max: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
		}}}})
		refusedBy(admission.Quota, "maximum memory usage")
	})

	It("gives no verdict to a caller who may not create pods", func(ctx context.Context) {
		config := rest.CopyConfig(cluster)
		config.Impersonate.UserName = "visitor"
		visitor, err := client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(admission.Check(ctx, visitor, home, image, new(v1alpha2.DefaultSettings()))).Error().To(MatchError(ContainSubstring("visitor")))
	})
})
