package retrieve

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// Output is where a download goes: a directory, an archive or both.
type Output struct {
	*download.Dir
	// Temporary says that only the archive is kept, and Close removes the directory.
	Temporary bool

	// archiveDir is nil if no archive is wanted.
	archiveDir  *download.Dir
	archiveName string
}

// OpenOutput checks that both places take files, before anything is fetched. With
// neither, the files go into the current directory.
func OpenOutput(dir, archive string) (_ *Output, err error) {
	o := &Output{Temporary: archive != "" && dir == "", archiveName: filepath.Base(archive)}
	if archive != "" {
		if o.archiveDir, err = download.OpenDir(filepath.Dir(archive)); err != nil {
			return nil, fmt.Errorf("--archive: %w", err)
		}
		defer func() {
			if err != nil {
				o.archiveDir.Close()
			}
		}()
	}
	if o.Temporary {
		// The system's temporary directory is often in memory.
		if dir, err = os.MkdirTemp(filepath.Dir(archive), ".nodeobs-"); err != nil {
			return nil, err
		}
	}
	if o.Dir, err = download.OpenDir(cmp.Or(dir, ".")); err != nil {
		if o.Temporary {
			os.RemoveAll(dir)
		}
		return nil, fmt.Errorf("--dir: %w", err)
	}
	return o, nil
}

// WriteArchive packs the files of runs that were fetched into the directory. It writes
// nothing if no archive is wanted, or there are no files.
func (o *Output) WriteArchive(results []*Result) (written bool, _ error) {
	var files []string
	for _, result := range results {
		files = append(files, result.files...)
	}
	if o.archiveDir == nil || len(files) == 0 {
		return false, nil
	}
	if err := o.archiveDir.Archive(o.archiveName, o.Dir, files); err != nil {
		return false, fmt.Errorf("--archive: %w", err)
	}
	return true, nil
}

// Close releases the directories.
func (o *Output) Close() {
	o.Dir.Close()
	if o.Temporary {
		os.RemoveAll(o.Path("."))
	}
	if o.archiveDir != nil {
		o.archiveDir.Close()
	}
}
