package evidence

import (
	"regexp"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// readSavedAt returns when the runner's log says that a file was saved, or else the zero time.
// It is only for folders of the first release, whose manifests do not say when a file was taken.
func readSavedAt(r *bundle.Reader, file string) (saved time.Time) {
	r.Load(artifact.LogFile, bundle.MaxFileSize, func(log []byte) error {
		saved = savedAt(log, file)
		return nil
	})
	return saved
}

func savedAt(log []byte, file string) (saved time.Time) {
	line := regexp.MustCompile(`(?m)^time=(\S+) level=INFO msg=Collected file=` + regexp.QuoteMeta(file) + `$`)
	if match := line.FindSubmatch(log); match != nil {
		saved, _ = time.Parse(time.RFC3339, string(match[1])) // A time that does not parse is unknown.
	}
	return saved
}
