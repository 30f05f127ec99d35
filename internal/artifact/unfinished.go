package artifact

import "path"

// While the runner of a triggered run collects, it copies each finished file to a folder of the bucket that is
// apart from the nodes' own. No reader looks for a manifest there, and no copy can overwrite a finished node's file.
const (
	unfinishedDir = "unfinished"
	// UnfinishedList names the list of those copies, in their folder. It has the fields of a [Manifest], and the outcome Running.
	UnfinishedList = "unfinished.json"
)

// UnfinishedFolders returns the folder that holds those of all of a run's nodes.
func UnfinishedFolders(runFolder string) string { return path.Join(runFolder, unfinishedDir) }

// UnfinishedFolder returns where the copies of the files of a [NodeFolder] are.
func UnfinishedFolder(nodeFolder string) string {
	return path.Join(UnfinishedFolders(path.Dir(path.Dir(nodeFolder))), path.Base(nodeFolder))
}
