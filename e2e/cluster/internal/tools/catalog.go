package tools

import (
	"fmt"
	"runtime"
)

// KubernetesVersion is the version that the cluster runs.
const KubernetesVersion = "1.34.3"

const arch = runtime.GOARCH

// Envtest returns what controller-runtime's envtest runs.
func Envtest(version string) []Package {
	return []Package{
		etcd(),
		kubernetes("client", version, "kubectl"),
		kubernetes("server", version, "kube-apiserver"),
	}
}

// Fleet returns what a control plane with simulated nodes runs.
func Fleet() []Package {
	return append(Envtest(KubernetesVersion),
		kubernetes("server", KubernetesVersion, "kube-controller-manager"),
		Package{[]string{"kwok"}, []source{module{"sigs.k8s.io/kwok/cmd/kwok", "0.7.0"}}},
	)
}

// Cluster returns what a cluster of containerd nodes runs.
func Cluster() []Package {
	return []Package{
		etcd(),
		kubernetes("client", KubernetesVersion, "kubectl"),
		kubernetes("server", KubernetesVersion, "kube-apiserver"),
		kubernetes("server", KubernetesVersion, "kube-controller-manager"),
		kubernetes("server", KubernetesVersion, "kube-scheduler"),
		kubernetes("node", KubernetesVersion, "kubelet"),
		containerd(), runc(), cniPlugins(), minio(),
		{[]string{"busybox"}, []source{debian{name: "busybox-static"}, installed("busybox")}},
	}
}

// CRIO returns what a CRI-O node needs besides CRI-O and [Cluster].
func CRIO() []Package {
	return []Package{
		{[]string{"conmon"}, []source{conda{name: "conmon", version: "2.2.1", libraries: true}, installed("conmon")}},
		{[]string{"skopeo"}, []source{conda{name: "skopeo", version: "1.22.0"}, installed("skopeo")}},
	}
}

// Helm returns a version of helm.
func Helm(version string) Package {
	url := "https://get.helm.sh/helm-v" + version + "-" + runtime.GOOS + "-" + arch + ".tar.gz"
	return Package{[]string{"helm"}, []source{
		conda{name: "kubernetes-helm", version: version},
		release{"helm", version, asset{url: url, checksums: url + ".sha256sum"}},
	}}
}

// Promtool returns Prometheus's checker of rules, which conda-forge's package lacks.
func Promtool() Package {
	return Package{[]string{"promtool"}, []source{debian{name: "prometheus"}, installed("promtool")}}
}

// Prometheus returns Debian's.
func Prometheus() Package {
	return Package{[]string{"prometheus"}, []source{debian{name: "prometheus"}, installed("prometheus")}}
}

// Alertmanager returns Debian's, under the name that it has there.
func Alertmanager() Package {
	const name = "prometheus-alertmanager"
	return Package{[]string{name}, []source{debian{name: name}, installed(name)}}
}

func kubernetes(part, version, program string) Package {
	url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", version, arch, program)
	return Package{[]string{program}, []source{
		conda{name: "kubernetes-" + part, version: version},
		release{program, version, asset{url: url, checksums: url + ".sha256", program: program}},
	}}
}

func etcd() Package {
	const version = "3.6.5"
	base := github("etcd-io/etcd", version)
	return Package{[]string{"etcd"}, []source{
		conda{name: "etcd", version: "3.4.16"},
		release{"etcd", version, asset{url: base + "etcd-v" + version + "-linux-" + arch + ".tar.gz", checksums: base + "SHA256SUMS"}},
	}}
}

func containerd() Package {
	const version = "1.7.28"
	url := github("containerd/containerd", version) + "containerd-" + version + "-linux-" + arch + ".tar.gz"
	return Package{[]string{"containerd", "containerd-shim-runc-v2", "ctr"}, []source{
		debian{name: "containerd", version: "1.6.20"},
		release{"containerd", version, asset{url: url, checksums: url + ".sha256sum"}},
	}}
}

func runc() Package {
	const version = "1.4.1"
	base := github("opencontainers/runc", version)
	return Package{[]string{"runc"}, []source{
		conda{name: "runc", version: version, libraries: true},
		release{"runc", version, asset{url: base + "runc." + arch, checksums: base + "runc.sha256sum", program: "runc"}},
	}}
}

func cniPlugins() Package {
	const version = "1.3.0"
	url := github("containernetworking/plugins", version) + "cni-plugins-linux-" + arch + "-v" + version + ".tgz"
	return Package{[]string{"ptp", "host-local", "loopback"}, []source{
		conda{name: "cni-plugins", version: version},
		release{"cni-plugins", version, asset{url: url, checksums: url + ".sha256"}},
	}}
}

func minio() Package {
	const version = "2025-01-20T14-49-07Z"
	url := "https://dl.min.io/server/minio/release/linux-" + arch + "/archive/minio.RELEASE." + version
	return Package{[]string{"minio"}, []source{
		conda{name: "minio-server", version: "2025.01.20.14.49.07"},
		release{"minio", version, asset{url: url, checksums: url + ".sha256sum", program: "minio"}},
	}}
}

func github(repository, version string) string {
	return "https://github.com/" + repository + "/releases/download/v" + version + "/"
}
