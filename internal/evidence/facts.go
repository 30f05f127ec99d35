package evidence

import (
	"bytes"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/bundle"
)

// ReadFacts returns what /proc said at a moment. Their Time is zero if the node has none that can be used.
func ReadFacts(r *bundle.Reader, moment artifact.Moment) (facts artifact.HostFacts) {
	r.Load(artifact.FactsFile(moment), artifact.MaxFactsSize, func(data []byte) (err error) {
		facts, err = artifact.ReadFacts(bytes.NewReader(data))
		return err
	})
	return facts
}
