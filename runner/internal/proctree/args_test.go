//go:build linux

package proctree

import (
	"strings"
	"testing"
)

func TestWhatIsKeptOfACommandLine(t *testing.T) {
	id := strings.Repeat("a", 64)
	for line, want := range map[string]string{
		"/usr/bin/kubelet --config /etc/kubelet.yaml --v=2":                          "/usr/bin/kubelet --config /etc/kubelet.yaml --v=2",
		"/bin/k3s agent --token SECRET --server https://10.0.0.1:6443":               "/bin/k3s agent --server https://10.0.0.1:6443",
		"/bin/k3s agent --token=K10 -t K10 -t=K10 --debug":                           "/bin/k3s agent --debug",
		"/bin/k3s server --datastore-endpoint u:pw@tcp(db)/k3s --debug":              "/bin/k3s server --debug",
		"/bin/helper https://user:pw@registry/ https://store/?sig=abc get":           "/bin/helper get",
		"/bin/mount -t cifs -o username=me,password=pw //server/share /mnt":          "/bin/mount -t cifs -o //server/share /mnt",
		"/sbin/iscsiadm -m node -o update -n node.session.auth.password -v pw":       "/sbin/iscsiadm -m node -o update -n",
		"/bin/runc --root /run/runc exec --env A=b " + id + " mysql -ppw":            "/bin/runc --root /run/runc exec " + id,
		"/bin/systemd-run --scope -- mount -o pw":                                    "/bin/systemd-run --scope",
		"/bin/tool --env=A=b -e A=b " + strings.Repeat("x", maxArgLength+1) + " end": "/bin/tool end",
		"/bin/tool" + strings.Repeat(" x", 100):                                      "/bin/tool" + strings.Repeat(" x", maxArgs),
		"/bin/dash -e /opt/cni/bin/host-local check":                                 "/opt/cni/bin/host-local check",
		"/bin/bash -euo pipefail /opt/cni/bin/bridge":                                "/opt/cni/bin/bridge",
		"/bin/bash -o pipefail -ec text":                                             "/bin/bash -o pipefail -ec",
		"/usr/bin/python3.11 -ctext":                                                 "/usr/bin/python3.11 -c",
		"/usr/bin/perl -ne text":                                                     "/usr/bin/perl -ne",
		"/usr/bin/node --eval=text":                                                  "/usr/bin/node --eval",
	} {
		args := strings.Fields(line)
		program, rest := programOf(args[0], args)
		if got := strings.Join(append([]string{program}, safeArgs(rest)...), " "); got != want {
			t.Errorf("of %s\nit keeps %s\nwant     %s", line, got, want)
		}
	}
}
