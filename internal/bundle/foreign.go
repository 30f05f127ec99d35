package bundle

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeobs/node-observability-operator/internal/words"
)

// macFolder is where an archive made on macOS keeps its files' attributes. It mirrors
// the real folders, so it looks like a run.
const macFolder = "__MACOSX"

// desktopFile reports whether a file manager or an archiver made a file or folder.
func desktopFile(name string) bool {
	return strings.HasPrefix(name, "._") || slices.Contains([]string{macFolder, ".DS_Store", "Thumbs.db", "desktop.ini"}, name)
}

// DesktopPart returns the start of a path up to the file or folder that a file manager or an archiver made, or "".
func DesktopPart(name string) string {
	parts := strings.Split(name, "/")
	return strings.Join(parts[:slices.IndexFunc(parts, desktopFile)+1], "/")
}

// hidden reports whether a name is passed over without a gap. A leading dot also marks what
// an unfinished download leaves in a folder.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || desktopFile(name) }

// NoteOnDesktopFiles names what a file manager or an archiver added. It makes one note
// for all, as there can be one such file beside every other.
func NoteOnDesktopFiles(files []string) []string {
	if len(files) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Skipped what a file manager or an archiver added: %s.", words.SomeOf(files))}
}

// whyForeign says why a folder below nodes/ is no node's own, or returns "" if it is one.
// taken holds the nodes that have a folder so far.
func whyForeign(folder *Node, listed, taken map[string]bool) string {
	switch {
	case taken[folder.Name]:
		return "it is a copy of the folder of " + folder.Name
	case folder.Manifest != nil || listed[folder.Name]:
		return ""
	case len(listed) > 0:
		return "it has no manifest that can be read, and run.json has no such node"
	case len(validation.IsDNS1123Subdomain(strings.ToLower(folder.Name))) > 0:
		return "it has no manifest that can be read, and not the name of a node"
	case !slices.ContainsFunc(folder.NonEmptyFiles(), func(file string) bool { return !slices.ContainsFunc(strings.Split(file, "/"), hidden) }):
		return "it holds none of a node's files"
	}
	return ""
}
