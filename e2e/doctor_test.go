package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/e2e/cluster"
)

// doctor returns what doctor prints, with each row's columns one space apart.
func doctor(ctx context.Context, code int, args ...string) (rows string, commands []string) {
	GinkgoHelper()
	text := expectExit(nodeobs(ctx, append([]string{"doctor"}, args...)...), code)
	for line := range strings.Lines(text) {
		if command, ok := strings.CutPrefix(line, "    "); ok && !strings.HasPrefix(command, " ") {
			commands = append(commands, command)
		}
	}
	return strings.Join(strings.Fields(text), " "), commands
}

// pasteFix runs what doctor printed, in the checkout, as a person would.
func pasteFix(ctx context.Context, commands []string) {
	GinkgoHelper()
	Expect(commands).NotTo(BeEmpty())
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.Join(commands, ""))
	shell.Dir = checkout
	shell.Env = append(os.Environ(), "BUCKET_KEY_ID="+dev.ObjectStore().AccessKey, "BUCKET_SECRET="+dev.ObjectStore().SecretKey,
		"PATH="+strings.Join([]string{filepath.Dir(kubectlPath), filepath.Dir(program("kubectl-nodeobs")), os.Getenv("PATH")}, ":"))
	GinkgoWriter.Print(mustRun(shell))
}

// expectCure checks that doctor stops at a link, and passes once its own fix has run.
func expectCure(ctx context.Context, link, says string) {
	GinkgoHelper()
	rows, commands := doctor(ctx, 1)
	Expect(rows).To(And(ContainSubstring("Broken at "+link+"."), MatchRegexp(says)))
	pasteFix(ctx, commands)
	rows, _ = doctor(ctx, 0, "--timeout", "1m")
	Expect(rows).To(HaveSuffix("Nothing is broken."))
}

// restoreAfterwards puts back objects of the installation, should a spec fail before its cure.
func restoreAfterwards() {
	DeferCleanup(func(ctx context.Context) error {
		if !CurrentSpecReport().Failed() {
			return nil
		}
		kubectl(ctx, "set", "env", "deployment/"+managerName, "RELATED_IMAGE_AGENT-")
		return dev.InstallOperator(ctx)
	})
}

func (b testBucket) keys(ctx context.Context) (keys []string) {
	GinkgoHelper()
	store, err := dev.ObjectStore().Client()
	Expect(err).NotTo(HaveOccurred())
	for object := range store.ListObjects(ctx, dev.ObjectStore().Bucket, minio.ListObjectsOptions{Prefix: string(b) + "/", Recursive: true}) {
		Expect(object.Err).NotTo(HaveOccurred())
		keys = append(keys, object.Key)
	}
	return keys
}

var _ = Describe("doctor", devClusterOnly, func() {
	var bucket testBucket
	BeforeEach(func(ctx context.Context) {
		bucket = newBucket(ctx)
		applySettings(ctx, "{storage: {s3: %s}}", bucket)
		restoreAfterwards()
	})
	expectNothingLeft := func(ctx context.Context) {
		GinkgoHelper()
		Expect(kubectl(ctx, "get", "nobr", "--output=name")).NotTo(ContainSubstring("doctor-"))
		Eventually(ctx, func() string { return kubectl(ctx, "get", "nobt,jobs,pods", "--output=name") }).ShouldNot(ContainSubstring("doctor-"))
		// The manager's own check may be under way.
		Eventually(ctx, bucket.keys).Should(BeEmpty())
	}

	It("passes a sound installation with its nodes, and leaves nothing", func(ctx context.Context) {
		rows, _ := doctor(ctx, 0, "--nodes")
		Expect(rows).To(And(ContainSubstring("bucket ok Wrote, read and deleted"), HaveSuffix("Nothing is broken."),
			ContainSubstring("nodes ok 3 of 3 nodes gave their kubelet's and runtime's profiles, and uploaded them.")))
		expectNothingLeft(ctx)
	})

	It("names five faults in the order of the chain, each with a fix that works", func(ctx context.Context) {
		kubectl(ctx, "delete", "clusterrolebinding", v1alpha2.RunnerServiceAccount)
		kubectl(ctx, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline", "--overwrite")
		applySettings(ctx, "{nodeSelector: {pool: none}, storage: {s3: %s}}", bucket)
		bucket.setSecretKey(ctx, "hunter2")
		kubectl(ctx, "create", "deployment", managerName+"-controller-manager", "--image=localhost/busybox:dev", "--replicas=0")
		DeferCleanup(kubectlLater("delete", "deployment", managerName+"-controller-manager"))
		kubectl(ctx, "patch", "deployment", managerName+"-controller-manager", "--patch",
			`{"spec": {"replicas": 1, "template": {"spec": {"nodeSelector": {"pool": "none"}, "containers": [{"name": "busybox", "args": ["--agent-image=old"]}]}}}}`)

		for _, says := range []string{
			"rbac BROKEN The runner may not get nodes/proxy; get nodes/metrics.",
			`admission BROKEN AdmissionDenied: The runner's pods would be refused: violates PodSecurity "baseline:latest".`,
			"settings BROKEN NoMatchingNodes:",
			"bucket BROKEN UploadFailed: The store refuses the key in the Secret",
			"leftovers BROKEN The Deployment " + managerName + "-controller-manager is the OpenShift operator's manager",
		} {
			rows, commands := doctor(ctx, 1)
			Expect(rows).To(ContainSubstring(says))
			Expect(rows).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring(dev.ObjectStore().SecretKey)))
			pasteFix(ctx, commands)
		}
		rows, _ := doctor(ctx, 0)
		Expect(rows).To(HaveSuffix("Nothing is broken."))
	})

	Context("with a fault that takes a while", slow, func() {
		It("scales up a manager", func(ctx context.Context) {
			stopManager(ctx)
			expectCure(ctx, "manager", "scaled to 0")
		})

		It("blames a crash loop on the manager's rights", func(ctx context.Context) {
			kubectl(ctx, "delete", "clusterrolebinding", managerName)
			kubectl(ctx, "delete", "pod", managerPods(ctx)[0].Name)
			expectCure(ctx, "rbac", "manager BROKEN .* keeps exiting, with code 1: manager: .*forbidden.* The likely cause is under rbac")
		})

		It("warns of an upgrade whose image is missing", func(ctx context.Context) {
			kubectl(ctx, "set", "image", "deployment/"+managerName, "manager=localhost/missing:1")
			rows, commands := doctor(ctx, 0)
			Expect(rows).To(MatchRegexp("manager ok .* manager warning .* cannot pull the image localhost/missing:1"))
			pasteFix(ctx, commands)
			Eventually(ctx, managerPods).Should(HaveLen(1))
			rows, _ = doctor(ctx, 0)
			Expect(rows).To(HaveSuffix("Nothing is broken."))
		})

		It("puts back a CRD", func(ctx context.Context) {
			kubectl(ctx, "delete", "crd", "nodeobservabilityschedules."+v1alpha2.Group)
			// The manager's watch of that kind is left backing off.
			DeferCleanup(func(ctx context.Context) {
				kubectl(ctx, "delete", "pod", managerPods(ctx)[0].Name)
				doctor(ctx, 0, "--timeout", "1m")
			})
			expectCure(ctx, "crds", "Missing: nodeobservabilityschedules")
		})

		It("unsets the OpenShift operator's agent image", func(ctx context.Context) {
			// With no Run and no agent, nothing pulls it.
			kubectl(ctx, "set", "env", "deployment/"+managerName, "RELATED_IMAGE_AGENT=localhost/node-observability-operator/node-observability-agent")
			expectCure(ctx, "leftovers", "the OpenShift operator's agent")
		})

		It("warns of a runtime with profiling off, and breaks at a kubelet", func(ctx context.Context) {
			reconfigureRuntime(ctx, node3, cluster.RuntimeOptions{DisableProfiling: true})
			rows, _ := doctor(ctx, 0, "--nodes", node3)
			Expect(rows).To(ContainSubstring("nodes warning ProfilingDisabled: containerd on node-3 has profiling off"))

			reconfigureKubelet(ctx, node2, cluster.KubeletOptions{DisableProfiling: true})
			rows, _ = doctor(ctx, 1, "--nodes")
			Expect(rows).To(And(ContainSubstring("nodes ok 2 of 3"), ContainSubstring("nodes BROKEN ProfilingDisabled: The kubelet on node-2")))
			expectNothingLeft(ctx)
		})

		It("does not wait for a CPU profile, or spoil it", func(ctx context.Context) {
			run := applyRun(ctx, "long", "{duration: 45s, nodes: {names: [%s]}}", node2)
			run.awaitRunning(ctx, node2)
			doctor(ctx, 0, "--nodes", node2)
			Expect(run.refresh(ctx).Finished()).To(BeFalse())
			run.expectWhole(ctx, node2)
		})

		It("cleans up after Ctrl-C", func(ctx context.Context) {
			session := nodeobs(ctx, "doctor", "--nodes")
			Eventually(session.Err).Should(gbytes.Say("Trying the nodes"))
			Eventually(ctx, bucket.keys).Should(ContainElement(HaveSuffix("run.json")))
			Expect(expectExit(session.Interrupt(), 1)).To(And(ContainSubstring("interrupted"), Not(ContainSubstring("Warning"))))
			expectNothingLeft(ctx)
		})

		It("finds a store that the manager can reach and a node cannot", func(ctx context.Context) {
			// Only the cluster's search path completes this name.
			short := strings.Replace(bucket.String(), ".svc:", ":", 1)
			applySettings(ctx, "{pod: {dnsPolicy: Default}, storage: {hostPath: {path: /var/lib/%s}, s3: %s}}", string(bucket), short)
			rows, _ := doctor(ctx, 1, "--nodes", node2, node3)
			Expect(rows).To(And(ContainSubstring("bucket ok"), MatchRegexp("nodes BROKEN UploadFailed: .* On 2 nodes: node-2, node-3.")))
			expectNothingLeft(ctx)
		})
	})
})
