package artifact

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// Kind is one kind of file in a node's folder. [Kinds] lists them all.
type Kind struct {
	// Name is what messages call the kind.
	Name string
	// Pattern is the path within a node's folder. It may hold {daemon}, {moment}, {n},
	// {script} and {file}, which stand for the fields of a [Key].
	Pattern string
	// AskedBy is the profile that makes a runner take such files. It is empty for the
	// files of scripts, and for those that every run has.
	AskedBy v1alpha2.Profile
	// Expected is how many such files each target must give once they are asked for. It is
	// 0 for a kind that a node may lack with nothing being wrong, such as a journal.
	Expected int
	// Collected says that such a file counts in a manifest's Collected.
	Collected bool
	// Cleaning is how such a file is made fit to leave the company. Every kind must state one.
	Cleaning Cleaning

	compile sync.Once
	paths   *regexp.Regexp
}

// Key tells apart the files of one kind. A kind uses only the fields that its pattern names.
type Key struct {
	Daemon Daemon
	Moment Moment
	// N counts from 1.
	N      int
	Script string
	// File is a path within a script's folder.
	File string
}

// Path returns the path of one file of this kind, within a node's folder.
func (k *Kind) Path(key Key) string {
	var path strings.Builder
	for rest := k.Pattern; rest != ""; {
		text, after, _ := strings.Cut(rest, "{")
		field, after, _ := strings.Cut(after, "}")
		path.WriteString(text)
		path.WriteString(key.field(field))
		rest = after
	}
	return path.String()
}

func (k Key) field(name string) string {
	switch name {
	case "daemon":
		return string(k.Daemon)
	case "moment":
		return string(k.Moment)
	case "n":
		return strconv.Itoa(k.N)
	case "script":
		return k.Script
	case "file":
		return k.File
	}
	return ""
}

// fieldExpressions turns the fields of a quoted pattern into groups of a regular expression.
var fieldExpressions = strings.NewReplacer(
	`\{daemon\}`, `(?P<daemon>[^/]+)`,
	`\{moment\}`, `(?P<moment>`+string(Before)+`|`+string(After)+`)`,
	`\{n\}`, `(?P<n>[1-9][0-9]{0,8})`,
	`\{script\}`, `(?P<script>[^/]+)`,
	`\{file\}`, `(?P<file>.+)`,
)

// Match is the reverse of [Kind.Path]. It reports whether a path fits the kind's pattern.
func (k *Kind) Match(path string) (Key, bool) {
	k.compile.Do(func() {
		k.paths = regexp.MustCompile("^" + fieldExpressions.Replace(regexp.QuoteMeta(k.Pattern)) + "$")
	})
	groups := k.paths.FindStringSubmatch(path)
	if groups == nil {
		return Key{}, false
	}
	field := func(name string) string {
		if i := k.paths.SubexpIndex(name); i >= 0 {
			return groups[i]
		}
		return ""
	}
	n, _ := strconv.Atoi(field("n")) // It stays 0 if the pattern has no number.
	return Key{Daemon: Daemon(field("daemon")), Moment: Moment(field("moment")), N: n, Script: field("script"), File: field("file")}, true
}

// Identify returns the kind of the file at a path within a node's folder. The kind is
// nil for a file that this version does not know.
func Identify(path string) (*Kind, Key) {
	for _, kind := range Kinds {
		if key, ok := kind.Match(path); ok {
			return kind, key
		}
	}
	return nil, Key{}
}

// ExpectedFiles returns the files that a daemon must give when a profile is asked of it.
// There are none for a profile that this version does not know.
func ExpectedFiles(d Daemon, profile v1alpha2.Profile) (paths []string) {
	for _, kind := range Kinds {
		if kind.AskedBy != profile {
			continue
		}
		for n := 1; n <= kind.Expected; n++ {
			paths = append(paths, kind.Path(Key{Daemon: d, N: n}))
		}
	}
	return paths
}

// Routine reports whether a file is one that a runner writes whatever was asked for,
// and so does not count in a manifest's Collected. A file of a later version counts.
func Routine(path string) bool {
	kind, _ := Identify(path)
	return kind != nil && !kind.Collected
}
