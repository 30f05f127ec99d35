package bucket_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

func TestChecksOfAKeyForReading(t *testing.T) {
	server := buckettest.Start(t)
	server.Put("p/ops/run/run.json", []byte("{}"))
	for _, test := range []struct {
		actions string
		reads   bool
		changes []bucket.Change
	}{
		{"s3:ListBucket s3:GetObject", true, nil},
		{"s3:ListBucket", false, nil},
		{"s3:GetObject s3:PutObject", false, []bucket.Change{bucket.Write}},
		{"s3:ListBucket s3:GetObject s3:DeleteObject", true, []bucket.Change{bucket.Delete}},
		{"s3:*", true, []bucket.Change{bucket.Write, bucket.Delete}},
	} {
		b := open(t, server.Destination("p"), server.SecretFor(strings.Fields(test.actions)...), nil)
		if opened, err := b.CheckRead(t.Context(), "ops"); opened != test.reads || (err == nil) != test.reads {
			t.Errorf("With %s, CheckRead = %t, %v", test.actions, opened, err)
		}
		if changes, err := b.AllowedChanges(t.Context()); err != nil || !slices.Equal(changes, test.changes) {
			t.Errorf("With %s, AllowedChanges = %v, %v", test.actions, changes, err)
		}
	}

	if opened, err := server.Open(server.Destination("p")).CheckRead(t.Context(), "empty"); opened || err != nil {
		t.Errorf("In an empty folder, CheckRead = %t, %v", opened, err)
	}
	store, err := url.Parse(server.Endpoint)
	must(t, err)
	glacier := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/run.json") {
			httputil.NewSingleHostReverseProxy(store).ServeHTTP(w, r)
			return
		}
		http.Error(w, "<Error><Code>InvalidObjectState</Code></Error>", http.StatusForbidden)
	}))
	defer glacier.Close()
	archived := server.Destination("p")
	archived.Endpoint = glacier.URL
	if opened, err := server.Open(archived).CheckRead(t.Context(), "ops"); opened || err != nil {
		t.Errorf("With an archived run, CheckRead = %t, %v", opened, err)
	}
	lost := server.Destination("p")
	lost.Bucket = "lost"
	if _, err := server.Open(lost).AllowedChanges(t.Context()); !bucket.WrongPlace(err) {
		t.Errorf("A missing bucket is taken for a denial: %v", err)
	}
}

func TestGateway(t *testing.T) {
	onEachStore(t, func(t *testing.T, server *buckettest.Server) {
		store, err := url.Parse(server.Endpoint)
		must(t, err)
		through := func(change func(*http.Request)) *bucket.Bucket {
			proxy := httputil.NewSingleHostReverseProxy(store)
			front := httptest.NewServer(http.StripPrefix("/a/proxy", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
					t.Errorf("The gateway got a %s with the headers %v", r.Method, slices.Collect(maps.Keys(r.Header)))
				}
				change(r)
				proxy.ServeHTTP(w, r)
			})))
			t.Cleanup(front.Close)
			root, err := url.Parse(front.URL + "/a/proxy/")
			must(t, err)
			keys, err := bucket.KeysFrom(server.Secret().Lookup)
			must(t, err)
			b, err := bucket.Open(server.Destination("p é"), bucket.Options{Credentials: keys, Gateway: &bucket.Gateway{URL: root, Transport: front.Client().Transport}})
			must(t, err)
			return b
		}
		const name = "ops/a b+c%/file"
		server.Put("p é/"+name, []byte("content"))

		b := through(func(*http.Request) {})
		if namespaces, err := b.Namespaces(t.Context()); err != nil || !slices.Equal(namespaces, []string{"ops"}) {
			t.Errorf("Namespaces = %v, %v", namespaces, err)
		}
		object, err := b.Get(t.Context(), name)
		must(t, err)
		defer object.Close()
		if content, err := io.ReadAll(object); err != nil || string(content) != "content" {
			t.Errorf("Read %q, %v", content, err)
		}
		if _, err := b.Get(t.Context(), "ops/lost"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("A missing object gives %v", err)
		}
		if err := b.CheckWrite(t.Context()); !errors.Is(err, bucket.ErrGatewayOnlyReads) {
			t.Errorf("A write gives %v", err)
		}
		if _, err := b.AllowedChanges(t.Context()); !errors.Is(err, bucket.ErrGatewayOnlyReads) {
			t.Errorf("AllowedChanges gives %v", err)
		}

		renaming := through(func(r *http.Request) { r.Host = server.Address })
		if _, err := renaming.Get(t.Context(), name); err == nil || !strings.Contains(err.Error(), "Host header") {
			t.Errorf("Behind a proxy that changes the host: %v", err)
		}
	})
}

// oneSecret is a cluster whose every object has the same data.
type oneSecret buckettest.Secret

func (s oneSecret) Read(context.Context, bucket.Object) (func(string) []byte, error) {
	return buckettest.Secret(s).Lookup, nil
}

func TestLoadReadKey(t *testing.T) {
	for _, test := range []struct{ key, value, endpoint, fault string }{
		{key: bucket.EndpointURL},
		{key: bucket.EndpointURL, value: "S3.example.test:443/\n", endpoint: "https://s3.example.test"},
		{key: bucket.EndpointURL, value: "https://me:hunter2@s3.example.test", fault: "in AWS_ENDPOINT_URL, the endpoint must be only"},
		{key: "ca.crt", value: "hunter2", fault: "ca.crt holds no certificate"},
		{key: bucket.SecretAccessKey, fault: "AWS_SECRET_ACCESS_KEY is missing"},
	} {
		secret := oneSecret{bucket.AccessKeyID: []byte("id"), bucket.SecretAccessKey: []byte("secret")}
		secret[test.key] = []byte(test.value)
		key, err := bucket.LoadReadKey(t.Context(), secret)
		if (err != nil) != (test.fault != "") || key.Endpoint != test.endpoint ||
			err != nil && (!strings.Contains(err.Error(), test.fault) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("With %s=%q: the endpoint %q and the error %v", test.key, test.value, key.Endpoint, err)
		}
	}
}
