package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/nodeobs/node-observability-operator/internal/nodetest"
)

// kubeletAddress is in the network namespace of the made-up node.
const kubeletAddress = "127.0.0.1:20250"

// writeLog returns a daemon's log of 2 MiB, in which every 50th line is an error.
func writeLog(name string) *os.File {
	var text strings.Builder
	for i := 0; text.Len() < 2<<20; i++ {
		level := 'I'
		if i%50 == 0 {
			level = 'E'
		}
		fmt.Fprintf(&text, "%c%s     812 kubelet.go:2591] \"SyncLoop (PLEG): event for pod\" pod=%q event={\"ID\":%q}\n",
			level, time.Now().UTC().Format("0102 15:04:05.000000"), podNumber(i).Name, podNumber(i).ContainerID)
	}
	nodetest.Write(name, text.String())
	return nodetest.Must(os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0))
}

func serve(listener net.Listener, pages map[string][]byte) {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	for path, content := range pages {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
	}
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, mux))
}

func serveContainerd() {
	nodetest.Check(os.MkdirAll("/run/containerd", 0o755))
	main := nodetest.Must(net.Listen("unix", "/run/containerd/containerd.sock"))
	go func() { log.Fatal(http.Serve(main, http.NotFoundHandler())) }()
	serve(nodetest.Must(net.Listen("unix", "/run/containerd/debug.sock")), nil)
}

func serveKubelet(pods int) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("crowded", nil, nil)
	nodetest.Check(err)
	nodetest.Write("/var/lib/kubelet/pki/kubelet.crt", string(certificate))
	config := &tls.Config{Certificates: []tls.Certificate{nodetest.Must(tls.X509KeyPair(certificate, key))}}

	var list corev1.PodList
	var probes bytes.Buffer
	for i := range pods {
		p := podNumber(i)
		list.Items = append(list.Items, manifestOf(p))
		for _, purpose := range []string{"Liveness", "Readiness"} {
			labels := fmt.Sprintf("container=\"app\",namespace=%q,pod=%q,pod_uid=%q,probe_type=%q", p.Namespace, p.Name, p.UID, purpose)
			fmt.Fprintf(&probes, "prober_probe_total{%s,result=\"successful\"} 1000\n", labels)
			for bucket := range 14 {
				fmt.Fprintf(&probes, "prober_probe_duration_seconds_bucket{%s,le=\"%d\"} 1000\n", labels, bucket)
			}
		}
	}
	serve(nodetest.Must(tls.Listen("tcp", kubeletAddress, config)), map[string][]byte{
		"/pods": nodetest.Must(json.Marshal(list)), "/metrics/probes": probes.Bytes(),
		"/metrics": fmt.Appendf(nil, "# HELP kubelet_running_pods\nkubelet_running_pods %d\n", pods),
	})
}

// manifestOf returns a pod of about 8 KiB, which is usual for one with its managed fields.
func manifestOf(p nodetest.Pod) corev1.Pod {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz"}}, PeriodSeconds: 10, TimeoutSeconds: 1}
	app := corev1.Container{Name: "app", Image: "registry.example/" + p.Namespace + "/app:1.0", LivenessProbe: probe, ReadinessProbe: probe}
	for i := range 100 {
		app.Env = append(app.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 40)})
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: types.UID(p.UID)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{app}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}
