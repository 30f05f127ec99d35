package analysis

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// macFolder is where an archive made on macOS keeps its files' attributes. It mirrors
// the real folders, so it looks like a run.
const macFolder = "__MACOSX"

// desktopFile reports whether a file manager or an archiver made a file or folder.
func desktopFile(name string) bool {
	return strings.HasPrefix(name, "._") || slices.Contains([]string{macFolder, ".DS_Store", "Thumbs.db", "desktop.ini"}, name)
}

// hidden also covers what an unfinished download leaves in a folder.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || desktopFile(name) }

// noteOnDesktopFiles names them in one line, as there can be one beside every file.
func noteOnDesktopFiles(files []string) []string {
	if len(files) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Skipped what a file manager or an archiver added: %s.", someOf(files))}
}

// whyForeign says why a folder below nodes/ is no node's own, or returns "" if it is one.
// taken holds the nodes that have a folder so far.
func whyForeign(folder *nodeFolder, listed, taken map[string]bool) string {
	switch {
	case taken[folder.name]:
		return "it is a copy of the folder of " + folder.name
	case folder.manifest != nil || listed[folder.name]:
		return ""
	case len(listed) > 0:
		return "it has no manifest that can be read, and run.json has no such node"
	case len(validation.IsDNS1123Subdomain(strings.ToLower(folder.name))) > 0:
		return "it has no manifest that can be read, and not the name of a node"
	case !slices.ContainsFunc(folder.nonEmptyFiles(), func(file string) bool { return !slices.ContainsFunc(strings.Split(file, "/"), hidden) }):
		return "it holds none of a node's files"
	}
	return ""
}
