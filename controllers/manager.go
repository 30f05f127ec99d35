// Package controllers assembles the manager: what it caches, and its reconcilers.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/metrics"
	"github.com/nodeobs/node-observability-operator/controllers/internal/nodes"
	"github.com/nodeobs/node-observability-operator/controllers/machineconfig"
	"github.com/nodeobs/node-observability-operator/controllers/nodeobservability"
	"github.com/nodeobs/node-observability-operator/controllers/run"
	"github.com/nodeobs/node-observability-operator/controllers/schedule"
	"github.com/nodeobs/node-observability-operator/controllers/storage"
	"github.com/nodeobs/node-observability-operator/controllers/task"
	"github.com/nodeobs/node-observability-operator/controllers/trigger"
	"github.com/nodeobs/node-observability-operator/internal/nodepod"
	"github.com/nodeobs/node-observability-operator/internal/watchnamespace"
)

// +kubebuilder:rbac:groups="",resources=namespaces,resourceNames=kube-system,verbs=get
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=node-observability-operator
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=node-observability-operator

// name is the manager's, on its lease and its Events.
const name = "node-observability-operator"

// Options configure the manager. They mean the same in a pod and outside one.
type Options struct {
	// Namespace is the operator's, where Tasks, Jobs and the lease live.
	Namespace string
	// WatchNamespaces is a comma-separated list of where to look for Runs, besides
	// Namespace. Empty means everywhere.
	WatchNamespaces string
	// Image is what runs on the nodes. Empty means the image of the manager's own Pod.
	Image string
	// Pod is the name of the manager's pod, if it runs in one.
	Pod         string
	LeaderElect bool
	// ProbeAddress is where /healthz and /readyz are served; empty means nowhere.
	ProbeAddress string
	// MetricsAddress is where /metrics is served, over HTTPS; empty means nowhere.
	MetricsAddress string
	// AlertsAddress is where Alertmanager's webhook is served, over HTTPS; empty means nowhere.
	AlertsAddress string
	// AlertsCertDir has the tls.crt and tls.key for that; empty means a self-signed certificate.
	AlertsCertDir string
	// PprofAddress is where the manager's own profiles are served, to anyone; empty means nowhere.
	PprofAddress string
	// Proxy is handed on to the pods on the nodes.
	Proxy nodepod.Proxy
}

// NewManager returns a manager with every reconciler, ready to start.
func NewManager(ctx context.Context, cluster *rest.Config, o Options) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme), v1alpha2.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	caching, err := cacheOptions(o)
	if err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(cluster, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         caching,
		Metrics:                       metrics.ServerOptions(o.MetricsAddress),
		HealthProbeBindAddress:        o.ProbeAddress,
		PprofBindAddress:              o.PprofAddress,
		LeaderElection:                o.LeaderElect,
		LeaderElectionID:              name,
		LeaderElectionNamespace:       o.Namespace,
		LeaderElectionReleaseOnCancel: true,
		// Tests start one manager after another in a single process.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, fmt.Errorf("reaching the cluster, whose CRDs must be installed: %w", err)
	}
	image, err := nodeImage(ctx, mgr.GetAPIReader(), o)
	if err != nil {
		return nil, err
	}

	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return nil, fmt.Errorf("reading the cluster's identity: %w", err)
	}
	clusterID := string(system.UID)

	cached, live, now := mgr.GetClient(), mgr.GetAPIReader(), clock.RealClock{}
	return mgr, errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", cacheSynced(mgr.GetCache())),
		mgr.Add(metrics.State(cached)),
		(&nodeobservability.Reconciler{Client: cached, Clock: now, Namespace: o.Namespace, Image: image, Proxy: o.Proxy}).SetupWithManager(mgr),
		(&machineconfig.Reconciler{Client: cached, Live: live, Clock: now}).SetupWithManager(mgr),
		(&storage.Reconciler{Client: cached, Live: live, Clock: now, Namespace: o.Namespace, ClusterID: clusterID}).SetupWithManager(mgr),
		(&task.Reconciler{
			Client: cached, Live: live, Recorder: mgr.GetEventRecorder(name), Clock: now, Namespace: o.Namespace, Proxy: o.Proxy,
		}).SetupWithManager(ctx, mgr),
		(&schedule.Reconciler{Client: cached, Live: live, Recorder: mgr.GetEventRecorder(name), Clock: now, Namespace: o.Namespace}).SetupWithManager(mgr),
		(&trigger.Reconciler{
			Client: cached, Live: live, Recorder: mgr.GetEventRecorder(name), Clock: now, Namespace: o.Namespace,
			Watched: slices.Collect(maps.Keys(caching.DefaultNamespaces)), AlertsAddress: o.AlertsAddress, AlertsCertDir: o.AlertsCertDir,
		}).SetupWithManager(mgr),
		(&run.Reconciler{
			Client: cached, Live: live, Recorder: mgr.GetEventRecorder(name), Clock: now, Namespace: o.Namespace, Image: image, ClusterID: clusterID,
		}).SetupWithManager(ctx, mgr),
	)
}

// cacheOptions keep the manager's memory apart from the size of the cluster's workload.
func cacheOptions(o Options) (cache.Options, error) {
	watched, err := watchedNamespaces(o)
	if err != nil {
		return cache.Options{}, err
	}
	ours := labels.SelectorFromSet(labels.Set{nodepod.LabelManagedBy: nodepod.Manager})
	own := func() map[string]cache.Config { return map[string]cache.Config{o.Namespace: {}} }
	return cache.Options{
		NewInformer:       newPagingInformer,
		DefaultNamespaces: watched,
		DefaultTransform:  cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:                    {Transform: nodes.Trim},
			&corev1.Namespace{}:               {Field: fields.OneTermEqualSelector("metadata.name", o.Namespace)},
			&v1alpha2.NodeObservabilityTask{}: {Namespaces: own()},
			&batchv1.Job{}:                    {Namespaces: own(), Label: ours, Transform: task.Trim},
			&corev1.Pod{}:                     {Namespaces: own(), Label: ours, Transform: task.Trim},
			&appsv1.DaemonSet{}:               {Namespaces: own()},
			&corev1.Secret{}:                  {Namespaces: own(), Transform: storage.NameOnly},
			&corev1.ConfigMap{}:               {Namespaces: own(), Transform: storage.NameOnly},
			&corev1.Event{}:                   {Namespaces: own(), Field: fields.ParseSelectorOrDie(task.RefusalEvents)},
		},
	}, nil
}

// watchedNamespaces returns nil for all of them.
func watchedNamespaces(o Options) (watched map[string]cache.Config, err error) {
	for _, namespace := range watchnamespace.Split(o.WatchNamespaces) {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return nil, fmt.Errorf("WATCH_NAMESPACE holds %q, which is not a namespace's name: %s", namespace, problems[0])
		}
		if watched == nil {
			watched = map[string]cache.Config{o.Namespace: {}}
		}
		watched[namespace] = cache.Config{}
	}
	return watched, nil
}

// nodeImage reads the manager's own image, so that an installation names it only once.
func nodeImage(ctx context.Context, reader client.Reader, o Options) (string, error) {
	if image := strings.TrimSpace(o.Image); image != "" {
		return image, nil
	}
	if o.Pod == "" {
		return "", errors.New("outside a pod, set RELATED_IMAGE_AGENT to the image that the nodes are to run")
	}
	var pod corev1.Pod
	if err := reader.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Pod}, &pod); err != nil {
		return "", fmt.Errorf("reading the manager's own image: %w", err)
	}
	for i := range pod.Spec.Containers {
		if container := &pod.Spec.Containers[i]; container.Name == "manager" {
			return container.Image, nil
		}
	}
	return "", fmt.Errorf("the pod %s has no container called manager: set RELATED_IMAGE_AGENT", o.Pod)
}

func cacheSynced(informers cache.Informers) healthz.Checker {
	return func(request *http.Request) error {
		if !informers.WaitForCacheSync(request.Context()) {
			return errors.New("the cache has not synced")
		}
		return nil
	}
}
