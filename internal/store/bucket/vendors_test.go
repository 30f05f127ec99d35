package bucket_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// openRefusingDeletes puts a proxy before MinIO that answers 404, with an S3 error code,
// to deleting a key that does not exist.
func openRefusingDeletes(t *testing.T, server *buckettest.Server, code string) *bucket.Bucket {
	store := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			key := strings.TrimPrefix(r.URL.Path, "/"+server.Bucket+"/")
			if _, err := server.Client.StatObject(r.Context(), server.Bucket, key, minio.StatObjectOptions{}); err != nil {
				w.WriteHeader(http.StatusNotFound)
				fmt.Fprintf(w, "<Error><Code>%s</Code><Message>It does not exist.</Message></Error>", code)
				return
			}
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	destination := server.Destination("p")
	destination.Endpoint = proxy.URL
	return server.Open(destination)
}

// Google Cloud Storage does so, where Amazon S3 and MinIO answer 204.
func TestAStoreThatAnswers404ToDeletingAMissingKey(t *testing.T) {
	server := buckettest.Start(t)
	b := openRefusingDeletes(t, server, "NoSuchKey")
	if err := b.Check(t.Context()); err != nil {
		t.Errorf("the store is called broken: %v", err)
	}

	// This run has no run.json, which pruning deletes all the same.
	must(t, newNodeFolder(t, ourCluster, runAt("abandoned", midnight), someFiles).upload(t, b))
	removed, err := b.Prune(t.Context(), ourCluster, midnight.Add(time.Hour), nil)
	if left := server.Keys(""); err != nil || removed != 1 || len(left) > 0 {
		t.Errorf("pruning removed %d runs and left %q, with the error %v", removed, left, err)
	}

	wantError(t, openRefusingDeletes(t, server, "NoSuchBucket").Check(t.Context()), "deleting", "NoSuchBucket")
}
