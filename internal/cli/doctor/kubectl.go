package doctor

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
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
		command += " " + shellWord(word)
	}
	return command
}

// in is command for an object in a namespace.
func (k Kubectl) in(namespace string, args ...string) string {
	return k.command(append([]string{"-n", namespace}, args...)...)
}

// create makes an object of one line of JSON.
func (k Kubectl) create(object string) string {
	return "echo " + shellWord(object) + " | " + k.command("create", "-f", "-")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord keeps a name from the cluster one argument, on one line.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
