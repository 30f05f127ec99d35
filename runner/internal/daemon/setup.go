package daemon

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/runner/internal/host"
)

// runtimeUnit matches a service that is there to run a runtime. One that was started by hand
// is in some other service, such as sshd's, which nobody must be told to restart.
var runtimeUnit = regexp.MustCompile(`containerd|cri-?o|k3s|rke2|k0s`)

// setupOf tells how the runtime that listens on a socket is configured.
func setupOf(h host.Host, name artifact.Daemon, socket string, pid int) *artifact.Setup {
	setup := &artifact.Setup{Platform: platformOf(h, socket)}
	if unit := h.Service(pid); runtimeUnit.MatchString(unit) {
		setup.Unit = unit
	}
	if name != artifact.Containerd {
		return setup
	}

	flag := configFlag(h, pid)
	config := cmp.Or(flag, defaultConfig)
	setup.File = config
	switch setup.Platform {
	case artifact.PlatformTalos, artifact.PlatformBottlerocket: // Their files cannot be changed on the node.
		return &artifact.Setup{Platform: setup.Platform, Version: readConfig(h, config).Version}
	case artifact.PlatformK3s:
		config = cmp.Or(flag, k3sConfig(h, setup.Unit)) // k3s can hide its containerd's arguments.
		setup.File = k3sTemplate(h, config)
	case artifact.PlatformMicroK8s:
		setup.File = path.Join(path.Dir(config), "containerd-template.toml")
	case artifact.PlatformK0s:
		if text, _ := h.ReadFile(config); bytes.Contains(text, []byte("# k0s_managed=true")) {
			return &artifact.Setup{Platform: setup.Platform, File: "/etc/k0s/containerd.d/debug.toml", Change: artifact.CreateFile}
		}
		setup.Platform = "" // The administrator has taken the file over.
	}
	setup.Version, setup.Change = changeFor(h, *setup, config)
	return setup
}

const defaultConfig = "/etc/containerd/config.toml"

func configFlag(h host.Host, pid int) string {
	flag := h.Flags(pid)
	return cmp.Or(flag("--config"), flag("-c"))
}

// configuredDebugSocket returns the path that containerd's own file gives in [debug], or nothing.
func configuredDebugSocket(h host.Host, pid int) string {
	if debug := readConfig(h, cmp.Or(configFlag(h, pid), defaultConfig)).Debug; debug != nil && path.IsAbs(socketPath(debug.Address)) {
		return socketPath(debug.Address)
	}
	return ""
}

func platformOf(h host.Host, socket string) artifact.Platform {
	release, _ := h.ReadFile("/etc/os-release") // A node need not have one.
	is := func(id string) bool {
		return slices.Contains(strings.Fields(strings.ReplaceAll(string(release), `"`, "")), "ID="+id)
	}
	switch {
	case strings.HasSuffix(socket, k3sSocket):
		return artifact.PlatformK3s
	case strings.HasSuffix(socket, k0sSocket):
		return artifact.PlatformK0s
	case strings.HasSuffix(socket, microK8sSocket):
		return artifact.PlatformMicroK8s
	case is("talos"):
		return artifact.PlatformTalos
	case is("bottlerocket"):
		return artifact.PlatformBottlerocket
	case exists(h, "/etc/machine-config-daemon"):
		return artifact.PlatformOpenShift
	case exists(h, "/etc/eks") && exists(h, "/usr/bin/nodeadm"):
		return artifact.PlatformEKS
	default:
		return ""
	}
}

// k3sConfig returns where k3s or RKE2 writes containerd's configuration at each start.
func k3sConfig(h host.Host, unit string) string {
	const k3s, rke2 = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml", "/var/lib/rancher/rke2/agent/etc/containerd/config.toml"
	if strings.HasPrefix(unit, "rke2") || unit == "" && exists(h, rke2) {
		return rke2
	}
	return k3s
}

// k3sTemplate returns the template that k3s reads, or would read. A new config-v3.toml.tmpl
// would put the administrator's config.toml.tmpl out of use.
func k3sTemplate(h host.Host, config string) string {
	newer, older := path.Join(path.Dir(config), "config-v3.toml.tmpl"), path.Join(path.Dir(config), "config.toml.tmpl")
	if exists(h, newer) || !exists(h, older) && readConfig(h, config).Version >= 3 {
		return newer
	}
	return older
}

// changeFor returns the version of the configuration that containerd reads, and what the
// setup's file needs. That file is the configuration itself, or its template.
func changeFor(h host.Host, setup artifact.Setup, config string) (version int, _ artifact.Change) {
	current := readConfig(h, config)
	setup.Version = current.Version
	hasTable := current.Debug != nil
	if current.Version >= artifact.DebugPluginSince {
		hasTable = current.Plugins[artifact.DebugPlugin] != nil
	}
	text, err := h.ReadFile(setup.File)
	missing := errors.Is(err, fs.ErrNotExist)

	switch {
	case !path.IsAbs(setup.File):
		return current.Version, ""
	case missing && setup.File == config:
		return current.Version, artifact.CreateFile
	case current.err != nil:
		return current.Version, ""
	case missing && setup.Platform == artifact.PlatformK3s && !hasTable:
		return current.Version, artifact.CreateFile
	case err != nil:
		return current.Version, ""
	case regexp.MustCompile("(?m)" + setup.DebugHeader()).Match(text):
		return current.Version, artifact.EditTable
	case hasTable: // It is spelled in another way, such as debug.level = "info".
		return current.Version, ""
	default:
		return current.Version, artifact.AddTable
	}
}

// containerdConfig is the part of containerd's configuration that decides where the debug socket is set.
type containerdConfig struct {
	Version int                       `toml:"version"`
	Debug   *struct{ Address string } `toml:"debug"`
	Plugins map[string]any            `toml:"plugins"`
	// err is why it could not be read.
	err error
}

func readConfig(h host.Host, file string) (config containerdConfig) {
	text, err := h.ReadFile(file)
	if err == nil {
		err = toml.Unmarshal(text, &config)
	}
	config.err = err
	return config
}

func exists(h host.Host, file string) bool {
	_, err := h.Stat(file)
	return err == nil
}
