package doctor

import (
	"slices"

	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// Kubectl spells commands that can be pasted.
type Kubectl struct {
	// Flags choose the cluster as the caller did, so that a fix does not go to another.
	Flags []string
}

func (k Kubectl) command(args ...string) string {
	return k.finish("kubectl", args...)
}

// finish adds words, and then the flags, to the start of a command.
func (k Kubectl) finish(command string, args ...string) string {
	for _, word := range slices.Concat(args, k.Flags) {
		command += " " + shell.Word(word)
	}
	return command
}

// in is command for an object in a namespace.
func (k Kubectl) in(namespace string, args ...string) string {
	return k.command(append([]string{"-n", namespace}, args...)...)
}

// create makes an object of one line of JSON.
func (k Kubectl) create(object string) string {
	return "echo " + shell.Word(object) + " | " + k.command("create", "-f", "-")
}
