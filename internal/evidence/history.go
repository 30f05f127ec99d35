package evidence

import (
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// ReadHistory returns the minutes before a node's collection, or nil. Only an agent saves them, so their absence is no gap.
func ReadHistory(r *bundle.Reader) (file *history.File) {
	r.Load(artifact.History.Pattern, history.MaxFileSize, func(data []byte) (err error) {
		file, err = history.Read(data)
		return err
	})
	return file
}
