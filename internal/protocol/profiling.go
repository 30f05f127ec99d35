package protocol

import (
	"fmt"
	"path"
	"strings"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// commandIntro comes before the command that ends a message.
const commandIntro = "as root on the node: "

// CutCommand splits a fault's message into its words and the shell command that ends it, if one does.
func CutCommand(message string) (words, command string) {
	i := strings.LastIndex(message, commandIntro)
	if i < 0 {
		return message, ""
	}
	return message[:i+len(commandIntro)-1], message[i+len(commandIntro):]
}

// profilingSwitch says how to turn a daemon's profiling on. The setup is nil if the runner did not tell it.
func profilingSwitch(d artifact.Daemon, setup *artifact.Setup) string {
	const caution = "Turning it on takes a restart, which clears the state that you came to see. "
	const withoutRestart = "CPU needs no restart where the kernel may sample it. Nor does Stacks if the NodeObservability sets runtime.allowSignal, or by hand with --allow-signal. "
	switch d {
	case artifact.Kubelet:
		return "Set enableProfilingHandler and enableDebuggingHandlers to true in its configuration and restart it. " +
			"A restart clears the state that you came to see."
	case artifact.CRIO:
		return caution + withoutRestart + crioRecipe(setup)
	case artifact.Containerd:
		if setup != nil && setup.Platform == artifact.PlatformBottlerocket {
			return withoutRestart + "Bottlerocket has no setting that turns it on."
		}
		return caution + withoutRestart + containerdRecipe(setup)
	default:
		return "Only CRI-O and containerd can be profiled. Set targets: [Kubelet]."
	}
}

func crioRecipe(setup *artifact.Setup) string {
	const variable = "ENABLE_PROFILE_UNIX_SOCKET=true"
	switch {
	case setup != nil && setup.Platform == artifact.PlatformOpenShift:
		return "Apply a MachineConfig that sets " + variable + " for crio.service, such as the operator's sample " +
			"machineconfig-crio-profiling.yaml. It reboots the pool's nodes."
	case setup == nil || setup.Unit == "":
		return "Set " + variable + " in CRI-O's environment, and restart it."
	}
	dropIn := path.Join("/etc/systemd/system", setup.Unit+".d", "profiling.conf")
	return "To turn it on, run " + commandIntro + createFile(dropIn, "[Service]", "Environment="+variable) +
		" && systemctl daemon-reload && " + restart(setup.Unit)
}

func containerdRecipe(setup *artifact.Setup) string {
	if setup == nil {
		return `The setting differs by platform: see "Turning profiling on" in the NodeObservability's reference.`
	}
	table, address := debugSetting(*setup)
	setting := table + " " + address
	command := changeCommand(*setup)

	daemon, note := "containerd", ""
	switch setup.Platform {
	case artifact.PlatformTalos:
		return "Put " + setting + " on two lines in the machine configuration: in a CRICustomizationConfig, or before Talos 1.14 " +
			"in /etc/cri/conf.d/20-customization.part under machine.files, which takes a reboot."
	case artifact.PlatformK0s:
		return "k0s restarts containerd by itself when you run " + commandIntro + createFile(setup.File, table, address)
	case artifact.PlatformK3s:
		daemon = "k3s or RKE2"
		if command == "" {
			note = "A new template must begin with " + k3sBase + ", or it replaces the whole configuration. "
		}
	case artifact.PlatformEKS:
		note = "nodeadm rewrites the file at each boot, so to keep the setting put it in the NodeConfig's spec.containerd.config too. "
	}
	switch {
	case command == "":
		return note + fmt.Sprintf("Set %s in %s, and restart %s.", setting, shell.Word(setup.File), daemon)
	case setup.Unit == "":
		return note + "To turn it on, restart " + daemon + " after you run " + commandIntro + command
	default:
		return note + "To turn it on, run " + commandIntro + command + " && " + restart(setup.Unit)
	}
}

// debugSetting returns the two lines of TOML that give containerd a debug socket, in the folder of its main one.
func debugSetting(setup artifact.Setup) (table, address string) {
	table, folder := "[debug]", "/run/containerd"
	if setup.Version >= artifact.DebugPluginSince {
		table = `[plugins."` + artifact.DebugPlugin + `"]`
	}
	switch setup.Platform {
	case artifact.PlatformK3s:
		folder = "/run/k3s/containerd"
	case artifact.PlatformK0s:
		folder = "/run/k0s"
	case artifact.PlatformMicroK8s:
		folder = "/var/snap/microk8s/common/run"
	}
	return table, `address = "` + folder + `/debug.sock"`
}

// k3sBase is how a template takes in the configuration that k3s would have written without it.
const k3sBase = `{{ template "base" . }}`

// changeCommand returns the command that puts the setting in the file, or nothing. Running it twice does no harm.
func changeCommand(setup artifact.Setup) string {
	table, address := debugSetting(setup)
	header := setup.DebugHeader()
	switch {
	case setup.Change == artifact.CreateFile && setup.Platform == artifact.PlatformK3s:
		return unlessItExists(createFile(setup.File, k3sBase, table, address))
	case setup.Change == artifact.CreateFile:
		return unlessItExists(createFile(setup.File, "version = 2", table, address)) // Every containerd reads version 2.
	case setup.Change == artifact.AddTable:
		return "(" + shell.Command("grep", "-q", header, setup.File) + " || " + printLines("", table, address) + " >> " + shell.Word(setup.File) + ")"
	case setup.Change == artifact.EditTable:
		dropOld, addNew := "/"+header+`/,/^\s*\[/{/^\s*address\s*=/d}`, "/"+header+"/a "+address
		return shell.Command("sed", "-i", "-e", dropOld, "-e", addNew, setup.File)
	default:
		return ""
	}
}

func createFile(file string, lines ...string) string {
	return shell.Command("mkdir", "-p", path.Dir(file)) + " && " + printLines(lines...) + " > " + shell.Word(file)
}

// unlessItExists makes createFile fail on a file that is there, as when the command is pasted on another node.
func unlessItExists(command string) string { return "(set -C; " + command + ")" }

func printLines(lines ...string) string {
	return shell.Command("printf", strings.Join(lines, `\n`)+`\n`)
}

func restart(unit string) string { return shell.Command("systemctl", "restart", unit) }
