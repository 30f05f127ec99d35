//go:build linux

package daemon

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pelletier/go-toml/v2"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/nodetest"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

const (
	stockConfig = "/etc/containerd/config.toml"
	k3sFolder   = "/var/lib/rancher/k3s/agent/etc/containerd/"
	rke2Folder  = "/var/lib/rancher/rke2/agent/etc/containerd/"
)

type files map[string]string

// runtimeOnNode is a runtime with profiling off.
type runtimeOnNode struct {
	name         artifact.Daemon
	socket, unit string
	args         []string
	files        files
}

func (r runtimeOnNode) setup(t *testing.T) (root string, _ *artifact.Setup) {
	h := host.Host{Root: t.TempDir() + "/it's a node", Proc: t.TempDir()}
	for name, content := range r.files {
		nodetest.Write(h.Root+name, content)
	}
	nodetest.Write(h.Proc+"/7/cmdline", strings.Join(append([]string{"runtime"}, r.args...), "\x00")+"\x00")
	nodetest.Write(h.Proc+"/7/cgroup", "0::/system.slice/"+cmp.Or(r.unit, "containerd.service")+"\n")
	return h.Root, setupOf(h, cmp.Or(r.name, artifact.Containerd), cmp.Or(r.socket, "/run/containerd/containerd.sock"), 7)
}

func (r runtimeOnNode) advice(setup *artifact.Setup) string {
	return protocol.Fault{Reason: v1alpha2.ReasonProfilingDisabled, Daemon: cmp.Or(r.name, artifact.Containerd), Setup: setup}.Explain("n")
}

func TestTheAdvisedCommandSetsTheAddressAndKeepsTheRest(t *testing.T) {
	const (
		base     = `{{ template "base" . }}` + "\n"
		debug    = "[debug]\naddress = '/run/containerd/debug.sock'\n"
		plugin   = "[plugins.'io.containerd.server.v1.debug']\naddress = '/run/containerd/debug.sock'\n"
		k3sDebug = "[debug]\naddress = '/run/k3s/containerd/debug.sock'\n"
		metrics  = "[metrics]\n  address = '127.0.0.1:1338'\n"
		snap     = "/var/snap/microk8s/9/args/"
	)
	stock := func(config string) runtimeOnNode { return runtimeOnNode{files: files{stockConfig: config}} }
	k3s := func(more files) runtimeOnNode {
		return runtimeOnNode{socket: k3sSocket, unit: "k3s-agent.service", files: more}
	}
	for name, test := range map[string]struct {
		runtimeOnNode
		// file is to hold want, but for its layout.
		file, want string
	}{
		"no file":                 {runtimeOnNode{}, stockConfig, "version = 2\n" + debug},
		"no table, nor a newline": {stock("version = 3\n#[debug]\n[cgroup]\npath = 'a'"), stockConfig, "version = 3\n[cgroup]\npath = 'a'\n" + debug},
		"an empty address":        {stock("version = 2\n[debug]\n  address = ''\n  uid = 1\n" + metrics), stockConfig, "version = 2\n" + debug + "uid = 1\n" + metrics},
		"a table with no address": {stock("version = 2\r\n [debug] # ours\r\nlevel = 'warn'\r\n" + metrics), stockConfig, "version = 2\n" + debug + "level = 'warn'\n" + metrics},
		"version 4":               {stock("version = 4\n" + debug), stockConfig, "version = 4\n" + debug + plugin},
		"version 4, with the table": {
			stock("version = 4\n[plugins]\n  [plugins.'io.containerd.server.v1.debug']\n    address = ''\n  [plugins.a]\n    address = 'b'\n"),
			stockConfig, "version = 4\n" + plugin + "[plugins.a]\naddress = 'b'\n",
		},
		"a file that a flag names": {runtimeOnNode{args: []string{"-c", "/srv/$a b.toml"}, files: files{"/srv/$a b.toml": ""}}, "/srv/$a b.toml", debug},
		"EKS":                      {runtimeOnNode{files: files{stockConfig: "version = 3\n", "/etc/eks/a": "", "/usr/bin/nodeadm": ""}}, stockConfig, "version = 3\n" + debug},
		"k3s with containerd 1":    {k3s(files{k3sFolder + "config.toml": "version = 2"}), k3sFolder + "config.toml.tmpl", base + k3sDebug},
		"k3s with containerd 2":    {k3s(files{k3sFolder + "config.toml": "version = 3"}), k3sFolder + "config-v3.toml.tmpl", base + k3sDebug},
		"k3s with a template": {
			k3s(files{k3sFolder + "config.toml": "version = 3\n" + metrics, k3sFolder + "config.toml.tmpl": base + metrics}),
			k3sFolder + "config.toml.tmpl", base + metrics + k3sDebug,
		},
		"RKE2, where k3s once ran": {
			runtimeOnNode{socket: k3sSocket, unit: "rke2-server.service", files: files{k3sFolder + "config.toml": "", rke2Folder + "config.toml": "version = 3"}},
			rke2Folder + "config-v3.toml.tmpl", base + k3sDebug,
		},
		"MicroK8s": {
			runtimeOnNode{
				socket: microK8sSocket, unit: "snap.microk8s.daemon-containerd.service", args: []string{"--config", snap + "containerd.toml"},
				files: files{snap + "containerd.toml": debug, snap + "containerd-template.toml": "[debug]\n  address = \"\"\n" + metrics},
			},
			snap + "containerd-template.toml", "[debug]\naddress = '/var/snap/microk8s/common/run/debug.sock'\n" + metrics,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			root, setup := test.setup(t)
			setup.File = root + setup.File
			_, command := protocol.CutCommand(test.advice(setup))
			run := func() (string, error) {
				output, err := exec.Command("sh", "-c", `systemctl() { echo "$@"; }; `+command).CombinedOutput()
				return string(output), err
			}
			g.Expect(run()).To(Equal("restart "+cmp.Or(test.unit, "containerd.service")+"\n"), command)
			_, err := run()
			g.Expect(err != nil).To(Equal(setup.Change == artifact.CreateFile), "Only a command for a new file refuses to run again: %v", err)
			parse := func(text string) (config map[string]any) {
				g.Expect(toml.Unmarshal([]byte(strings.Replace(text, base, "base = true\n", 1)), &config)).To(Succeed(), text)
				return config
			}
			g.Expect(parse(string(nodetest.Must(os.ReadFile(root + test.file))))).To(Equal(parse(test.want)))
		})
	}
}

func TestAdviceThatMustNotBeTheUsualCommand(t *testing.T) {
	k0s := func(config string) runtimeOnNode {
		return runtimeOnNode{socket: k0sSocket, unit: "k0sworker.service", args: []string{"--config=/etc/k0s/containerd.toml"}, files: files{"/etc/k0s/containerd.toml": config}}
	}
	for name, test := range map[string]struct {
		runtimeOnNode
		says, not string
	}{
		"a table without a header": {runtimeOnNode{files: files{stockConfig: "debug.level = 'info'"}}, "Set [debug] address", ">"},
		"a file that is broken":    {runtimeOnNode{files: files{stockConfig: "[debug"}}, "Set [debug] address", ">"},
		"a relative path":          {runtimeOnNode{args: []string{"-c", "own.toml"}}, "in own.toml", ">"},
		"started over SSH":         {runtimeOnNode{unit: "ssh.service"}, "restart containerd after", "systemctl"},
		"k3s in an unknown folder": {runtimeOnNode{socket: k3sSocket, unit: "k3s.service"}, `must begin with {{ template "base" . }}`, ">"},
		"k0s":                      {k0s("# k0s_managed=true\n"), "> /etc/k0s/containerd.d/debug.toml", "systemctl"},
		"k0s, taken over":          {k0s("version = 3\n"), ">> /etc/k0s/containerd.toml) && systemctl restart k0sworker.service", "containerd.d"},
		"Talos":                    {runtimeOnNode{files: files{"/etc/os-release": "NAME=\"Talos\"\nID=talos\n"}}, "20-customization.part", ">"},
		"Bottlerocket":             {runtimeOnNode{files: files{"/etc/os-release": "ID=bottlerocket\n"}}, "has no setting", "takes a restart"},
		"CRI-O":                    {runtimeOnNode{name: artifact.CRIO, unit: "crio.service"}, "crio.service.d/profiling.conf && systemctl daemon-reload", "debug"},
		"OpenShift":                {runtimeOnNode{name: artifact.CRIO, unit: "crio.service", files: files{"/etc/machine-config-daemon/a": ""}}, "MachineConfig", ">"},
	} {
		t.Run(name, func(t *testing.T) {
			_, setup := test.setup(t)
			NewWithT(t).Expect(test.advice(setup)).To(And(ContainSubstring(test.says), Not(ContainSubstring(test.not))))
		})
	}
}
