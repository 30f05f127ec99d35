package bucket_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket/buckettest"
)

// tapped lets a test see and change what is sent to the store.
type tapped struct {
	net.Conn
	tap func([]byte) []byte
}

func (c tapped) Write(p []byte) (int, error) { return c.Conn.Write(c.tap(p)) }

func openTapped(t *testing.T, server *buckettest.Server, tap func([]byte) []byte) *bucket.Bucket {
	keys, err := bucket.KeysFrom(server.Secret().Lookup)
	must(t, err)
	b, err := bucket.Open(server.Destination("p"), bucket.Options{Credentials: keys, Dial: func(context.Context) (net.Conn, error) {
		conn, err := net.Dial("tcp", server.Address)
		return tapped{conn, tap}, err
	}})
	must(t, err)
	return b
}

func TestStoreStopsMidUpload(t *testing.T) {
	server := buckettest.Start(t)
	trace := strings.Repeat("a", 4<<20) + strings.Repeat("z", 4<<20)
	folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), map[string]string{"a.pprof": "first", "trace.out": trace})
	err := folder.upload(t, openTapped(t, server, func(p []byte) []byte {
		if bytes.Contains(p, []byte("zzzzzzzz")) {
			server.Stop()
		}
		return p
	}))
	if wantError(t, err, "trace.out", "store is up"); !bucket.Transient(err) {
		t.Errorf("%q does not count as an outage", err)
	}
	server.Start()
	if keys := server.Keys(""); len(keys) != 1 {
		t.Errorf("the bucket has %q, want only the first file", keys)
	}
	must(t, folder.upload(t, server.Open(server.Destination("p"))))
	folder.wantIn(t, server, "p")
}

func TestARecordOutlastsADroppedConnection(t *testing.T) {
	server := buckettest.Start(t)
	keys, err := bucket.KeysFrom(server.Secret().Lookup)
	must(t, err)
	var dropped atomic.Bool
	b, err := bucket.Open(server.Destination("p"), bucket.Options{Credentials: keys, Dial: func(context.Context) (net.Conn, error) {
		conn, err := net.Dial("tcp", server.Address)
		return tapped{conn, func(p []byte) []byte {
			if bytes.Contains(p, []byte("worker-")) && dropped.CompareAndSwap(false, true) {
				conn.Close()
			}
			return p
		}}, err
	}})
	must(t, err)
	record := &artifact.Record{FormatVersion: 1, Run: runAt("fleet", midnight)}
	for i := range 1000 {
		record.Nodes = append(record.Nodes, artifact.NodeRecord{Name: fmt.Sprint("worker-", i)})
	}
	must(t, b.PutRecord(t.Context(), record))

	stored, err := artifact.ReadRecord(bytes.NewReader(server.Get("p/" + record.Run.Folder() + "/" + artifact.RecordFile)))
	must(t, err)
	if !dropped.Load() || len(stored.Nodes) != len(record.Nodes) {
		t.Errorf("the record has %d nodes; a connection was dropped: %t", len(stored.Nodes), dropped.Load())
	}
}

func TestDamageIsRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, server *buckettest.Server) {
		folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), map[string]string{"a.pprof": "samples"})
		b := server.Open(server.Destination("p"))
		wantError(t, folder.upload(t, openTapped(t, server, func(p []byte) []byte { return bytes.ReplaceAll(p, []byte("samples"), []byte("simples")) })), "a.pprof")
		for _, changed := range []string{"simples", "sample"} {
			folder.write(t, "a.pprof", changed)
			wantError(t, folder.upload(t, b), "a.pprof", "has changed on the node")
		}
		must(t, os.Remove(filepath.Join(folder.dir, "a.pprof")))
		wantError(t, folder.upload(t, b), "a.pprof", "no such file")
		if keys := server.Keys(""); len(keys) > 0 {
			t.Errorf("the bucket has %q, want nothing", keys)
		}
		must(t, b.Check(t.Context()))
	})
}

func TestOddStores(t *testing.T) {
	secret := buckettest.Secret{bucket.AccessKeyID: []byte("hidden-id"), bucket.SecretAccessKey: []byte("hidden-secret"), bucket.SessionToken: []byte("hidden-token")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check := func(answer http.HandlerFunc) error {
		store := httptest.NewServer(answer)
		defer store.Close()
		return open(t, artifact.Destination{Endpoint: store.URL, Bucket: "profiles", Region: "here"}, secret, nil).CheckWrite(ctx)
	}

	err := check(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>InvalidAccessKeyId</Code><Message>hidden-id and\n%s %s</Message></Error>", r.Header.Get("X-Amz-Security-Token"), strings.Repeat("é", 900))
	})
	wantError(t, err, "InvalidAccessKeyId: *** and *** é")

	err = check(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>no upstream</html>", http.StatusBadGateway)
	})
	if wantError(t, err, "502"); !bucket.Transient(err) {
		t.Errorf("%q does not count as an outage", err)
	}

	err = check(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a client that leaves.
		cancel()
		<-r.Context().Done()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a store that never answers gave %v, want the cancellation", err)
	}
}

// TestLargeFile runs itself again, so that the peak is that of the transfer alone.
func TestLargeFile(t *testing.T) {
	const size, limit = 256 << 20, 64 << 20
	endpoint := os.Getenv("LARGE_FILE_ENDPOINT")
	if endpoint == "" {
		server := buckettest.Start(t, buckettest.TLS)
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLargeFile$", "-test.v")
		child.Env = append(os.Environ(), "LARGE_FILE_ENDPOINT="+server.Endpoint, "LARGE_FILE_CA="+string(server.CA),
			bucket.AccessKeyID+"="+server.AccessKey, bucket.SecretAccessKey+"="+server.SecretKey)
		output, err := child.CombinedOutput()
		t.Logf("%s", output)
		must(t, err)
		return
	}

	folder := newNodeFolder(t, ourCluster, runAt("slow", midnight), map[string]string{"trace.out": "start"})
	must(t, os.Truncate(filepath.Join(folder.dir, "trace.out"), size))
	sum := func(r io.ReadCloser, err error) string {
		must(t, err)
		defer r.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, r)
		must(t, err)
		return fmt.Sprintf("%x", hash.Sum(nil))
	}
	want := sum(os.OpenInRoot(folder.dir, "trace.out"))
	folder.manifest.Files[0].Size, folder.manifest.Files[0].SHA256 = size, want

	secret := buckettest.Secret{bucket.AccessKeyID: []byte(os.Getenv(bucket.AccessKeyID)), bucket.SecretAccessKey: []byte(os.Getenv(bucket.SecretAccessKey))}
	b := open(t, artifact.Destination{Endpoint: endpoint, Bucket: "profiles"}, secret, []byte(os.Getenv("LARGE_FILE_CA")))
	must(t, folder.upload(t, b))
	if got := sum(b.Get(t.Context(), folder.name()+"/trace.out")); got != want {
		t.Errorf("the download has SHA-256 %s, want %s", got, want)
	}
	self, err := procfs.Self()
	must(t, err)
	status, err := self.NewStatus()
	must(t, err)
	if t.Logf("peak RSS: %d MiB", status.VmHWM>>20); status.VmHWM >= limit {
		t.Errorf("the peak is over %d MiB", limit>>20)
	}
}
