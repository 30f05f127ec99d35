// Package buckettest runs a real object store on loopback for a test.
//
//	server := buckettest.Start(t, buckettest.TLS) // or GinkgoT()
//	b := server.Open(server.Destination("prefix"))
package buckettest

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"k8s.io/client-go/util/cert"
)

const startTimeout = 3 * time.Minute

// T is the part of *testing.T and of GinkgoT() that a Server needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Option changes what Start runs.
type Option func(*Server)

// TLS serves HTTPS with a private CA, for 127.0.0.1 and ServiceHost.
func TLS(s *Server) { s.secure = true }

// SeaweedFS runs that store instead of MinIO, over HTTP.
func SeaweedFS(s *Server) { s.command = seaweedFSCommand }

// ServiceHost is a name in the certificate that only a cluster could resolve.
const ServiceHost = "store.storage.svc"

// Server is a store with one empty bucket. It ends with its test.
type Server struct {
	// Endpoint is a URL, and Address its host and port.
	Endpoint, Address    string
	Bucket               string
	AccessKey, SecretKey string
	// CA is PEM, and nil without TLS.
	CA []byte
	// Client has every right, to arrange and inspect objects.
	Client *minio.Client

	t       T
	dir     string
	secure  bool
	command func(*Server) *exec.Cmd
	process *os.Process
	exited  chan struct{}
}

// Start runs MinIO, which it fetches on first use, and waits until it serves.
func Start(t T, options ...Option) *Server {
	t.Helper()
	s := &Server{
		Bucket: "profiles", AccessKey: "AK" + rand.Text()[:18], SecretKey: rand.Text(),
		t: t, dir: t.TempDir(), command: minioCommand,
	}
	for _, option := range options {
		option(s)
	}
	s.Address = net.JoinHostPort("127.0.0.1", s.freePort())
	s.Endpoint = "http://" + s.Address
	transport := &http.Transport{}
	if s.secure {
		s.Endpoint, transport.TLSClientConfig = "https://"+s.Address, s.issueCertificate()
	}
	var err error
	s.Client, err = minio.New(s.Address, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Secure: s.secure, Transport: transport,
		Region: "us-east-1", MaxRetries: 1,
	})
	s.check(err)
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Stop kills the store, as a crash would. Its objects stay.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Kill() // It may have exited.
		<-s.exited
		s.process = nil
	}
}

// Start brings a stopped store back at the same address.
func (s *Server) Start() {
	s.t.Helper()
	if s.process != nil {
		return
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	cmd := s.command(s)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	cmd.Env = append(cmd.Env, "HOME="+s.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.check(cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // It only ever ends by a kill or a fault, which its log shows.
		close(exited)
	}()
	if err := s.await(); err != nil {
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("The store did not start: %v\n%s", err, output)
	}
}

func (s *Server) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		exists, err := s.Client.BucketExists(ctx, s.Bucket)
		if err == nil && !exists {
			err = s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{})
		}
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("it exited: %w", err)
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// freePort stays below the kernel's ephemeral range, so that no outgoing connection
// takes the port while the store is stopped.
func (s *Server) freePort() string {
	var err error
	for range 100 {
		port := strconv.Itoa(12000 + mathrand.IntN(18000))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	s.check(err)
	return ""
}

func (s *Server) issueCertificate() *tls.Config {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{ServiceHost})
	s.check(err)
	s.check(os.WriteFile(filepath.Join(s.dir, "public.crt"), chain, 0o600))
	s.check(os.WriteFile(filepath.Join(s.dir, "private.key"), key, 0o600))
	certificates, err := cert.ParseCertsPEM(chain)
	s.check(err)
	s.CA, err = cert.EncodeCertificates(certificates[1])
	s.check(err)
	roots := x509.NewCertPool()
	roots.AddCert(certificates[1])
	return &tls.Config{RootCAs: roots}
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("buckettest: %v", err)
	}
}
