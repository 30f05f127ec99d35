//go:build bench

package bench_test

import (
	"context"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// requestCounter is a FlowSchema. Those are how a running API server counts one caller's requests.
type requestCounter string

// countRequests counts a ServiceAccount's requests of some verbs for one resource, or for "*".
// A request counts only in the first counter that it fits.
func (c *realCluster) countRequests(ctx context.Context, account, resource string, verbs ...string) requestCounter {
	GinkgoHelper()
	c.counters++
	all := []string{"*"}
	schema := &flowcontrolv1.FlowSchema{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Spec: flowcontrolv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: "workload-low"}, // As for any ServiceAccount.
		MatchingPrecedence:         1000 + c.counters,
		Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
			Subjects: []flowcontrolv1.Subject{{
				Kind: flowcontrolv1.SubjectKindServiceAccount, ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: namespace, Name: account},
			}},
			ResourceRules: []flowcontrolv1.ResourcePolicyRule{{Verbs: verbs, APIGroups: all, Resources: []string{resource}, Namespaces: all, ClusterScope: true}},
		}},
	}}
	Expect(c.api.Create(ctx, schema)).To(Succeed())
	c.kubectl(ctx, "wait", "flowschema/"+schema.Name, "--for=condition=Dangling=False")
	return requestCounter(schema.Name)
}

func (c *realCluster) requests(ctx context.Context, counter requestCounter) int64 {
	GinkgoHelper()
	series := regexp.MustCompile(`(?m)^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="` + string(counter) + `".*} (\d+)$`)
	if match := series.FindStringSubmatch(c.kubectl(ctx, "get", "--raw=/metrics")); match != nil {
		return integer(match[1])
	}
	return 0
}
