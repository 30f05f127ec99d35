// Command manager runs the operator's controllers.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/version"
)

func main() {
	// The heap is nearly all cache, and by default garbage may double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(35)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "manager:", err)
		os.Exit(1)
	}
}

func run() error {
	options := controllers.Options{
		Namespace:       cmp.Or(os.Getenv("POD_NAMESPACE"), v1alpha2.DefaultNamespace),
		Pod:             os.Getenv("POD_NAME"),
		WatchNamespaces: os.Getenv("WATCH_NAMESPACE"),
		Image:           os.Getenv("RELATED_IMAGE_AGENT"),
		Proxy:           nodepod.ProxyFrom(os.Getenv),
	}
	logging := zap.NewProductionConfig()
	logging.EncoderConfig.EncodeTime = zapcore.ISO8601TimeEncoder
	logging.DisableStacktrace = true

	flag.BoolVar(&options.LeaderElect, "leader-elect", true, "work only while holding the lease, so that a second manager stands by")
	flag.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "where to serve /healthz and /readyz; 0 for nowhere")
	flag.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "where to serve /metrics, over HTTPS and to authorized callers; 0 for nowhere")
	// These two have variables, as OLM can set those but no flags.
	flag.StringVar(&options.AlertsAddress, "alerts-bind-address", cmp.Or(os.Getenv("ALERTS_BIND_ADDRESS"), "0"),
		"where to take Triggers' alerts from Alertmanager, over HTTPS and from authorized callers; 0 for nowhere ($ALERTS_BIND_ADDRESS)")
	flag.StringVar(&options.AlertsCertDir, "alerts-cert-dir", os.Getenv("ALERTS_CERT_DIR"),
		"a folder with the tls.crt and tls.key to serve alerts with; empty for a self-signed certificate ($ALERTS_CERT_DIR)")
	flag.StringVar(&options.PprofAddress, "pprof-bind-address", "0", "where to serve the manager's own /debug/pprof, with no authentication; 0 for nowhere")
	flag.TextVar(&logging.Level, "log-level", logging.Level, "debug, info or error")
	flag.StringVar(&logging.Encoding, "log-format", logging.Encoding, "json or console")
	showVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *showVersion {
		fmt.Println(version.String())
		return nil
	}

	if options.AlertsAddress == "0" {
		options.AlertsAddress = ""
	}

	zapLog, err := logging.Build()
	if err != nil {
		return fmt.Errorf("--log-format: %w", err)
	}
	log := zapr.NewLogger(zapLog)
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	cluster, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	if cluster.Host == "https://"+net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")) {
		// The proxy is for the bucket. It cannot reach a Service, whatever NO_PROXY leaves out.
		cluster.Proxy = http.ProxyURL(nil)
	}
	ctx := ctrl.SetupSignalHandler()
	mgr, err := controllers.NewManager(ctx, cluster, options)
	if err != nil {
		return err
	}
	log.Info("Starting", "version", version.String(), "namespace", options.Namespace, "watching", cmp.Or(options.WatchNamespaces, "all"))
	return mgr.Start(ctx)
}
