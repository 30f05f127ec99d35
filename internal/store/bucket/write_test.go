package bucket_test

import (
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

func TestUpload(t *testing.T) {
	onEachStore(t, func(t *testing.T, server *buckettest.Server) {
		folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), someFiles)
		for _, prefix := range []string{"", "prod-1", "eu/prod 1"} {
			must(t, folder.upload(t, server.Open(server.Destination(prefix))))
			folder.wantIn(t, server, prefix)
		}
	})
}

func TestUploadOverTLS(t *testing.T) {
	server := buckettest.Start(t, buckettest.TLS)
	folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), someFiles)

	t.Run("with a key that may only write", func(t *testing.T) {
		b := open(t, server.Destination("p"), server.SecretFor("s3:PutObject"), server.CA)
		must(t, folder.upload(t, b))
		folder.wantIn(t, server, "p")
		must(t, b.CheckWrite(t.Context()))
		wantError(t, b.Check(t.Context()), "reading", "AccessDenied")
		must(t, server.Open(server.Destination("p")).Check(t.Context()))
		if left := server.Keys("p/.nodeobs"); len(left) > 0 {
			t.Errorf("the checks left %q", left)
		}
	})
	for encryption, header := range map[string]string{"SSE-S3": "AES256", "SSE-KMS": "aws:kms"} {
		t.Run(encryption, func(t *testing.T) {
			destination := server.Destination(encryption)
			destination.Encryption, destination.KMSKeyID = encryption, buckettest.KMSKeyID
			must(t, folder.upload(t, server.Open(destination)))
			folder.wantIn(t, server, encryption)
			for _, key := range server.Keys(encryption) {
				info, err := server.Client.StatObject(t.Context(), server.Bucket, key, minio.StatObjectOptions{})
				must(t, err)
				if got := info.Metadata.Get("X-Amz-Server-Side-Encryption"); got != header {
					t.Errorf("%s is encrypted with %q, want %q", key, got, header)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	server := buckettest.Start(t, buckettest.TLS)
	folder := newNodeFolder(t, ourCluster, runAt(strings.Repeat("long", 15), midnight), someFiles)
	with := func(key, value string) buckettest.Secret {
		secret := server.Secret()
		secret[key] = []byte(value)
		return secret
	}
	here := server.Destination("p")
	missing, plain, unknownKey := here, here, here
	missing.Bucket, plain.Endpoint = "missing", "http://"+server.Address
	unknownKey.Encryption, unknownKey.KMSKeyID = "SSE-KMS", "other"
	for name, test := range map[string]struct {
		bucket *bucket.Bucket
		want   []string
	}{
		"wrong key ID":          {open(t, here, with(bucket.AccessKeyID, "nobody"), server.CA), []string{"InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"}},
		"wrong secret":          {open(t, here, with(bucket.SecretAccessKey, "guess"), server.CA), []string{"SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY"}},
		"read-only key":         {open(t, here, server.SecretFor("s3:GetObject"), server.CA), []string{"AccessDenied", "policy"}},
		"missing bucket":        {server.Open(missing), []string{"s3://missing/p", "NoSuchBucket", "create the bucket"}},
		"untrusted certificate": {open(t, here, server.Secret(), nil), []string{"unknown authority", "CA"}},
		"HTTP to a TLS port":    {server.Open(plain), []string{"https://"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, err := range []error{folder.upload(t, test.bucket), test.bucket.Check(t.Context())} {
				wantError(t, err, test.want...)
				if bucket.Transient(err) {
					t.Errorf("%q counts as an outage", err)
				}
			}
		})
	}
	t.Run("unknown KMS key", func(t *testing.T) { wantError(t, folder.upload(t, server.Open(unknownKey)), "key") })
	if keys := server.Keys(""); len(keys) > 0 {
		t.Errorf("the bucket has %q, want nothing", keys)
	}
}
