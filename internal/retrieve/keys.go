package retrieve

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// reachTimeout is how long a store may take over its first answer.
const reachTimeout = 30 * time.Second

// keyKind is where a key to the bucket comes from.
type keyKind int

const (
	// The zero value marks a failure that is not about a key.
	writingKey keyKind = iota + 1
	readKey
	ownKey
)

// candidate is a key to try.
type candidate struct {
	kind keyKind
	// name says whose it is.
	name   string
	access bucket.Access
	// endpoint is empty for the store's usual one.
	endpoint string
	// direct says that the endpoint needs no route through the cluster.
	direct bool
	// err is why the key cannot be had.
	err error
}

// failure is one reason why a bucket did not open.
type failure struct {
	kind keyKind
	err  error
}

// candidates yields the cluster's keys, which are known to be for this store, and then the user's own.
func candidates(ctx context.Context, cluster *kube.Cluster, s3 *v1alpha2.S3Storage) iter.Seq[candidate] {
	secret := func(name v1alpha2.ObjectName) string { return fmt.Sprintf("the Secret %s/%s", cluster.Namespace, name) }
	return func(yield func(candidate) bool) {
		if s3.CredentialsSecret != "" && !yield(candidate{kind: writingKey, name: secret(s3.CredentialsSecret), access: bucket.Access{Secret: s3.CredentialsSecret}}) {
			return
		}
		// The cluster's settings always have one of these two. A store that the user has named has neither, and must not get its key.
		if s3.CredentialsSecret != "" || s3.WorkloadIdentity {
			key, err := bucket.LoadReadKey(ctx, cluster.BucketObjects())
			access := bucket.Access{Credentials: key.Credentials, CA: key.CA}
			if !yield(candidate{kind: readKey, name: secret(v1alpha2.ReadKeySecret), access: access, endpoint: key.Endpoint, direct: key.Direct(), err: err}) {
				return
			}
		}
		own, err := bucket.UserCredentials()
		yield(candidate{kind: ownKey, name: cmp.Or(own.String(), "your own credentials"), access: bucket.Access{Credentials: own}, err: err})
	}
}

// tryKeys opens the store with the first key that works and returns nil, or else returns all that went wrong.
func (s *store) tryKeys(ctx context.Context, cluster *kube.Cluster, s3 *v1alpha2.S3Storage, caFile, namespace string) (failures []failure) {
	ca, err := ownCA(caFile)
	if err != nil {
		return []failure{{err: err}}
	}
	var objects bucket.Objects
	if cluster != nil {
		objects = cluster.BucketObjects()
	}
	// The store is tried without the cluster's CA too, as the system, the read key or the user's own may trust it.
	clusterCA, err := bucket.ReadCA(ctx, objects, s3.CAConfigMap)
	if err != nil {
		failures = append(failures, failure{err: fmt.Errorf("without the CA in the ConfigMap %s: %w", s3.CAConfigMap, err)})
	}

	// Where there is no way to an endpoint, or no answer from it, other keys would not help.
	noWay, noAnswer := map[string]bool{}, map[string]bool{}
	for key := range candidates(ctx, cluster, s3) {
		endpoint := cmp.Or(key.endpoint, s.destination.Endpoint)
		if noAnswer[endpoint] || noWay[endpoint] && !key.direct {
			continue
		}
		key.access.Objects, key.access.CA = objects, slices.Concat(ca, clusterCA, key.access.CA)
		if s.route != nil && !key.direct {
			key.access.Route = func(ctx context.Context, endpoint string) (bucket.Way, error) {
				way, err := s.route.To(ctx, endpoint)
				if noWay[endpoint] = err != nil; err != nil {
					return way, fmt.Errorf("%w; give --endpoint if it can be reached another way", err)
				}
				return way, nil
			}
		}
		err := key.err
		if err == nil {
			err = s.reach(ctx, endpoint, key.access, namespace)
		}
		if err == nil {
			s.credentials = key.name
			return nil
		}
		if key.endpoint != "" {
			key.name += ", at " + key.endpoint
		}
		failures = append(failures, failure{key.kind, fmt.Errorf("with %s: %w", key.name, err)})
		noAnswer[endpoint] = bucket.Transient(err)
		if ctx.Err() != nil {
			break // Looking for the user's own key can start a program of theirs.
		}
	}
	return failures
}

func (s *store) reach(ctx context.Context, endpoint string, access bucket.Access, namespace string) (err error) {
	destination := s.destination
	destination.Endpoint = endpoint
	if s.Bucket, err = bucket.Connect(ctx, destination, access); err != nil {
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
