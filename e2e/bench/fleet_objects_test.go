//go:build bench

package bench_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

const (
	poolLabel = "example.com/pool"
	fleetPool = "fleet"
	// spareNodes are outside the fleetPool, for one-node Runs.
	spareNodes = 6
	// imagesPerNode is as many as a kubelet reports by default.
	imagesPerNode = 50
)

var onFleetPool = v1alpha2.NodeSelection{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: fleetPool}}}

func onSpareNode(i int) v1alpha2.NodeSelection {
	return v1alpha2.NodeSelection{Names: []string{simulatedNodeName(i)}}
}

func poolNodeName(i int) string { return simulatedNodeName(spareNodes + i) }

func simulatedNodeName(i int) string {
	return fmt.Sprintf("ip-10-100-%d-%d.eu-central-1.compute.internal", i/256, i%256)
}

func (f *fleet) addNodes(ctx context.Context, count int) {
	GinkgoHelper()
	f.createMany(ctx, spareNodes+count, func(i int) client.Object { return simulatedNode(i) })
}

// awaitKubelets waits until kwok has listed each node's pods, which is the last of its start.
func (f *fleet) awaitKubelets(ctx context.Context, nodes int) {
	GinkgoHelper()
	const podLists = `apiserver_request_total\{code="200".*resource="pods",scope="cluster".*verb="LIST"`
	Eventually(ctx, f.metric).WithArguments(podLists).WithPolling(time.Second).Should(BeNumerically(">=", spareNodes+nodes))
}

// metric sums the API server's series that begin with a regular expression.
func (f *fleet) metric(ctx context.Context, series string) (sum float64) {
	GinkgoHelper()
	for _, match := range regexp.MustCompile(`(?m)^`+series+`.* (\S+)$`).FindAllStringSubmatch(f.kubectl(ctx, "get", "--raw", "/metrics"), -1) {
		value, err := strconv.ParseFloat(match[1], 64)
		Expect(err).NotTo(HaveOccurred())
		sum += value
	}
	return sum
}

// addBucket has the manager write its records to a real store.
func (f *fleet) addBucket(ctx context.Context) *buckettest.Server {
	GinkgoHelper()
	store := buckettest.Start(GinkgoT())
	f.stops = append(f.stops, store.Stop)
	keys := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "keys"}, Data: store.Secret()}
	settings := &v1alpha2.NodeObservability{ObjectMeta: metav1.ObjectMeta{Name: v1alpha2.ConfigName}}
	settings.Spec.Storage.S3 = &v1alpha2.S3Storage{Endpoint: store.Endpoint, Bucket: store.Bucket, CredentialsSecret: v1alpha2.ObjectName(keys.Name)}
	Expect(f.api.Create(ctx, keys)).To(Succeed())
	Expect(f.api.Create(ctx, settings)).To(Succeed())
	return store
}

// addUnrelatedPods spreads another team's pods over the nodes. kwok leaves them Pending.
func (f *fleet) addUnrelatedPods(ctx context.Context, count, nodes int) {
	GinkgoHelper()
	f.createMany(ctx, count, func(i int) client.Object {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("shop-", i), Labels: map[string]string{"app": "shop"}},
			Spec:       corev1.PodSpec{NodeName: poolNodeName(i % nodes), Containers: []corev1.Container{{Name: "shop", Image: "registry.example.com/shop:1"}}},
		}
	})
}

func (f *fleet) createMany(ctx context.Context, count int, object func(i int) client.Object) {
	GinkgoHelper()
	sixteenAtATime(ctx, count, func(ctx context.Context, i int) error { return f.api.Create(ctx, object(i)) })
}

// sixteenAtATime is also how the manager writes.
func sixteenAtATime(ctx context.Context, count int, do func(ctx context.Context, i int) error) {
	GinkgoHelper()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	Expect(group.Wait()).To(Succeed())
}

// simulatedNode is shaped like a busy node of a cloud's cluster.
func simulatedNode(i int) *corev1.Node {
	name, ip, pool := simulatedNodeName(i), fmt.Sprintf("10.100.%d.%d", i/256, i%256), fleetPool
	if i < spareNodes {
		pool = "spare"
	}
	id, zone := fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "eu-central-1"+string(rune('a'+i%3))
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		"hugepages-1Gi": resource.MustParse("0"), "hugepages-2Mi": resource.MustParse("0"),
	}
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, Message: message, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name,
			Labels: map[string]string{
				poolLabel: pool, corev1.LabelHostname: name,
				corev1.LabelOSStable: "linux", "beta.kubernetes.io/os": "linux",
				corev1.LabelArchStable: "amd64", "beta.kubernetes.io/arch": "amd64",
				corev1.LabelInstanceTypeStable: "m6i.4xlarge", corev1.LabelInstanceType: "m6i.4xlarge",
				corev1.LabelTopologyRegion: "eu-central-1", corev1.LabelFailureDomainBetaRegion: "eu-central-1",
				corev1.LabelTopologyZone: zone, corev1.LabelFailureDomainBetaZone: zone, "topology.csi.example.com/zone": zone,
				"node-role.kubernetes.io/worker": "", "example.com/capacity-type": "on-demand",
				"example.com/node-image": id[:21], "example.com/launch-template": id[21:41], "example.com/team": "shop",
			},
			Annotations: map[string]string{
				"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf(`{"csi.example.com":"i-%s"}`, id[:17]),
				"volumes.kubernetes.io/controller-managed-attach-detach": "true",
				"example.com/node-subnets":                               fmt.Sprintf(`{"default":["%s/32"]}`, ip),
				"example.com/machine":                                    "machines/worker-" + id[:32],
				"example.com/config":                                     "rendered-worker-" + id[32:],
			},
		},
		Spec: corev1.NodeSpec{ProviderID: "example:///" + zone + "/i-" + id[:17]},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Conditions: []corev1.NodeCondition{
				condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
				condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
				condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
				condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"),
			},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: ip}, {Type: corev1.NodeInternalDNS, Address: name}, {Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10250}},
			NodeInfo: corev1.NodeSystemInfo{
				MachineID: id[:32], SystemUUID: id[16:48], BootID: id[32:], KernelVersion: "6.12.40", OSImage: "Debian GNU/Linux 13",
				ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
	for image := range imagesPerNode {
		repository := fmt.Sprintf("registry.eu-central-1.example.com/platform/service-%d", (i+image)%400)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(repository))), repository + ":v1.23.4"},
			SizeBytes: 150 * mib,
		})
	}
	return node
}
