package retrieve

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// askClusterTimeout is short, as the user of an s3:// URL may have no cluster within reach.
const askClusterTimeout = 5 * time.Second

// StoreOptions say how to reach a bucket from here, where that differs from the cluster's way.
type StoreOptions struct {
	// Endpoint is reached directly, and gets the user's own credentials, never the cluster's.
	Endpoint string
	Region   string
	// Addressing is one of Addressings, in any case.
	Addressing string
	CAFile     string
}

// Addressings are the values of StoreOptions.Addressing.
var Addressings = []v1alpha2.Addressing{v1alpha2.AddressingAuto, v1alpha2.AddressingPath, v1alpha2.AddressingVirtualHost}

// store is a bucket that has answered.
type store struct {
	*bucket.Bucket
	destination artifact.Destination
	// credentials says whose were accepted.
	credentials string
	route       *kube.Route
}

type storeKey struct {
	destination artifact.Destination
	secret, ca  v1alpha2.ObjectName
}

// stores opens buckets, each once.
type stores struct {
	connect func(context.Context) (*kube.Cluster, error)
	options StoreOptions
	opened  map[storeKey]*store
}

func (all *stores) close() {
	for _, s := range all.opened {
		s.close()
	}
	clear(all.opened)
}

func (s *store) close() {
	if s.Bucket != nil {
		s.Close()
	}
	if s.route != nil {
		s.route.Close()
	}
}

// at opens the bucket of an s3:// URL. A URL does not say which store it is in, so without
// an endpoint it is the cluster's if the bucket's name is, and else Amazon.
func (all *stores) at(ctx context.Context, url *BucketURL, namespace string) (*store, error) {
	s3, options := &v1alpha2.S3Storage{Bucket: url.Bucket}, all.options
	var cluster *kube.Cluster
	if options.Endpoint = cmp.Or(options.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); options.Endpoint == "" {
		asking, cancel := context.WithTimeout(ctx, askClusterTimeout)
		defer cancel()
		if connected, err := all.connect(asking); err == nil {
			cluster = connected
			if plan, err := cluster.Settings(asking); err == nil && plan.Storage.S3 != nil && plan.Storage.S3.Bucket == url.Bucket {
				s3 = plan.Storage.S3
			}
		}
	}
	s3.Prefix = url.Prefix
	return all.open(ctx, cluster, s3, options, namespace)
}

// configured opens the NodeObservability's bucket, or returns ErrNoBucket.
func (all *stores) configured(ctx context.Context, namespace string) (*store, error) {
	cluster, err := all.connect(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := cluster.Settings(ctx)
	if apierrors.IsForbidden(err) {
		return nil, settingsUnreadable(err)
	} else if err != nil {
		return nil, err
	}
	if settings.Storage.S3 == nil {
		return nil, ErrNoBucket
	}
	return all.open(ctx, cluster, settings.Storage.S3, all.options, namespace)
}

func settingsUnreadable(err error) error {
	return fmt.Errorf("%w; name the bucket yourself, as s3://BUCKET/PREFIX with --endpoint", err)
}

// open returns a bucket with the first key that works. s3 must not come from a Run's status, and cluster may
// be nil if s3 is not its own. A key is tried by listing the namespace, as some keys may list no more than that.
func (all *stores) open(ctx context.Context, cluster *kube.Cluster, s3 *v1alpha2.S3Storage, options StoreOptions, namespace string) (_ *store, err error) {
	if s3, err = options.apply(*s3); err != nil {
		return nil, err
	}
	key := storeKey{protocol.DestinationOf(s3), s3.CredentialsSecret, s3.CAConfigMap}
	if s := all.opened[key]; s != nil {
		return s, nil
	}
	s := &store{destination: key.destination}
	if cluster != nil && options.Endpoint == "" {
		s.route = cluster.NewRoute()
	}
	if failures := s.tryKeys(ctx, cluster, s3, options.CAFile, namespace); failures != nil {
		s.close()
		return nil, unreadable(s.destination, cluster, failures)
	}
	all.opened[key] = s
	return s, nil
}

func (o StoreOptions) apply(s3 v1alpha2.S3Storage) (*v1alpha2.S3Storage, error) {
	if o.Endpoint != "" {
		s3.Endpoint, s3.CredentialsSecret, s3.WorkloadIdentity = o.Endpoint, "", false
	}
	s3.Region = cmp.Or(o.Region, s3.Region)
	if o.Addressing == "" {
		return &s3, nil
	}
	for _, s3.Addressing = range Addressings {
		if strings.EqualFold(string(s3.Addressing), o.Addressing) {
			return &s3, nil
		}
	}
	return nil, fmt.Errorf("--addressing: %q is not one of %v", o.Addressing, Addressings)
}

// WithoutUser drops a name and password that were typed into a URL.
func WithoutUser(url string) string {
	at := strings.LastIndexByte(url, '@')
	if at < 0 {
		return url
	}
	if scheme, _, found := strings.Cut(url[:at], "://"); found && !strings.Contains(scheme, ":") {
		return scheme + "://" + url[at+1:]
	}
	return url[at+1:]
}
