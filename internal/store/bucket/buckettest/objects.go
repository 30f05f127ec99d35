package buckettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// Secret is the data of a Secret.
type Secret map[string][]byte

// Lookup is what bucket.KeysFrom takes.
func (s Secret) Lookup(key string) []byte { return s[key] }

// Secret returns keys that have every right.
func (s *Server) Secret() Secret {
	return Secret{bucket.AccessKeyID: []byte(s.AccessKey), bucket.SecretAccessKey: []byte(s.SecretKey)}
}

// SecretFor returns temporary keys that allow only some actions on the bucket, such
// as s3:PutObject. It needs MinIO.
func (s *Server) SecretFor(actions ...string) Secret {
	s.t.Helper()
	allowed, err := json.Marshal(actions)
	s.check(err)
	arn := "arn:aws:s3:::" + s.Bucket
	return s.SecretWith(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":` + string(allowed) + `,"Resource":["` + arn + `","` + arn + `/*"]}]}`)
}

// DocumentedReadPolicy returns the policy that docs/teammates.md gives for the read-only key, for another bucket and prefix.
func DocumentedReadPolicy(checkout, bucketName, prefix string) (string, error) {
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "teammates.md"))
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(string(page), "```json\n")
	policy, _, found := strings.Cut(rest, "```")
	if !found {
		return "", errors.New("docs/teammates.md has no policy")
	}
	return strings.NewReplacer(":::profiles", ":::"+bucketName, "prod-1", prefix).Replace(policy), nil
}

// SecretWith returns temporary keys that have a policy. It needs MinIO.
func (s *Server) SecretWith(policy string) Secret {
	s.t.Helper()
	role, err := credentials.NewSTSAssumeRole(s.Endpoint, credentials.STSAssumeRoleOptions{AccessKey: s.AccessKey, SecretKey: s.SecretKey, Policy: policy})
	s.check(err)
	// MinIO serves its buckets a moment before it can give out keys.
	var keys credentials.Value
	_ = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
		keys, err = role.GetWithContext(s.Client.CredContext())
		return err == nil, nil
	}) // After a timeout, err has the cause.
	s.check(err)
	return Secret{
		bucket.AccessKeyID: []byte(keys.AccessKeyID), bucket.SecretAccessKey: []byte(keys.SecretAccessKey),
		bucket.SessionToken: []byte(keys.SessionToken),
	}
}

// Destination returns a prefix in the bucket.
func (s *Server) Destination(prefix string) artifact.Destination {
	return artifact.Destination{Endpoint: s.Endpoint, Bucket: s.Bucket, Prefix: prefix, Addressing: "Auto"}
}

// Open opens a destination with every right, and with the CA.
func (s *Server) Open(destination artifact.Destination) *bucket.Bucket {
	s.t.Helper()
	keys, err := bucket.KeysFrom(s.Secret().Lookup)
	s.check(err)
	b, err := bucket.Open(destination, bucket.Options{Credentials: keys, CA: s.CA})
	s.check(err)
	return b
}

// Put writes an object.
func (s *Server) Put(key string, data []byte) {
	s.t.Helper()
	_, err := s.Client.PutObject(context.Background(), s.Bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{DisableContentSha256: true})
	s.check(err)
}

// Get reads an object.
func (s *Server) Get(key string) []byte {
	s.t.Helper()
	object, err := s.Client.GetObject(context.Background(), s.Bucket, key, minio.GetObjectOptions{})
	s.check(err)
	defer object.Close()
	data, err := io.ReadAll(object)
	s.check(err)
	return data
}

// Remove deletes an object.
func (s *Server) Remove(key string) {
	s.t.Helper()
	s.check(s.Client.RemoveObject(context.Background(), s.Bucket, key, minio.RemoveObjectOptions{}))
}

// Keys lists the objects whose keys start with prefix, in order.
func (s *Server) Keys(prefix string) (keys []string) {
	s.t.Helper()
	for object := range s.Client.ListObjectsIter(context.Background(), s.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		s.check(object.Err)
		keys = append(keys, object.Key)
	}
	slices.Sort(keys)
	return keys
}
