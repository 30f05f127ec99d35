package retrieve

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// foreseeTimeout is the longest that a Run is held back, as the fault that it is to record may pass.
const foreseeTimeout = 8 * time.Second

// Foresee returns what would keep this user from fetching the files of a new Run in a namespace, or nil
// if it knows of nothing. It leaves it to the Run's creation to say that the Run itself is impossible.
func (c *Client) Foresee(ctx context.Context, cluster *kube.Cluster, namespace string) *Obstacle {
	ctx, cancel := context.WithTimeout(ctx, foreseeTimeout)
	defer cancel()
	// Whatever the bucket does, such a user gets the files from the nodes.
	if !cluster.MayNotReadNodes(ctx) || cluster.MayNotCreateRuns(ctx, namespace) {
		return nil
	}
	var config v1alpha2.NodeObservability
	switch err := cluster.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config); {
	case apierrors.IsForbidden(err) && cluster.MayNotListTasks(ctx):
		return &Obstacle{
			Cause:   "you may read neither the NodeObservability nor Tasks, which say where the files go",
			Remedy:  fmt.Sprintf("Ask an administrator for the ClusterRole node-observability-viewer across the cluster, and the Role %s.", v1alpha2.AllRunsReaderRole),
			Lasting: !hasOwnKey(), // With one, an s3:// URL fetches them.
		}
	case kube.NotInstalled(err) || client.IgnoreNotFound(err) != nil:
		return nil
	case config.Spec.Storage.S3 == nil:
		return &Obstacle{
			Cause:   "there is no bucket, so they stay on the nodes, where only an administrator can read them",
			Remedy:  fmt.Sprintf("Ask an administrator to set up a bucket, with a read-only key in the Secret %s/%s.", cluster.Namespace, v1alpha2.ReadKeySecret),
			Lasting: true,
		}
	}

	obstacle := c.tryBucket(ctx, cluster, config.Spec.Storage.S3, namespace)
	storage := kube.CurrentCondition(&config, v1alpha2.ConditionStorageReady)
	if storage == nil || storage.Status != metav1.ConditionFalse || obstacle != nil && obstacle.Lasting {
		return obstacle
	}
	// This may pass: the manager tries again within seconds, and the nodes may get through where it does not.
	return &Obstacle{Cause: "they may not reach the bucket, as the manager reports: " + storage.Message, Remedy: askForDoctor}
}

// tryBucket opens the bucket as a download would, and reads from it.
func (c *Client) tryBucket(ctx context.Context, cluster *kube.Cluster, s3 *v1alpha2.S3Storage, namespace string) *Obstacle {
	s, err := c.stores.open(ctx, cluster, s3, c.config.Store, namespace)
	if refusal, ok := errors.AsType[*unreadableError](err); ok {
		// The read key is meant to work as it is. Someone who has only another key
		// may still fetch afterwards, with a renewed one, --endpoint or --ca-file.
		obstacle := refusal.Obstacle
		obstacle.Lasting = obstacle.Lasting && (refusal.tried(readKey) || !refusal.tried(writingKey) && !hasOwnKey())
		return &obstacle
	} else if err != nil {
		return &Obstacle{Cause: err.Error(), Lasting: true} // The user's flags are wrong.
	}
	if _, err = s.CheckRead(ctx, namespace); err == nil {
		return nil
	}
	// The file that was tried is an old one, so this does not show that a new one cannot be read.
	obstacle := &Obstacle{Cause: fmt.Sprintf("with %s: %v", s.credentials, err)}
	if lasting(err) {
		obstacle.Remedy = "The key can list the bucket, and also needs s3:GetObject. If only old runs are closed to it, as under an earlier KMS key, this one will be fetched."
	}
	return obstacle
}

// hasOwnKey reports whether the user has set up AWS credentials, whether or not they work.
func hasOwnKey() bool {
	_, err := bucket.UserCredentials()
	return !errors.Is(err, bucket.ErrNoUserCredentials)
}
