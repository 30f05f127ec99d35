package retrieve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

const (
	// askClusterTimeout is short, as the user of an s3:// URL may have no cluster within reach.
	askClusterTimeout = 5 * time.Second
	// reachTimeout is how long a store may take over its first answer.
	reachTimeout = 30 * time.Second
)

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

// open tries the cluster's key, which is known to be for this store, and then the user's
// own. s3 must not come from a Run's status, and cluster may be nil if s3 is not its own.
// A key is tried by listing the namespace, as some keys may list no more than that.
func (all *stores) open(ctx context.Context, cluster *kube.Cluster, s3 *v1alpha2.S3Storage, options StoreOptions, namespace string) (_ *store, err error) {
	if s3, err = options.apply(*s3); err != nil {
		return nil, err
	}
	key := storeKey{protocol.DestinationOf(s3), s3.CredentialsSecret, s3.CAConfigMap}
	if s := all.opened[key]; s != nil {
		return s, nil
	}
	s := &store{destination: key.destination}
	defer func() {
		if err != nil {
			s.close()
			err = fmt.Errorf("the bucket %s at %s cannot be read: %w", s3.Bucket, WithoutUser(s.destination.Endpoint), err)
		}
	}()

	var access bucket.Access
	var problems []string
	if access.CA, err = ownCA(options.CAFile); err != nil {
		return nil, err
	}
	if cluster != nil {
		access.Objects = cluster.BucketObjects()
	}
	// The store is tried without the cluster's CA too, as the system or the user's own may trust it.
	ca, err := bucket.ReadCA(ctx, access.Objects, s3.CAConfigMap)
	if access.CA = append(access.CA, ca...); err != nil {
		problems = append(problems, fmt.Sprintf("without the CA in the ConfigMap %s: %v", s3.CAConfigMap, err))
	}
	if cluster != nil && options.Endpoint == "" {
		s.route = cluster.NewRoute()
		// With no way to the store, other keys would not help.
		if _, err := s.route.To(ctx, s.destination.Endpoint); err != nil {
			return nil, fmt.Errorf("%w; give --endpoint if it can be reached another way", err)
		}
		access.Route = s.route.To
	}

	// The cluster's Secret is tried first, and then the user's own keys, which have no Secret.
	for _, access.Secret = range slices.Compact([]v1alpha2.ObjectName{s3.CredentialsSecret, ""}) {
		if access.Secret != "" {
			s.credentials, err = fmt.Sprintf("the Secret %s/%s", cluster.Namespace, access.Secret), nil
		} else {
			access.Credentials, err = bucket.UserCredentials()
			s.credentials = cmp.Or(access.Credentials.String(), "your own credentials")
		}
		if err == nil {
			err = s.reach(ctx, access, namespace)
		}
		if err == nil {
			all.opened[key] = s
			return s, nil
		}
		if problems = append(problems, fmt.Sprintf("with %s: %v", s.credentials, err)); bucket.Transient(err) {
			break
		}
	}
	return nil, errors.New(strings.Join(problems, "; "))
}

func (o StoreOptions) apply(s3 v1alpha2.S3Storage) (*v1alpha2.S3Storage, error) {
	if o.Endpoint != "" {
		s3.Endpoint, s3.CredentialsSecret = o.Endpoint, ""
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

func (s *store) reach(ctx context.Context, access bucket.Access, namespace string) (err error) {
	if s.Bucket, err = bucket.Connect(ctx, s.destination, access); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	for _, err := range s.Runs(ctx, namespace) {
		return err
	}
	return nil
}

func ownCA(file string) ([]byte, error) {
	if file = cmp.Or(file, os.Getenv("AWS_CA_BUNDLE")); file == "" {
		return nil, nil
	}
	ca, err := os.ReadFile(file)
	return append(ca, '\n'), err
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
