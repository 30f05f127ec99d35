package bundle

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// maxSearchDepth reaches <namespace>/<run> below the folder of a download, and a prefix above them.
const maxSearchDepth = 3

// Open reads the manifests of the run in dir. That may be the run's folder, a folder
// above it that holds no other run, its folder nodes, or one node's folder.
func Open(dir string) (*Run, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	here := directory(dir)
	if hasManifest(here) || isBelowNodes(dir) {
		return openNodeAlone(here, dir, filepath.Base(absolute))
	}
	if !isRun(here, ".") && isNodes(dir) {
		dir = filepath.Join(dir, "..")
	}
	if err := checkIsFolder(dir); err != nil {
		return nil, err
	}
	return openOnlyRun(directory(dir), dir, filepath.Base(absolute))
}

// OpenFS is Open for files that are not a folder on disk, such as those of a zip.Reader. They may
// hold one run, or one node's folder. Results and errors call them by name. Links are followed as
// far as files follows them, so open a folder with Open and not through os.DirFS.
func OpenFS(files fs.FS, name string) (*Run, error) {
	if hasManifest(files) {
		return openNodeAlone(files, name, filepath.Base(name))
	}
	return openOnlyRun(files, name, filepath.Base(name))
}

// openOnlyRun opens the one run at or below the top of files, which results call dir.
// nodeName is for files that turn out to be one node's, with a manifest that cannot be read.
func openOnlyRun(files fs.FS, dir, nodeName string) (*Run, error) {
	folders := findRuns(files, ".", maxSearchDepth)
	switch {
	case len(folders) == 0 && exists(files, artifact.ManifestFile):
		return openNodeAlone(files, dir, nodeName) // It says what is wrong with the manifest.
	case len(folders) == 0:
		return nil, fmt.Errorf("%s holds no run: name a folder with %s or nodes/ in it, as `kubectl nodeobs get` writes", dir, artifact.RecordFile)
	case len(folders) > 1:
		return nil, fmt.Errorf("%s holds %d runs: name one, such as %s", dir, len(folders), filepath.Join(dir, folders[len(folders)-1]))
	}
	runFiles, err := subfolder(files, folders[0])
	if err != nil {
		return nil, err
	}
	run, err := openRun(runFiles, filepath.Join(dir, folders[0]))
	if err == nil && folders[0] != "." && exists(files, macFolder) {
		run.DesktopFiles = append(run.DesktopFiles, filepath.Join(dir, macFolder))
	}
	return run, err
}

// Find returns the folders of the runs at or below dir. Within a namespace the oldest comes first.
func Find(dir string) (dirs []string, _ error) {
	if err := checkIsFolder(dir); err != nil {
		return nil, err
	}
	for _, folder := range findRuns(directory(dir), ".", maxSearchDepth) {
		dirs = append(dirs, filepath.Join(dir, folder))
	}
	return dirs, nil
}

func findRuns(files fs.FS, folder string, depth int) (runs []string) {
	if isRun(files, folder) {
		return []string{folder}
	}
	entries, _ := fs.ReadDir(files, folder) // A folder that cannot be read holds no run for this user.
	for _, entry := range entries {
		if depth > 0 && entry.IsDir() && !hidden(entry.Name()) {
			runs = append(runs, findRuns(files, path.Join(folder, entry.Name()), depth-1)...)
		}
	}
	return runs
}

func isRun(files fs.FS, folder string) bool {
	return exists(files, path.Join(folder, artifact.RecordFile)) || exists(files, artifact.NodesFolder(folder))
}

// hasManifest goes by the file's content, as other programs use the name manifest.json too.
func hasManifest(files fs.FS) bool {
	_, err := readManifest(files, artifact.ManifestFile)
	return err == nil
}

func exists(files fs.FS, name string) bool {
	_, err := fs.Stat(files, name)
	return err == nil
}
