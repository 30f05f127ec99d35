// Package webhook is the endpoint to which Alertmanager sends a Trigger's alerts:
//
//	POST https://HOST/alerts/NAMESPACE/TRIGGER
//
// Its answer is 200 once the alerts have been acted on, 5xx where Alertmanager should try again, and 4xx where it should not.
package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/net/netutil"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/nodeobs/node-observability-operator/controllers/internal/access"
)

const (
	// maxConnections bounds the memory of an outage, in which Alertmanager may send for every node at once. The rest wait.
	maxConnections = 256
	maxHeaderBytes = 32 << 10
	headerTimeout  = 5 * time.Second
	requestTimeout = 30 * time.Second
)

// Server serves the endpoint, in the leader and in every standby.
type Server struct {
	Address string
	// CertDir has tls.crt and tls.key, which are read again when they change. If it is empty, the server signs its own.
	CertDir string
	Guard   *access.Guard
	Receive Receiver
	Log     logr.Logger
}

// NeedLeaderElection is false, as a Service sends requests to any ready manager.
func (*Server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	config, err := s.tlsConfig(ctx)
	if err != nil {
		return fmt.Errorf("the certificate for alerts: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("listening for alerts: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /alerts/{namespace}/{name}", checkNames(s.Guard.Wrap(s.Log, rightFor, newHandler(ctx, s.Receive, s.Log))))
	server := &http.Server{
		Handler: mux, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout,
		// Anyone can fail a handshake, so that is for debugging only.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.Log.V(1)), slog.LevelInfo),
	}
	server.SetKeepAlivesEnabled(false) // An idle connection would hold one of the places.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(tls.NewListener(netutil.LimitListener(listener, maxConnections), config)); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving alerts: %w", err)
	}
	return nil
}

func (s *Server) tlsConfig(ctx context.Context) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	if s.CertDir == "" {
		cert, key, err := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		config.Certificates = []tls.Certificate{pair}
		return config, err
	}
	watcher, err := certwatcher.New(filepath.Join(s.CertDir, corev1.TLSCertKey), filepath.Join(s.CertDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, err
	}
	go func() {
		if err := watcher.Start(ctx); err != nil {
			s.Log.Error(err, "Cannot watch the certificate for alerts, so a new one takes a restart")
		}
	}()
	config.GetCertificate = watcher.GetCertificate
	return config, nil
}
