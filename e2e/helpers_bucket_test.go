package e2e_test

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// testBucket is a prefix of its own in the dev cluster's MinIO, and the name of the Secret for it.
type testBucket string

func newBucket(ctx context.Context) testBucket {
	GinkgoHelper()
	b := testBucket("e2e-" + rand.String(5))
	b.setSecretKey(ctx, dev.ObjectStore().SecretKey)
	DeferCleanup(kubectlLater("delete", "secret", string(b), "--ignore-not-found"))
	return b
}

// setSecretKey replaces the Secret. Its values end as echo and Notepad leave them.
func (b testBucket) setSecretKey(ctx context.Context, key string) {
	GinkgoHelper()
	kubectl(ctx, "delete", "secret", string(b), "--ignore-not-found")
	kubectl(ctx, "create", "secret", "generic", string(b),
		"--from-literal=AWS_ACCESS_KEY_ID="+dev.ObjectStore().AccessKey+"\n", "--from-literal=AWS_SECRET_ACCESS_KEY="+key+"\r\n")
}

// String returns the value of storage.s3.
func (b testBucket) String() string {
	store := dev.ObjectStore()
	return fmt.Sprintf("{endpoint: %q, bucket: %s, prefix: /%s/, credentialsSecret: %[3]s}", store.Endpoint+"/", store.Bucket, string(b))
}

// download copies files from a folder of the bucket, with none of the operator's code.
func (b testBucket) download(ctx context.Context, folder string, names ...string) nodeFolder {
	GinkgoHelper()
	copied := nodeFolder(GinkgoT().TempDir())
	for _, name := range names {
		Expect(storeClient().FGetObject(ctx, dev.ObjectStore().Bucket, b.key(folder, name), copied.file(name), minio.GetObjectOptions{})).To(Succeed(), name)
	}
	return copied
}

// downloadNode copies a node's manifest, and the files that it lists.
func (b testBucket) downloadNode(ctx context.Context, runFolder, node string) nodeFolder {
	GinkgoHelper()
	folder, names := artifact.NodeFolder(runFolder, node), []string{artifact.ManifestFile}
	for _, file := range b.download(ctx, folder, artifact.ManifestFile).manifest().Files {
		names = append(names, file.Path)
	}
	return b.download(ctx, folder, names...)
}

// has reports whether there is such an object.
func (b testBucket) has(ctx context.Context, folder, name string) bool {
	GinkgoHelper()
	_, err := storeClient().StatObject(ctx, dev.ObjectStore().Bucket, b.key(folder, name), minio.StatObjectOptions{})
	if minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		Expect(err).NotTo(HaveOccurred())
	}
	return err == nil
}

func (b testBucket) key(folder, name string) string { return path.Join(string(b), folder, name) }

var storeClient = sync.OnceValue(func() *minio.Client {
	store, err := dev.ObjectStore().Client()
	Expect(err).NotTo(HaveOccurred())
	return store
})

// awaitSettings waits for a condition of the NodeObservability, such as Ready or StorageReady=false.
func awaitSettings(ctx context.Context, condition string) {
	GinkgoHelper()
	kubectl(ctx, "wait", "nodeobservability/cluster", "--for=condition="+condition, "--timeout="+patience.String())
}

// awaitUploaded waits for the Run's Uploaded condition, and returns its message.
func (r *testRun) awaitUploaded(ctx context.Context, want metav1.ConditionStatus) string {
	GinkgoHelper()
	uploaded := func() *metav1.Condition {
		return meta.FindStatusCondition(r.refresh(ctx).Status.Conditions, "Uploaded")
	}
	Eventually(ctx, uploaded).WithPolling(250 * time.Millisecond).Should(HaveValue(HaveField("Status", want)))
	return uploaded().Message
}
