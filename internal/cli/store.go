package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

const (
	// askClusterTimeout is for a command that may well have been meant to need no cluster.
	askClusterTimeout = 5 * time.Second
	// reachTimeout is how long a store may take over its first answer.
	reachTimeout = 30 * time.Second
)

// storeFlags say how to reach a bucket from here, where that differs from the cluster's way.
type storeFlags struct {
	endpoint, region, addressing, caFile string
}

func (f *storeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.endpoint, "endpoint", "", "the store's URL; it gets your own AWS credentials, never the cluster's")
	flags.StringVar(&f.region, "region", "", "the bucket's region (default the configured one, else the store is asked)")
	flags.StringVar(&f.addressing, "addressing", "", "auto, path or virtualhost (default the configured one, else auto)")
	flags.StringVar(&f.caFile, "ca-file", "", "file with a CA to trust for the store (default $AWS_CA_BUNDLE)")
	completeFlag(cmd, "addressing", oneOf(addressings...))
}

// repeat spells the flags for a hint.
func (f storeFlags) repeat() []string {
	return slices.Concat(flagWith("endpoint", withoutUser(f.endpoint)), flagWith("region", f.region),
		flagWith("addressing", f.addressing), flagWith("ca-file", f.caFile))
}

var addressings = []v1alpha2.Addressing{v1alpha2.AddressingAuto, v1alpha2.AddressingPath, v1alpha2.AddressingVirtualHost}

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

func (p *plugin) closeStores() {
	for _, s := range p.stores {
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

// storeAt opens the bucket of an s3:// URL. A URL does not say which store it is in,
// so without an endpoint it is the cluster's if the bucket's name is, and else Amazon.
func (p *plugin) storeAt(ctx context.Context, at *bucketURL, flags storeFlags, namespace string) (*store, error) {
	s3 := &v1alpha2.S3Storage{Bucket: at.bucket}
	if flags.endpoint = cmp.Or(flags.endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); flags.endpoint == "" {
		asking, cancel := context.WithTimeout(ctx, askClusterTimeout)
		defer cancel()
		if cluster, err := p.connect(asking); err == nil {
			if plan, err := cluster.Settings(asking); err == nil && plan.Storage.S3 != nil && plan.Storage.S3.Bucket == at.bucket {
				s3 = plan.Storage.S3
			}
		}
	}
	s3.Prefix = at.prefix
	return p.openStore(ctx, s3, flags, namespace)
}

// configuredStore opens the NodeObservability's bucket, or returns errNoBucket.
func (p *plugin) configuredStore(ctx context.Context, flags storeFlags, namespace string) (*store, error) {
	settings, err := p.cluster.Settings(ctx)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; name the bucket yourself, as s3://BUCKET/PREFIX with --endpoint", err)
	} else if err != nil {
		return nil, err
	}
	if settings.Storage.S3 == nil {
		return nil, errNoBucket
	}
	return p.openStore(ctx, settings.Storage.S3, flags, namespace)
}

// openStore tries the cluster's key, which is known to be for this store, and then the
// user's own. s3 must not come from a Run's status. A namespace narrows the trial, for
// keys that may list no more than that.
func (p *plugin) openStore(ctx context.Context, s3 *v1alpha2.S3Storage, flags storeFlags, namespace string) (_ *store, err error) {
	if s3, err = flags.apply(*s3); err != nil {
		return nil, err
	}
	key := storeKey{protocol.DestinationOf(s3), s3.CredentialsSecret, s3.CAConfigMap}
	if s := p.stores[key]; s != nil {
		return s, nil
	}
	s := &store{destination: key.destination}
	defer func() {
		if err != nil {
			s.close()
			err = fmt.Errorf("the bucket %s at %s cannot be read: %w", s3.Bucket, withoutUser(s.destination.Endpoint), err)
		}
	}()

	var access bucket.Access
	var problems []string
	if access.CA, err = ownCA(flags.caFile); err != nil {
		return nil, err
	}
	if p.cluster != nil {
		access.Objects = p.cluster.BucketObjects()
	}
	// The store is tried without the cluster's CA too, as the system or the user's own may trust it.
	ca, err := bucket.ReadCA(ctx, access.Objects, s3.CAConfigMap)
	if access.CA = append(access.CA, ca...); err != nil {
		problems = append(problems, fmt.Sprintf("without the CA in the ConfigMap %s: %v", s3.CAConfigMap, err))
	}
	if p.cluster != nil && flags.endpoint == "" {
		s.route = p.cluster.NewRoute()
		// With no way to the store, other keys would not help.
		if _, err := s.route.To(ctx, s.destination.Endpoint); err != nil {
			return nil, fmt.Errorf("%w; give --endpoint if it can be reached another way", err)
		}
		access.Route = s.route.To
	}

	// The cluster's Secret is tried first, and then the user's own keys, which have no Secret.
	for _, access.Secret = range slices.Compact([]v1alpha2.ObjectName{s3.CredentialsSecret, ""}) {
		if access.Secret != "" {
			s.credentials, err = fmt.Sprintf("the Secret %s/%s", p.cluster.Namespace, access.Secret), nil
		} else {
			access.Credentials, err = bucket.UserCredentials()
			s.credentials = cmp.Or(access.Credentials.String(), "your own credentials")
		}
		if err == nil {
			err = s.reach(ctx, access, namespace)
		}
		if err == nil {
			p.stores[key] = s
			return s, nil
		}
		if problems = append(problems, fmt.Sprintf("with %s: %v", s.credentials, err)); bucket.Transient(err) {
			break
		}
	}
	return nil, errors.New(strings.Join(problems, "; "))
}

func (f storeFlags) apply(s3 v1alpha2.S3Storage) (*v1alpha2.S3Storage, error) {
	if f.endpoint != "" {
		s3.Endpoint, s3.CredentialsSecret = f.endpoint, ""
	}
	s3.Region = cmp.Or(f.region, s3.Region)
	if f.addressing == "" {
		return &s3, nil
	}
	for _, s3.Addressing = range addressings {
		if strings.EqualFold(string(s3.Addressing), f.addressing) {
			return &s3, nil
		}
	}
	return nil, fmt.Errorf("--addressing: %q is not one of %v", f.addressing, addressings)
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
